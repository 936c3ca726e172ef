"""The pairs of shapes whose signatures are close enough to be worth aligning: a few for each shape."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from shardwright.commands.duplicates.signatures import Signatures
from shardwright.geometry.alignment import EXACT, sampling_noise
from shardwright.geometry.connectivity import Rows

# Distances between signatures, in tolerances. Rounding moves a signature little, and decimation further.
_CLOSE, _CLOSE_FOR_THE_NEAREST, _FARTHEST = 0.15, 0.35, 2.5
_FARTHEST_IN_NOISE = 5.0
_NEIGHBOURS, _NEAREST, _LEAF = 12, 2, 32
_STANDS_OUT = 0.3
"""Among many similar shapes, one that is not close must be this much nearer than the last neighbour."""


def candidate_pairs(shapes: Signatures, askers: Rows, targets: Rows, tolerance: float) -> Rows:
    """(n, 2) rows, the lower one first. Each asker is paired with its nearest targets."""
    if not len(askers) or not len(targets):
        return np.empty((0, 2), np.intp)
    counts, inverse = np.unique(shapes.points, return_inverse=True)
    noise = _FARTHEST_IN_NOISE * np.array([sampling_noise(count) for count in counts])[inverse]
    # Thousands of equal signatures would make the tree compare all pairs. This sets them in a line.
    places = np.column_stack([shapes.values, np.linspace(0, EXACT, len(shapes.values))])
    bound = (_FARTHEST * tolerance + noise.max()) / _STANDS_OUT + 2 * EXACT
    # A signature's values go together, and the tree cuts only along axes.
    places -= places.mean(axis=0)
    places = places @ np.linalg.eigh(places.T @ places)[1]
    # Neighbours that ask one after another find the same leaves in the processor's cache.
    askers = askers[KDTree(places[askers]).indices]
    gaps, found = KDTree(places[targets], _LEAF).query(places[askers], _NEIGHBOURS + 1, 0.5, 2, bound)
    others = targets[np.minimum(found, len(targets) - 1)]
    is_other = others != askers[:, None]
    ranks, noise = is_other.cumsum(axis=1), np.maximum(noise[askers, None], noise[others])
    close = np.where(ranks <= _NEAREST, _CLOSE_FOR_THE_NEAREST * tolerance + noise, _CLOSE * tolerance)
    stands_out = gaps <= np.minimum(_FARTHEST * tolerance + noise, _STANDS_OUT * gaps[:, -1:])
    is_proposed = (gaps <= close + 2 * EXACT) & (ranks <= _NEIGHBOURS / 2) | stands_out & (
        ranks <= 2 * _NEAREST
    )
    asker, rank = np.nonzero(is_other & is_proposed)
    return np.sort(np.column_stack([askers[asker], others[asker, rank]]), axis=1)
