"""The nearest triangle to each point, and its squared distance, from 16 boxes or triangles at a time."""

from typing import Any

import numpy as np

from shardwright.geometry.kernels.compiler import Floats, Indices, local_array, routine
from shardwright.geometry.kernels.lanes import WIDTH, Lanes, first_lane, greater, least, load, store, where

_DEPTH = 9
_GAPS = _DEPTH * WIDTH


@routine
def main(boxes: Floats, frames: Floats, points: Floats, distances: Floats, slots: Indices) -> int:
    nodes = len(boxes) // (6 * WIDTH)
    # For each level above: the node, its children that are still to visit, and their squared distances.
    parents, waiting = local_array(_DEPTH, np.int64), local_array(_DEPTH, np.int64)
    gaps = local_array(_GAPS, np.float32)
    slot = 0
    for row in range(len(distances)):
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        # The previous answer is usually close, and so rules out most of the tree.
        known = slot // WIDTH
        squares = _to_triangles(frames, known, x, y, z)
        best = least(squares)
        nearest_leaf, nearest = known, squares
        node = level = 0
        while True:
            squares = _to_boxes(boxes, node, x, y, z)
            children = squares < best
            if WIDTH * node + 1 >= nodes:
                first = WIDTH * node + 1 - nodes
                if 0 <= known - first < WIDTH:
                    children &= ~(1 << (known - first))
                while children:
                    leaf = first + first_lane(children)
                    found = _to_triangles(frames, leaf, x, y, z)
                    children &= children - 1
                    if found < best:
                        best, nearest_leaf, nearest = least(found), leaf, found
                        children &= squares < best
            while not children and level:
                level -= 1
                node, squares = parents[level], load(gaps, level)
                children = waiting[level] & (squares < best)
            if not children:
                break
            lane = first_lane(children & (squares <= least(where(children, squares, np.inf))))
            parents[level], waiting[level] = node, children & ~(1 << lane)
            store(gaps, level, squares)
            node, level = WIDTH * node + 1 + lane, level + 1
        slot = WIDTH * nearest_leaf + first_lane(nearest <= best)
        distances[row], slots[row] = best, slot
    return 0


@routine
def _to_boxes(boxes: Floats, node: int, x: Any, y: Any, z: Any) -> Lanes:
    at = 6 * node
    x = greater(greater(load(boxes, at) - x, x - load(boxes, at + 3)), 0)
    y = greater(greater(load(boxes, at + 1) - y, y - load(boxes, at + 4)), 0)
    z = greater(greater(load(boxes, at + 2) - z, z - load(boxes, at + 5)), 0)
    return x * x + y * y + z * z


@routine
def _to_triangles(frames: Floats, leaf: int, x: Any, y: Any, z: Any) -> Lanes:
    at = 17 * leaf
    x, y, z = x - load(frames, at), y - load(frames, at + 1), z - load(frames, at + 2)
    u = x * load(frames, at + 3) + y * load(frames, at + 4) + z * load(frames, at + 5)
    v = x * load(frames, at + 6) + y * load(frames, at + 7) + z * load(frames, at + 8)
    height = x * load(frames, at + 9) + y * load(frames, at + 10) + z * load(frames, at + 11)
    base, apex_u, apex_v = load(frames, at + 12), load(frames, at + 13), load(frames, at + 14)
    # The base is the longest edge, so one edge decides: the base from below, else the one on this side
    # of the apex. The right side is mirrored onto the left.
    left, below = u < apex_u, v < 0
    u, apex_u = where(left, u, base - u), where(left, apex_u, base - apex_u)
    inverse = where(left, load(frames, at + 15), load(frames, at + 16))
    cosine, sine = apex_u * inverse, apex_v * inverse
    along = where(below, u, u * cosine + v * sine)
    outside = where(below, v, greater(v * cosine - u * sine, 0))
    length = where(below, base, apex_u * cosine + apex_v * sine)
    beyond = greater(greater(along - length, 0 - along), 0)
    return height * height + outside * outside + beyond * beyond
