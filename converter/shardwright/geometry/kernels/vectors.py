"""Arithmetic on tuples of three numbers."""

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, routine

Vector = tuple[float, float, float]


@routine
def row_of(coordinates: Floats | Doubles, row: int) -> Vector:
    x, y, z = coordinates[3 * row], coordinates[3 * row + 1], coordinates[3 * row + 2]
    return np.float64(x), np.float64(y), np.float64(z)


@routine
def minus(u: Vector, v: Vector) -> Vector:
    return u[0] - v[0], u[1] - v[1], u[2] - v[2]


@routine
def times(u: Vector, factor: float) -> Vector:
    return u[0] * factor, u[1] * factor, u[2] * factor


@routine
def dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@routine
def cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
