"""Where parallel lines cross the triangles of a tree. A line through an edge or a vertex counts once."""

from typing import Any

import numpy as np

from shardwright.geometry.kernels.compiler import Floats, Indices, local_array, routine
from shardwright.geometry.kernels.lanes import WIDTH, Lanes, first_lane, greater, item, lesser, load

_STACK = 9 * WIDTH


@routine
def main(
    boxes: Floats, corners: Floats, facing: Floats, points: Floats, line: Floats, axes: Indices, found: Floats
) -> int:
    """Fill four values a point: the winding numbers ahead and behind, and the farthest hit each way.

    `axes` names the axes u, v and w in cyclic order. A line moves by `line[0]` in u and by `line[1]` in v
    as w grows by 1; neither may be 0. Hits nearer than `line[2]` in w are ignored.
    `facing` is 1 for a triangle that faces outwards, -1 for one that faces inwards, and 0 to ignore it.
    """
    nodes, stack = len(boxes) // (6 * WIDTH), local_array(_STACK, np.int64)
    i, j, k = np.int64(axes[0]), np.int64(axes[1]), np.int64(axes[2])
    du, dv, gap = line[0], line[1], line[2]
    per_u, per_v = np.float32(1) / du, np.float32(1) / dv
    enter_u, leave_u = (i, i + 3) if du > 0 else (i + 3, i)
    enter_v, leave_v = (j, j + 3) if dv > 0 else (j + 3, j)
    for row in range(len(points) // 3):
        u, v, w = points[3 * row + i], points[3 * row + j], points[3 * row + k]
        ahead = behind = farthest_ahead = farthest_behind = 0.0
        stack[0], size = 0, 1
        while size:
            size -= 1
            node = stack[size]
            if node < nodes:
                at = 6 * node
                enter = greater(
                    (load(boxes, at + enter_u) - u) * per_u, (load(boxes, at + enter_v) - v) * per_v
                )
                leave = lesser(
                    (load(boxes, at + leave_u) - u) * per_u, (load(boxes, at + leave_v) - v) * per_v
                )
                hits = greater(enter, load(boxes, at + k) - w) <= lesser(leave, load(boxes, at + k + 3) - w)
                while hits:
                    stack[size] = WIDTH * node + 1 + first_lane(hits)
                    size, hits = size + 1, hits & (hits - 1)
                continue
            at = 9 * (node - nodes)
            a = _seen(load(corners, at + i), load(corners, at + j), load(corners, at + k), u, v, w, du, dv)
            at += 3
            b = _seen(load(corners, at + i), load(corners, at + j), load(corners, at + k), u, v, w, du, dv)
            at += 3
            c = _seen(load(corners, at + i), load(corners, at + j), load(corners, at + k), u, v, w, du, dv)
            ab, bc, ca = a[0] * b[1] - a[1] * b[0], b[0] * c[1] - b[1] * c[0], c[0] * a[1] - c[1] * a[0]
            # Rounding can turn these areas into 0 but cannot change their signs, so no hit is missed.
            hits = (lesser(lesser(ab, bc), ca) >= 0) | (greater(greater(ab, bc), ca) <= 0)
            while hits:
                lane, hits = first_lane(hits), hits & (hits - 1)
                side, height = _crossing(_lane(a, lane), _lane(b, lane), _lane(c, lane))
                side *= facing[np.uint64(WIDTH * (node - nodes) + lane)]
                if side and height >= gap:
                    ahead, farthest_ahead = ahead + side, max(farthest_ahead, height)
                elif side and height < -gap:
                    behind, farthest_behind = behind - side, max(farthest_behind, -height)
        found[4 * row], found[4 * row + 1] = ahead, behind
        found[4 * row + 2], found[4 * row + 3] = farthest_ahead, farthest_behind
    return 0


@routine
def _seen(us: Lanes, vs: Lanes, ws: Lanes, u: Any, v: Any, w: Any, du: Any, dv: Any) -> Any:
    """Corners in sheared axes, in which the line is the third axis."""
    height = ws - w
    return us - u - height * du, vs - v - height * dv, height


@routine
def _lane(corners: Any, lane: int) -> Any:
    return np.float64(item(corners[0], lane)), np.float64(item(corners[1], lane)), item(corners[2], lane)


@routine
def _crossing(a: Any, b: Any, c: Any) -> tuple[float, float]:
    """1 or -1 by the side from which the line meets the triangle, or 0 for a miss; and where it does."""
    ab, bc, ca = a[0] * b[1] - a[1] * b[0], b[0] * c[1] - b[1] * c[0], c[0] * a[1] - c[1] * a[0]
    first, second, third = _side(ab, a, b), _side(bc, b, c), _side(ca, c, a)
    if first * second > 0 and first * third > 0:
        return (1.0 if first > 0 else -1.0), (bc * a[2] + ca * b[2] + ab * c[2]) / (ab + bc + ca)
    return 0.0, 0.0


@routine
def _side(area: float, a: Any, b: Any) -> Any:
    """The area is exact. Where it is 0, decide as if the line lay a little further along u, then v."""
    if area:
        return area
    return a[1] - b[1] if a[1] != b[1] else b[0] - a[0]
