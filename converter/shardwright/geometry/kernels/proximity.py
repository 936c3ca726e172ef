"""Which of up to 64 points lie near a triangle, in one pass over the faces.

Each axis is cut into bins, and each bin has a bit for every point that lies before it and one for every
point after it. Six look-ups then give the points in a face's box, and only those are measured.
"""

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, Masks, local_array, routine
from shardwright.geometry.kernels.vectors import Vector, cross, dot, minus, row_of

_BINS = 256
_TABLE_SIZE = 3 * _BINS


@routine
def main(vertices: Floats, faces: Indices, points: Floats, reach: Doubles, bins: Indices, far: Masks) -> int:
    """Clear the bit in `far[0]` of each point within `reach[0]` of a face. `bins` has an item a vertex."""
    starts_by, ends_from = local_array(_TABLE_SIZE, np.uint64), local_array(_TABLE_SIZE, np.uint64)
    bins[:] = 0
    for axis in range(3):
        table = slice(axis * _BINS, (axis + 1) * _BINS)
        _bin_axis(vertices, points, axis, reach[0], bins, starts_by[table], ends_from[table])
    left = far[0]
    for face in range(len(faces) // 3):
        a, b, c = faces[3 * face], faces[3 * face + 1], faces[3 * face + 2]
        inside = left
        for axis in range(3):
            shift, first = np.uint32(8 * axis), np.uint32(axis * _BINS)
            i, j, k = np.uint8(bins[a] >> shift), np.uint8(bins[b] >> shift), np.uint8(bins[c] >> shift)
            inside &= starts_by[first + max(i, j, k)] & ends_from[first + min(i, j, k)]
        point = 0
        while inside:
            if inside & np.uint64(1):
                corners = row_of(vertices, a), row_of(vertices, b), row_of(vertices, c)
                if _squared_distance(row_of(points, point), *corners) <= reach[0] * reach[0]:
                    left &= ~(np.uint64(1) << np.uint64(point))
            inside >>= np.uint64(1)
            point += 1
        if not left:
            break
    far[0] = left
    return 0


@routine
def _bin_axis(
    vertices: Floats,
    points: Floats,
    axis: int,
    reach: float,
    bins: Indices,
    starts_by: Masks,
    ends_from: Masks,
) -> None:
    low, high = np.inf, -np.inf
    for point in range(len(points) // 3):
        low, high = min(low, points[3 * point + axis] - reach), max(high, points[3 * point + axis] + reach)
    scale = _BINS / (high - low) if high > low else 0.0
    for vertex in range(len(bins)):
        bins[vertex] |= _bin(vertices[3 * vertex + axis], low, scale) << (8 * axis)
    starts_by[:] = 0
    ends_from[:] = 0
    for point in range(len(points) // 3):
        value, bit = points[3 * point + axis], np.uint64(1) << np.uint64(point)
        starts_by[_bin(value - reach, low, scale)] |= bit
        ends_from[_bin(value + reach, low, scale)] |= bit
    for number in range(1, _BINS):
        starts_by[number] |= starts_by[number - 1]
        ends_from[_BINS - 1 - number] |= ends_from[_BINS - number]


@routine
def _bin(value: float, low: float, scale: float) -> np.int32:
    return np.int32(min(max((value - low) * scale, 0.0), _BINS - 1.0))


@routine
def _squared_distance(point: Vector, a: Vector, b: Vector, c: Vector) -> float:
    ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
    ap, bp, cp = minus(point, a), minus(point, b), minus(point, c)
    normal = cross(ab, bc)
    sides = dot(cross(ab, ap), normal), dot(cross(bc, bp), normal), dot(cross(ca, cp), normal)
    if min(sides) > 0:
        height = dot(ap, normal)
        return height * height / dot(normal, normal)
    return min(_from_edge(ap, ab), _from_edge(bp, bc), _from_edge(cp, ca))


@routine
def _from_edge(point: Vector, edge: Vector) -> float:
    length = dot(edge, edge)
    share = min(max(dot(point, edge) / length, 0.0), 1.0) if length else 0.0
    gap = minus(point, (share * edge[0], share * edge[1], share * edge[2]))
    return dot(gap, gap)
