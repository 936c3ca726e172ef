"""Merging vertices that lie at one place. Positions must be finite, and indices in range."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native

_SMALLEST_GAP = float(np.finfo(np.float32).smallest_subnormal)
_LARGEST_GAP = 4 * float(np.finfo(np.float32).max)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def weld(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], tolerance: float = 0.0
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Merge each vertex into the first kept vertex at most `tolerance` away, and keep it if there is none.

    So no vertex moves further than the tolerance, and those that are kept stay in order, further apart
    than the tolerance. Every face is kept, even one whose corners have merged.
    """
    kept, new_rows = welded_rows(vertices, tolerance)
    return np.asarray(vertices, np.float32)[kept], new_rows[faces]


def welded_rows(
    vertices: NDArray[np.float32], tolerance: float
) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The rows that `weld` keeps, and for each vertex its row among those."""
    vertices = np.require(vertices, np.float32, ["C", "A"])
    if tolerance < _SMALLEST_GAP:
        # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bits.
        own = low = high = (vertices + np.float32(0)).view(np.uint32)
    else:
        tolerance = min(tolerance, _LARGEST_GAP)
        own, low, high = (_cells(vertices, side * tolerance, 4 * tolerance) for side in (0, -1.01, 1.01))
    buckets = np.empty(1 << (2 * len(vertices)).bit_length(), np.uint32)
    chain, leaders = np.empty((2, len(vertices)), np.uint32)
    native.run(
        "leaders", vertices, own, low, high, np.array([tolerance], np.float64), buckets, chain, leaders
    )
    kept = leaders == np.arange(len(vertices), dtype=np.uint32)
    renumbered = np.cumsum(kept, dtype=np.int32) - np.int32(1)
    return np.flatnonzero(kept), renumbered[leaders]


def has_three_corners(faces: NDArray[np.int32]) -> NDArray[np.bool_]:
    a, b, c = faces.T
    return np.asarray((a != b) & (b != c) & (c != a))


def _cells(vertices: NDArray[np.float32], shift: float, size: float) -> NDArray[np.uint32]:
    """A hash of each coordinate's grid cell. Cell numbers are floats, since they may exceed int64."""
    bits = (np.floor((vertices.astype(np.float64) + shift) / size) + 0.0).view(np.uint64)
    return ((bits ^ (bits >> np.uint64(32))) * _SCRAMBLE >> np.uint64(32)).astype(np.uint32)
