"""The faces of a mesh that pass through one another.

The faces come in an order in which each half of the list lies together, and each half of that. They fall
into leaves of nearly equal size, under a binary tree of boxes whose root is node 1.
"""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, Doubles, Floats, Indices, routine
from shardwright.geometry.kernels.vectors import Vector, cross, dot, minus, row_of


@routine
def main(vertices: Floats, faces: Indices, boxes: Floats, slack: Doubles, limit: Counts, hit: Bytes) -> int:
    """Mark faces in `hit`. `boxes` has six values for each node and then for each face.

    Returns 1 if that would take more than `limit[0]` steps.
    """
    count, steps = len(hit), 0
    leaves = (len(boxes) // 6 - count) // 2
    _fill_boxes(vertices, faces, boxes, leaves)
    for face in range(count):
        own, node = 2 * leaves + face, 1
        while node:
            steps += 1
            if _overlap(boxes, own, node):
                if node < leaves:
                    node *= 2
                    continue
                first, end = (node - leaves) * count // leaves, (node - leaves + 1) * count // leaves
                for other in range(max(first, face + 1), end):
                    if not (hit[face] and hit[other]) and _overlap(boxes, own, 2 * leaves + other):
                        steps += 4
                        for side in range(2):
                            one, two = (face, other) if side else (other, face)
                            if _is_pierced(vertices, faces, one, two, slack[0]):
                                hit[face] = hit[other] = 1
            while node & 1:
                node //= 2
            node += node > 0
        if steps > limit[0]:
            return 1
    return 0


@routine
def _fill_boxes(vertices: Floats, faces: Indices, boxes: Floats, leaves: int) -> None:
    count = len(faces) // 3
    for axis in range(3):
        for leaf in range(leaves):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for face in range(leaf * count // leaves, (leaf + 1) * count // leaves):
                a, b = vertices[3 * faces[3 * face] + axis], vertices[3 * faces[3 * face + 1] + axis]
                c, at = vertices[3 * faces[3 * face + 2] + axis], 6 * (2 * leaves + face) + axis
                boxes[at], boxes[at + 3] = min(a, b, c), max(a, b, c)
                low, high = min(low, boxes[at]), max(high, boxes[at + 3])
            boxes[6 * (leaves + leaf) + axis], boxes[6 * (leaves + leaf) + axis + 3] = low, high
        for done in range(1, leaves):
            at, child = 6 * (leaves - done) + axis, 12 * (leaves - done) + axis
            boxes[at] = min(boxes[child], boxes[child + 6])
            boxes[at + 3] = max(boxes[child + 3], boxes[child + 9])


@routine
def _overlap(boxes: Floats, one: int, other: int) -> bool:
    apart = False
    for axis in range(3):
        a, b = np.uint64(6 * one + axis), np.uint64(6 * other + axis)
        apart |= (boxes[a] > boxes[b + np.uint64(3)]) | (boxes[b] > boxes[a + np.uint64(3)])
    return not apart


@routine
def _is_pierced(vertices: Floats, faces: Indices, face: int, other: int, slack: float) -> bool:
    """Whether an edge of `other` goes through `face`, with each end more than `slack` from its plane."""
    a, b = row_of(vertices, faces[3 * face]), row_of(vertices, faces[3 * face + 1])
    c = row_of(vertices, faces[3 * face + 2])
    normal = cross(minus(b, a), minus(c, a))
    least = slack * slack * dot(normal, normal)
    start = row_of(vertices, faces[3 * other + 2])
    before = dot(minus(start, a), normal)
    for corner in range(3):
        end = row_of(vertices, faces[3 * other + corner])
        after = dot(minus(end, a), normal)
        is_across = before * after < 0 and min(before * before, after * after) > least
        if is_across and _is_within(minus(end, start), minus(a, start), minus(b, start), minus(c, start)):
            return True
        start, before = end, after
    return False


@routine
def _is_within(line: Vector, a: Vector, b: Vector, c: Vector) -> bool:
    """Whether a line through the origin meets a triangle or its rim."""
    u, v, w = dot(line, cross(a, b)), dot(line, cross(b, c)), dot(line, cross(c, a))
    return min(u, v, w) >= 0 or max(u, v, w) <= 0
