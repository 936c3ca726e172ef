"""Exact farthest-point sampling, which visits only the blocks of points that a new choice can affect.

A point's rank is one integer: its squared distance to the chosen points, as the bits of a float32, and
below that its row, inverted. So the highest rank is the farthest point, and the first of several.
"""

import numpy as np

from shardwright.geometry.kernels.compiler import Counts, Floats, Indices, routine

_ROW = 0xFFFFFFFF
_INFINITY = 0x7F800000
_CHOSEN = -1


@routine
def main(
    points: Floats,
    order: Indices,
    columns: Floats,
    ranks: Counts,
    boxes: Floats,
    best: Counts,
    gaps: Counts,
    chosen: Indices,
) -> int:
    """Fill `chosen` from its first item on.

    `order` lists the rows so that neighbours share a block, and repeats the last to fill the last block.
    The rest is working memory: `columns` and `ranks` by point, and `boxes`, `best` and `gaps` by block.
    """
    size = len(order) // len(best)
    _fill_blocks(points, order, columns, ranks, boxes, best)
    for step in range(1, len(chosen)):
        row = chosen[step - 1]
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        _measure_gaps(boxes, x, y, z, gaps)
        for block in range(len(best)):
            if gaps[block] <= best[block]:
                first = block * size
                best[block] = _update(columns[3 * first :], ranks[first : first + size], x, y, z, row)
        highest = _CHOSEN
        for block in range(len(best)):
            highest = max(highest, best[block])
        chosen[step] = ~highest & _ROW
    return 0


@routine
def _fill_blocks(
    points: Floats, order: Indices, columns: Floats, ranks: Counts, boxes: Floats, best: Counts
) -> None:
    """A block holds all its x, then its y, then its z. `boxes` holds six runs, one for each bound."""
    blocks = len(best)
    size = len(order) // blocks
    for at in range(len(order)):
        ranks[at] = _INFINITY << 32 | ~np.int64(order[at]) & _ROW
    for block in range(blocks):
        best[block] = _INFINITY << 32
        for axis in range(3):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for lane in range(size):
                value = points[3 * order[block * size + lane] + axis]
                columns[(3 * block + axis) * size + lane] = value
                low, high = min(low, value), max(high, value)
            boxes[axis * blocks + block], boxes[(3 + axis) * blocks + block] = low, high


@routine
def _rank(x: np.float32, y: np.float32, z: np.float32) -> np.int64:
    return np.int64(np.float32(x * x + y * y + z * z).view(np.int32)) << 32


@routine
def _outside(value: np.float32, low: np.float32, high: np.float32) -> np.float32:
    nearest = low if value < low else value
    return (high if nearest > high else nearest) - value


@routine
def _measure_gaps(boxes: Floats, x: np.float32, y: np.float32, z: np.float32, gaps: Counts) -> None:
    """Rounding is monotonic, so no point of a block comes out nearer than its box."""
    n = len(gaps)
    low_x, low_y, low_z = boxes, boxes[n:], boxes[2 * n :]
    high_x, high_y, high_z = boxes[3 * n :], boxes[4 * n :], boxes[5 * n :]
    for block in range(n):
        gaps[block] = _rank(
            _outside(x, low_x[block], high_x[block]),
            _outside(y, low_y[block], high_y[block]),
            _outside(z, low_z[block], high_z[block]),
        )


@routine
def _update(block: Floats, ranks: Counts, x: np.float32, y: np.float32, z: np.float32, row: int) -> int:
    """Lower a block's ranks for a newly chosen row, and return the highest."""
    xs, ys, zs = block, block[len(ranks) :], block[2 * len(ranks) :]
    highest, own = _CHOSEN, ~np.int64(row) & _ROW
    for lane in range(len(ranks)):
        tail = ranks[lane] & _ROW
        rank = min(ranks[lane], _rank(xs[lane] - x, ys[lane] - y, zs[lane] - z) | tail)
        ranks[lane] = rank = _CHOSEN if tail == own else rank
        highest = max(highest, rank)
    return highest
