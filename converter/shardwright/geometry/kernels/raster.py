"""Draw triangles into a depth buffer. All of them must lie in front of the camera."""

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, routine
from shardwright.geometry.kernels.vectors import Vector, dot, minus, row_of

_NARROW = 8
"""In a row of more pixels than this, it pays to work out where the triangle starts and ends."""


@routine
def main(
    vertices: Floats,
    faces: Indices,
    camera: Doubles,
    seen: Doubles,
    depth: Floats,
    hit: Indices,
    weights: Floats,
) -> int:
    """Fill `depth` and `hit`, which start as zeros, with the nearest depth and 1 + its face's row.

    `camera` holds its three axes, its position, the focal length and the image's size. `seen` is working
    memory, as large as `vertices`. `weights` gets those of the face's corners, unless it is empty.
    """
    right, down, forward = row_of(camera, 0), row_of(camera, 1), row_of(camera, 2)
    position, focal, size = row_of(camera, 3), camera[12], int(camera[13])
    for row in range(len(vertices) // 3):
        offset = minus(row_of(vertices, row), position)
        nearness = 1 / dot(offset, forward)
        # Here the centres of pixels are whole numbers.
        seen[3 * row] = dot(offset, right) * nearness * focal + (size - 1) / 2
        seen[3 * row + 1] = dot(offset, down) * nearness * focal + (size - 1) / 2
        seen[3 * row + 2] = nearness
    for face in range(len(faces) // 3):
        a, b = row_of(seen, faces[3 * face]), row_of(seen, faces[3 * face + 1])
        c = row_of(seen, faces[3 * face + 2])
        left, end = _pixels(min(a[0], b[0], c[0]), max(a[0], b[0], c[0]), size)
        top, bottom = _pixels(min(a[1], b[1], c[1]), max(a[1], b[1], c[1]), size)
        for y in range(top, bottom if left < end else top):
            first, last = _span(a, b, c, y, size) if end - left > _NARROW else (left, end)
            ay, by, cy = a[1] - y, b[1] - y, c[1] - y
            for x in range(first, last):
                # Both faces at an edge get the same number with opposite signs, so no pixel falls between.
                ax, bx, cx = a[0] - x, b[0] - x, c[0] - x
                at_a, at_b, at_c = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
                if (min(at_a, at_b, at_c) >= 0) == (max(at_a, at_b, at_c) <= 0):
                    continue
                total = at_a * a[2] + at_b * b[2] + at_c * c[2]
                z, pixel = np.float32((at_a + at_b + at_c) / total), np.uint64(y * size + x)
                if not hit[pixel] or z < depth[pixel]:
                    depth[pixel], hit[pixel] = z, face + 1
                    if len(weights):
                        own = weights[np.uint64(3) * pixel :]
                        own[0], own[1], own[2] = at_a * a[2] / total, at_b * b[2] / total, at_c * c[2] / total
    return 0


@routine
def _pixels(low: float, high: float, size: int) -> tuple[int, int]:
    """The range of the pixels from `low` to `high`."""
    low, high = min(max(low, 0.0), size), min(max(high + 1, 0.0), size)
    return int(low) + (int(low) < low), int(high)


@routine
def _span(a: Vector, b: Vector, c: Vector, y: int, size: int) -> tuple[int, int]:
    """A little more than the pixels of one row that the triangle covers."""
    low, high = np.inf, -np.inf
    for one, other in (a, b), (b, c), (c, a):
        if min(one[1], other[1]) <= y <= max(one[1], other[1]) and one[1] != other[1]:
            x = one[0] + (y - one[1]) / (other[1] - one[1]) * (other[0] - one[0])
            low, high = min(low, x), max(high, x)
    return _pixels(low - 0.01, high + 0.01, size)
