"""Mark the cells of a grid that triangles touch. The time goes with the cells marked, even for slivers.

A cube touches a triangle unless one of 13 axes separates them. Each axis confines the cube's centre to a
slab, so the cells of one row are found by cutting a range down to what lies in all the slabs.
"""

import numpy as np

from shardwright.geometry.kernels.compiler import (
    Bytes,
    Counts,
    Doubles,
    Floats,
    Indices,
    local_array,
    routine,
)
from shardwright.geometry.kernels.vectors import Vector, cross, dot, minus, row_of, times

Range = tuple[float, float]

_SLAB_VALUES = 50
"""Ten slabs, each an axis and two limits. The other three are the triangle's bounds."""


@routine
def main(vertices: Floats, faces: Indices, placement: Doubles, shape: Counts, cells: Bytes) -> int:
    """`placement` holds the first cell's centre, cells per unit, and half the side of each cube in cells."""
    origin, scale, half = (placement[0], placement[1], placement[2]), placement[3], placement[4]
    slabs = local_array(_SLAB_VALUES, np.float64)
    for face in range(len(faces) // 3):
        a = times(minus(row_of(vertices, faces[3 * face]), origin), scale)
        b = times(minus(row_of(vertices, faces[3 * face + 1]), origin), scale)
        c = times(minus(row_of(vertices, faces[3 * face + 2]), origin), scale)
        xs, ys = _extent(a[0], b[0], c[0], half, shape[0]), _extent(a[1], b[1], c[1], half, shape[1])
        zs = _extent(a[2], b[2], c[2], half, shape[2])
        if _all_marked(cells, shape, xs, ys, zs):
            continue
        for edge, (x, y, z) in enumerate((minus(b, a), minus(c, b), minus(a, c))):
            _set_slab(slabs, edge, (-y, x, 0.0), a, b, c, half)
            _set_slab(slabs, edge + 3, (z, 0.0, -x), a, b, c, half)
            _set_slab(slabs, edge + 6, (0.0, -z, y), a, b, c, half)
        _set_slab(slabs, 9, cross(minus(b, a), minus(c, a)), a, b, c, half)
        for i in _whole_numbers(xs[0], xs[1]):
            low, high = ys
            for at in range(0, 15, 5):
                low, high = _cut(low, high, slabs, at, slabs[at] * i, slabs[at + 1])
            for j in _whole_numbers(low, high):
                low, high = zs
                for at in range(15, _SLAB_VALUES, 5):
                    low, high = _cut(low, high, slabs, at, slabs[at] * i + slabs[at + 1] * j, slabs[at + 2])
                for k in _whole_numbers(low, high):
                    cells[np.uint64((i * shape[1] + j) * shape[2] + k)] = 1
    return 0


@routine
def _all_marked(cells: Bytes, shape: Counts, xs: Range, ys: Range, zs: Range) -> bool:
    """In a fine mesh, most triangles find their few cells marked by their neighbours."""
    for i in _whole_numbers(xs[0], xs[1]):
        for j in _whole_numbers(ys[0], ys[1]):
            for k in _whole_numbers(zs[0], zs[1]):
                if not cells[np.uint64((i * shape[1] + j) * shape[2] + k)]:
                    return False
    return True


@routine
def _extent(a: float, b: float, c: float, half: float, count: int) -> Range:
    return max(min(a, b, c) - half, 0.0), min(max(a, b, c) + half, count - 1.0)


@routine
def _set_slab(
    slabs: Doubles, number: int, axis: Vector, a: Vector, b: Vector, c: Vector, half: float
) -> None:
    reach, at = half * (abs(axis[0]) + abs(axis[1]) + abs(axis[2])), np.uint64(5 * number)
    first, second, third = dot(axis, a), dot(axis, b), dot(axis, c)
    slab = slabs[at:]
    slab[0], slab[1], slab[2] = axis
    slab[3], slab[4] = min(first, second, third) - reach, max(first, second, third) + reach


@routine
def _cut(low: float, high: float, slabs: Doubles, at: int, start: float, slope: float) -> Range:
    """The part of a range in which `start + slope * t` lies in a slab."""
    below, above = slabs[at + 3] - start, slabs[at + 4] - start
    if slope == 0:
        return (low, high) if below <= 0 <= above else (low, -1.0)
    below, above = below / slope, above / slope
    return max(low, min(below, above)), min(high, max(below, above))


@routine
def _whole_numbers(low: float, high: float) -> range:
    """`low` is not negative."""
    first, last = (int(low), int(high)) if low <= high else (0, -1)
    return range(first + (first < low), last + 1)
