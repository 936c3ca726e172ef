"""Normals that vary smoothly across a mesh's edges."""

import math

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, routine
from shardwright.geometry.kernels.triangles import cross

_CANCELLED = 1e-6


@routine
def main(
    vertices: Floats, faces: Indices, chosen: Indices, weights: Doubles, sums: Doubles, normals: Floats
) -> int:
    """Replace each point's flat normal by a blend of its corners' normals. `sums` starts as zeros."""
    for first in range(0, len(faces), 3):
        x, y, z = cross(vertices, faces[first], faces[first + 1], faces[first + 2])
        length = math.sqrt(x * x + y * y + z * z)
        for corner in range(3 if length > 0 else 0):
            a, b, c = faces[first + corner], faces[first + (corner + 1) % 3], faces[first + (corner + 2) % 3]
            along = 0.0
            for axis in range(3):
                start = np.float64(vertices[3 * a + axis])
                along += (vertices[3 * b + axis] - start) * (vertices[3 * c + axis] - start)
            share = _angle(along, length) / length
            sums[3 * a] += x * share
            sums[3 * a + 1] += y * share
            sums[3 * a + 2] += z * share
    for point in range(len(chosen)):
        flat_x, flat_y, flat_z = normals[3 * point], normals[3 * point + 1], normals[3 * point + 2]
        x = y = z = 0.0
        for corner in range(3):
            at = 3 * faces[3 * chosen[point] + corner]
            own_x, own_y, own_z = sums[at], sums[at + 1], sums[at + 2]
            # On a two-sided sheet or a mesh wound at random, a vertex has no normal that suits this face.
            if own_x * flat_x + own_y * flat_y + own_z * flat_z < _CANCELLED:
                own_x, own_y, own_z = flat_x, flat_y, flat_z
            share = weights[3 * point + corner] / math.sqrt(own_x * own_x + own_y * own_y + own_z * own_z)
            x, y, z = x + own_x * share, y + own_y * share, z + own_z * share
        length = math.sqrt(x * x + y * y + z * z)
        normals[3 * point], normals[3 * point + 1], normals[3 * point + 2] = (
            x / length,
            y / length,
            z / length,
        )
    return 0


@routine
def _angle(x: float, y: float) -> float:
    """`atan2(y, x)` for a positive y. The C library's would round differently on different machines."""
    length = math.sqrt(x * x + y * y)
    tangent = y / (length + abs(x))
    tangent /= 1 + math.sqrt(1 + tangent * tangent)
    tangent /= 1 + math.sqrt(1 + tangent * tangent)
    square = tangent * tangent
    acute = 8 * tangent * (1 - square * (1 / 3 - square * (1 / 5 - square * (1 / 7 - square / 9))))
    return acute if x >= 0 else math.pi - acute
