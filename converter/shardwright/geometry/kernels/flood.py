"""Mark the free cells of a grid that can be reached from outside, through the sides of cells."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, Indices, routine

FREE, OUTSIDE = 0, 2


@routine
def main(cells: Bytes, shape: Counts, runs: Indices) -> int:
    """The grid's outer layer must be free. Rows may then run on into each other, and need no test of ends.

    `runs` is a stack with room for both ends of every run of free cells.
    """
    runs[0], runs[1] = _fill(cells, np.int64(0))  # type: ignore[arg-type]
    size = 2
    while size:
        size -= 2
        start, end = np.int64(runs[size]), np.int64(runs[size + 1])
        for side in range(4):
            step = shape[2] * (shape[1] if side & 2 else 1) * (-1 if side & 1 else 1)
            first, last = max(start + step, 0), min(end + step, len(cells))
            if first < last and _has_free(cells, first, last):
                for at in range(first, last):
                    if cells[np.uint64(at)] == FREE:
                        runs[size], runs[size + 1] = _fill(cells, at)
                        size += 2
    return 0


@routine
def _has_free(cells: Bytes, first: int, last: int) -> bool:
    """It reads on to the end, so that the loop becomes vector instructions."""
    least = np.uint8(1)
    for at in range(np.uint64(first), np.uint64(last)):
        least = min(least, cells[at])
    return bool(least == FREE)


@routine
def _fill(cells: Bytes, at: int) -> tuple[int, int]:
    """Mark the whole run that holds this cell, and give its ends."""
    start = end = at
    while start and cells[np.uint64(start - 1)] == FREE:
        start -= 1
        cells[np.uint64(start)] = OUTSIDE
    while end < len(cells) and cells[np.uint64(end)] == FREE:
        cells[np.uint64(end)] = OUTSIDE
        end += 1
    return start, end
