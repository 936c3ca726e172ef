"""Arithmetic on one triangle."""

import numpy as np

from shardwright.geometry.kernels.compiler import Floats, routine


@routine
def cross(vertices: Floats, a: int, b: int, c: int) -> tuple[float, float, float]:
    """The triangle's normal, as long as twice its area."""
    x, y, z = np.float64(vertices[3 * a]), np.float64(vertices[3 * a + 1]), np.float64(vertices[3 * a + 2])
    ux, uy, uz = vertices[3 * b] - x, vertices[3 * b + 1] - y, vertices[3 * b + 2] - z
    vx, vy, vz = vertices[3 * c] - x, vertices[3 * c + 1] - y, vertices[3 * c + 2] - z
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
