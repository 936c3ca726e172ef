"""Fill the leaves of a triangle tree. `geometry.tree` describes the arrays."""

import math

import numpy as np

from shardwright.geometry.kernels.compiler import Floats, Indices, routine
from shardwright.geometry.kernels.lanes import WIDTH, greater, least, lesser, load
from shardwright.geometry.kernels.vectors import Vector, cross, dot, minus, row_of, times


@routine
def main(
    vertices: Floats, faces: Indices, order: Indices, corners: Floats, frames: Floats, extents: Floats
) -> int:
    for slot in range(len(order)):
        face, leaf, lane = order[slot], slot // WIDTH, slot % WIDTH
        a, b = row_of(vertices, faces[3 * face]), row_of(vertices, faces[3 * face + 1])
        c = row_of(vertices, faces[3 * face + 2])
        for row, value in enumerate(a + b + c):
            corners[np.uint64((9 * leaf + row) * WIDTH + lane)] = value
        ab, bc, ca = _squared(a, b), _squared(b, c), _squared(c, a)
        if bc > ab and bc >= ca:
            a, b, c = b, c, a
        elif ca > ab:
            a, b, c = c, a, b
        for row, value in enumerate(_frame(a, b, c)):
            frames[np.uint64((17 * leaf + row) * WIDTH + lane)] = value
    for leaf in range(len(extents) // 6):
        for axis in range(3):
            at = 9 * leaf + axis
            first, second, third = load(corners, at), load(corners, at + 3), load(corners, at + 6)
            extents[6 * leaf + axis] = least(lesser(lesser(first, second), third))
            extents[6 * leaf + axis + 3] = -least(0 - greater(greater(first, second), third))
    return 0


@routine
def _squared(a: Vector, b: Vector) -> float:
    return dot(minus(a, b), minus(a, b))


@routine
def _frame(a: Vector, b: Vector, c: Vector) -> tuple[float, ...]:
    """Axes in which the triangle is (0, 0), (base, 0), (x, y), and the inverse lengths of its short edges.

    The edge from a to b is the longest. Distances found in these axes stay accurate for slivers.
    """
    ab, ac = minus(b, a), minus(c, a)
    base = math.sqrt(dot(ab, ab))
    along = times(ab, 1 / base) if base else (1.0, 0.0, 0.0)
    normal = cross(along, ac)
    x, y = dot(along, ac), math.sqrt(dot(normal, normal))
    if y > 1e-9 * base:
        normal = times(normal, 1 / y)
    else:  # A segment or a point lies in many planes, and any of them will do.
        normal = cross(along, (0.0, 0.0, 1.0) if abs(along[2]) < 0.7 else (1.0, 0.0, 0.0))
        normal = times(normal, 1 / math.sqrt(dot(normal, normal)))
    y = max(y, 1e-15)
    left, right = 1 / math.sqrt(x * x + y * y), 1 / math.sqrt((base - x) * (base - x) + y * y)
    return a + along + cross(normal, along) + normal + (base, x, y, left, right)
