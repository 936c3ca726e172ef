"""The pairs of shapes whose signatures are close enough to be worth aligning: a few for each shape."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from shardwright.commands.duplicates.signatures import Signatures
from shardwright.geometry.alignment import EXACT, sampling_noise
from shardwright.geometry.connectivity import Rows

_NEIGHBOURS = 6
_REACH = 1.5
"""How far apart two signatures may be, in tolerances. Only a shape's nearest neighbours get that much."""
_REACH_OF_THE_REST = 0.15
_REACH_IN_NOISE = 5.0


def candidate_pairs(shapes: Signatures, askers: Rows, targets: Rows, tolerance: float) -> Rows:
    """(n, 2) rows, the lower one first. Each asker is paired with its nearest targets."""
    if not len(askers) or not len(targets):
        return np.empty((0, 2), np.intp)
    counts, inverse = np.unique(shapes.points, return_inverse=True)
    noise = _REACH_IN_NOISE * np.array([sampling_noise(count) for count in counts])[inverse]
    # Thousands of equal signatures would make the tree compare all pairs. This sets them in a line.
    places = np.column_stack([shapes.values, np.linspace(0, EXACT, len(shapes.values))])
    farthest = _REACH * tolerance + noise.max() + 2 * EXACT
    gaps, found = KDTree(places[targets]).query(places[askers], _NEIGHBOURS + 1, 0.5, 2, farthest)
    others = targets[np.minimum(found, len(targets) - 1)]
    is_other = others != askers[:, None]
    reach = np.where(is_other.cumsum(axis=1) <= 2, _REACH, _REACH_OF_THE_REST) * tolerance
    # Where a shape has a near twin, sampling noise is not what parts it from the others.
    nearest = np.where(is_other, gaps, np.inf).min(axis=1, keepdims=True)
    reach += np.minimum(np.maximum(noise[askers, None], noise[others]), 4 * nearest) + 2 * EXACT
    asker, rank = np.nonzero(is_other & (gaps <= reach))
    return np.sort(np.column_stack([askers[asker], others[asker, rank]]), axis=1)
