"""Keeping the detail of shapes that lie far from 0, as on a map's grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.checks import FAR
from shardwright.geometry.normalize import fit

Origin = tuple[float, float, float]

FINEST_STEP = 1e-4
"""The largest step of float32 that a shape bears, as a share of its size."""


def is_coarse(reach: float, size: float) -> bool:
    """Whether float32 loses the detail of a shape of this size whose largest coordinate is `reach`."""
    return reach >= FAR and float(np.spacing(np.float32(reach))) > FINEST_STEP * size


def middle(low: NDArray[Any], high: NDArray[Any]) -> Origin:
    """The middle of a box in whole numbers, which are exact in JSON and easy to read."""
    x, y, z = (np.round((low.astype(np.float64) + high) / 2) + 0.0).tolist()
    return x, y, z


def origin_if_far(rounded: NDArray[Any]) -> Origin | None:
    """What to subtract before the cast, for a shape that is far from 0 both in units and for its size."""
    if max(rounded.max(), -rounded.min()) < FAR:
        return None
    low, high = _bounds(rounded)
    return middle(low, high) if max(high.max(), -low.min()) > 2 * (high - low).max() else None


def origin_if_coarse(rounded: NDArray[np.float32], normalized_to: str | None = None) -> Origin | None:
    """What to subtract before the cast, where `coarse-coordinates` would be raised for these positions.

    That check measures a normalised shape by its centre and scale, so `normalized_to` does the same.
    """
    if max(rounded.max(), -rounded.min()) < FAR:
        return None
    low, high = _bounds(rounded)
    reach, size = max(high.max(), -low.min()), (high - low).max()
    if normalized_to and size:
        center, scale = fit([rounded], normalized_to)
        reach, size = max(map(abs, center)), 2 / scale
    return middle(low, high) if is_coarse(reach, size) else None


def relative(positions: NDArray[Any], origin: Origin) -> NDArray[np.float32]:
    """Subtract in float64, and round once."""
    moved = np.empty(positions.shape, np.float32)
    np.subtract(positions, np.array(origin), out=moved, dtype=np.float64, casting="same_kind")
    return moved


def _bounds(positions: NDArray[Any]) -> NDArray[np.float64]:
    """NumPy is many times faster along three long columns than along many short rows."""
    return np.array([[end(column) for column in positions.T] for end in (np.min, np.max)], np.float64)
