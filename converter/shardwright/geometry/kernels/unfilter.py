"""Undoes the filters of a PNG image's rows, each of which predicts a byte from its neighbours."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, routine

_NONE, _LEFT, _UP, _AVERAGE, _PAETH = range(5)


@routine
def main(filtered: Bytes, shape: Counts, pixels: Bytes) -> int:
    """`shape` is the height, width and channels. `pixels` has one more row, of zeros, before the image.

    Returns 1 if a row has an unknown filter.
    """
    step, size = shape[2], shape[1] * shape[2]
    for number in range(shape[0]):
        kind, given = filtered[number * (size + 1)], filtered[number * (size + 1) + 1 :][:size]
        above, row = pixels[number * size :][:size], pixels[(number + 1) * size :][:size]
        if kind > _PAETH:
            return 1
        # The first pixel has zeros to its left.
        for at in range(size if kind in (_NONE, _UP) else step):
            up = np.int64(above[at])
            row[at] = np.int64(given[at]) + (0 if kind <= _LEFT else up // 2 if kind == _AVERAGE else up)
        if kind == _LEFT or kind == _AVERAGE or kind == _PAETH:
            _from_the_left(kind, given[step:], row, above[step:], above, row[step:])
    return 0


@routine
def _from_the_left(kind: int, given: Bytes, lefts: Bytes, ups: Bytes, corners: Bytes, rest: Bytes) -> None:
    if kind == _LEFT:
        for at in range(len(rest)):
            rest[at] = given[at] + lefts[at]
    elif kind == _AVERAGE:
        for at in range(len(rest)):
            rest[at] = given[at] + (lefts[at] + ups[at] >> 1)
    else:
        for at in range(len(rest)):
            left, up, corner = np.int64(lefts[at]), np.int64(ups[at]), np.int64(corners[at])
            # Of the three, the first that is nearest to left + up - corner. Its distance and its rank go
            # into the high bits, since a branch would be mispredicted half the time.
            best = _least(abs(up - corner) << 10 | left, abs(left - corner) << 10 | 1 << 8 | up)
            best = _least(best, abs(left + up - 2 * corner) << 10 | 2 << 8 | corner)
            rest[at] = np.int64(given[at]) + best & 255


@routine
def _least(one: np.int64, other: np.int64) -> np.int64:
    return other + ((one - other) & (one - other) >> 31)
