"""Merging vertices that lie at one place. Positions must be finite, and indices in range."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.jit import kernel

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
    vertices = np.require(vertices, np.float32, "CAW")
    if tolerance < _SMALLEST_GAP:
        # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bits.
        own = low = high = (vertices + np.float32(0)).view(np.uint32)
    else:
        tolerance = min(tolerance, _LARGEST_GAP)
        own, low, high = (_cells(vertices, side * tolerance, 4 * tolerance) for side in (0, -1.01, 1.01))
    buckets = np.full(1 << (2 * len(vertices)).bit_length(), -1, np.int32)
    chain, leaders = np.empty((2, len(vertices)), np.int32)
    _find_leaders(vertices, own, low, high, float(tolerance) ** 2, buckets, chain, leaders)
    kept = leaders == np.arange(len(vertices), dtype=np.int32)
    renumbered = np.cumsum(kept, dtype=np.int32) - np.int32(1)
    return vertices[kept], renumbered[leaders][faces]


def without_collapsed(faces: NDArray[np.int32]) -> NDArray[np.int32]:
    """The triangles that have three different corners."""
    a, b, c = faces.T
    whole: NDArray[np.int32] = faces[(a != b) & (b != c) & (c != a)]
    return whole


def _cells(vertices: NDArray[np.float32], shift: float, size: float) -> NDArray[np.uint32]:
    """A hash of each coordinate's grid cell. Cells are counted in floats, as no integer holds them all."""
    bits = (np.floor((vertices.astype(np.float64) + shift) / size) + 0.0).view(np.uint64)
    return ((bits ^ (bits >> np.uint64(32))) * _SCRAMBLE >> np.uint64(32)).astype(np.uint32)


@kernel
def _bucket(x: int, y: int, z: int, count: int) -> int:
    mixed = np.uint64(0)
    for cell in (x, y, z):
        mixed = (mixed ^ np.uint64(cell)) * _SCRAMBLE
        mixed ^= mixed >> np.uint64(29)
    return int(np.int64(mixed >> np.uint64(8))) & (count - 1)


@kernel
def _find_leaders(
    vertices: NDArray[np.float32],
    own: NDArray[np.uint32],
    low: NDArray[np.uint32],
    high: NDArray[np.uint32],
    squared_tolerance: float,
    buckets: NDArray[np.int32],
    chain: NDArray[np.int32],
    leaders: NDArray[np.int32],
) -> None:
    # Only kept vertices enter the grid. They lie apart, so a cell holds few however dense the input is.
    for vertex in range(len(vertices)):
        leader = vertex
        straddled = 0
        for axis in range(3):
            straddled |= (low[vertex, axis] != high[vertex, axis]) << axis
        for corner in range(straddled + 1):
            if corner & ~straddled:
                continue
            x = high[vertex, 0] if corner & 1 else low[vertex, 0]
            y = high[vertex, 1] if corner & 2 else low[vertex, 1]
            z = high[vertex, 2] if corner & 4 else low[vertex, 2]
            other = buckets[_bucket(x, y, z, len(buckets))]
            while other >= 0:
                squared = np.float64(0)
                for axis in range(3):
                    gap = np.float64(vertices[vertex, axis]) - np.float64(vertices[other, axis])
                    squared += gap * gap
                if squared <= squared_tolerance and other < leader:
                    leader = other
                other = chain[other]
        leaders[vertex] = leader
        if leader == vertex:
            bucket = _bucket(own[vertex, 0], own[vertex, 1], own[vertex, 2], len(buckets))
            chain[vertex] = buckets[bucket]
            buckets[bucket] = vertex
