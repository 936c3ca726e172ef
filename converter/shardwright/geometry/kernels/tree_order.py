"""Order triangles so that each aligned run of 16, 32, 64, ... of them is compact in space."""

import numpy as np

from shardwright.geometry.kernels.compiler import Floats, Indices, Masks, routine
from shardwright.geometry.kernels.lanes import WIDTH

_BITS = 21
_FIELD = (1 << _BITS) - 1


@routine
def main(vertices: Floats, faces: Indices, centres: Masks, order: Indices) -> int:
    """Fill `order`. Coordinates lie within -1 and 1. `centres` is working memory, with an item a face."""
    count = len(order)
    for face in range(count):
        a, b, c = 3 * faces[3 * face], 3 * faces[3 * face + 1], 3 * faces[3 * face + 2]
        packed = 0
        for axis in range(3):
            total = vertices[a + axis] + vertices[b + axis] + vertices[c + axis]
            packed |= np.int64((total + 3.0) * (_FIELD / 6)) << (_BITS * axis)  # type: ignore[assignment]
        centres[face], order[face] = packed, face
    run = WIDTH
    while run < count:
        run *= 2
    while run > WIDTH:
        for start in range(0, count - run // 2, run):
            _split(centres[start : start + run], order[start : start + run], run // 2)
        run //= 2
    return 0


@routine
def _split(centres: Masks, order: Indices, middle: int) -> None:
    """Bring the `middle` lowest centres along the longest axis to the front, by quickselect."""
    field = _longest_axis(centres)
    low, high, state = 0, len(centres), 1
    while low < middle < high:
        state = (state * 48271 + 11) & 0xFFFFFFFF
        one, other = centres[low + (state * (high - low) >> 32)] & field, centres[middle] & field
        third = centres[low + high - middle - 1] & field
        pivot = max(min(one, other), min(max(one, other), third))
        below = _partition(centres, order, low, high, field, pivot)
        if below == low:  # The pivot is the lowest value, so set aside all that equal it.
            low = _partition(centres, order, low, high, field, pivot + np.uint64(1))
        elif below <= middle:
            low = below
        else:
            high = below


@routine
def _longest_axis(centres: Masks) -> np.uint64:
    """The bits that hold that axis."""
    longest, best = np.uint64(0), np.uint64(_FIELD)
    for axis in range(3):
        shift, low, high = np.uint64(_BITS * axis), np.uint64(_FIELD), np.uint64(0)
        for item in range(len(centres)):
            value = centres[item] >> shift & np.uint64(_FIELD)
            low, high = min(low, value), max(high, value)
        if high - low > longest:
            longest, best = high - low, np.uint64(_FIELD) << shift
    return best


@routine
def _partition(centres: Masks, order: Indices, low: int, high: int, field: np.uint64, pivot: int) -> int:
    """Move what is below the pivot to the front, without a branch that the CPU would have to guess."""
    front = np.uint64(low)
    for item in range(np.uint64(low), np.uint64(high)):
        centre, face = centres[item], order[item]
        centres[item], order[item] = centres[front], order[front]
        centres[front], order[front] = centre, face
        front += np.uint64(centre & field < pivot)
    return np.int64(front)  # type: ignore[return-value]
