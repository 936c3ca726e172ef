"""Choosing a number of points from a cloud. Positions must be finite."""

import math

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.geometry.rng import SampleRng

_CELL_BITS = 10
# A cell's number with two zero bits after each of its own, so that three interleave into a Morton code.
_SPREAD = sum(
    (np.arange(1 << _CELL_BITS, dtype=np.uint64) >> bit & 1) << 3 * bit for bit in range(_CELL_BITS)
)
_BLOCK_STEP = 32


def random_rows(available: int, count: int, rng: SampleRng) -> NDArray[np.int64]:
    """Rows in random order. None comes twice until all have come once."""
    return np.resize(rng.permutation(available), count)


def farthest_rows(points: NDArray[np.float32], count: int, first: int) -> NDArray[np.int64]:
    """From the row `first` on, always the row farthest from those before it, and the lowest of equals.

    When the cloud has run out, the rows repeat in the same order.
    """
    if not 0 <= first < len(points):
        raise IndexError(f"there is no row {first} among {len(points)} points")
    points = _scaled(points)
    # Each step looks at every block's box and at a few blocks' points, so the square root is the best size.
    size = _BLOCK_STEP * max(1, round(math.sqrt(len(points)) / _BLOCK_STEP))
    order = np.pad(_neighbours_together(points), (0, -len(points) % size), "edge")
    blocks = len(order) // size
    columns, ranks = np.empty(3 * len(order), np.float32), np.empty(len(order), np.int64)
    boxes, (best, gaps) = np.empty(6 * blocks, np.float32), np.empty((2, blocks), np.int64)
    chosen = np.full(min(count, len(points)), first, np.uint32)
    native.run("farthest", points, order, columns, ranks, boxes, best, gaps, chosen)
    return np.resize(chosen.astype(np.int64), count)


def _scaled(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scaled to within -1 and 1, so that squares cannot overflow. Scaling by a power of two is exact."""
    _, exponent = math.frexp(max(points.max(), -points.min()))
    scaled: NDArray[np.float32] = np.ldexp(points, -exponent, dtype=np.float32, order="C")
    return scaled


def _neighbours_together(points: NDArray[np.float32]) -> NDArray[np.uint32]:
    """The rows along a Morton curve. The order affects the speed alone."""
    columns = points.T.astype(np.float64, order="C")
    columns -= columns.min(axis=1, keepdims=True)
    cells = (columns * (((1 << _CELL_BITS) - 1) / (columns.max() or 1))).astype(np.intp)
    x, y, z = np.take(_SPREAD, cells)
    return np.sort((x << 2 | y << 1 | z) << 32 | np.arange(len(points), dtype=np.uint64)).astype(np.uint32)
