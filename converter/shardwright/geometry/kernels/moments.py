"""The moments of a surface or a cloud about its centre, up to the fourth order."""

import math

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, local_array, routine
from shardwright.geometry.kernels.triangles import cross

# Six points of a triangle that integrate polynomials of degree four exactly (Dunavant, 1985).
# Each is a weight, and how far the point lies from the centre towards a corner.
_NEAR_EDGE = 0.223381589678011, 1 - 3 * 0.445948490915965
_NEAR_CORNER = 0.109951743655322, 1 - 3 * 0.091576213509771
_SMALL = 0.01
"""A face whose squared edges add up to less than this share of the squared radius counts as one point."""
_LANES = 64
_MOMENTS = 35
_ALL_LANES, _ALL_SUMS = 4 * _LANES, _MOMENTS * _LANES


@routine
def main(vertices: Floats, faces: Indices, centre: Doubles, means: Doubles) -> int:
    """Fill `means` with the mean of xⁱyʲzᵏ for i + j + k ≤ 4, in the order of (i, j, k).

    Without faces the vertices are a cloud. Returns 1 if there is no area.
    """
    count = len(faces) // 3 if len(faces) else len(vertices) // 3
    total = x = y = z = squares = 0.0
    for item in range(count):
        weight, px, py, pz = _middle(vertices, faces, item)
        total, x, y, z = total + weight, x + weight * px, y + weight * py, z + weight * pz
        squares += weight * (px * px + py * py + pz * pz)
    if not total > 0:
        return 1
    x, y, z = x / total, y / total, z / total
    centre[0], centre[1], centre[2] = x, y, z
    small = _SMALL * (squares / total - x * x - y * y - z * z)
    sums, nodes, lane = local_array(_ALL_SUMS, np.float64), local_array(_ALL_LANES, np.float64), 0
    for item in range(_ALL_SUMS):
        sums[item] = 0.0
    for item in range(count):
        weight, px, py, pz = _middle(vertices, faces, item)
        is_large = len(faces) > 0 and _squared_edges(vertices, faces, item) > small
        for node in range(6 if is_large else 1):
            share, qx, qy, qz = 1.0, px, py, pz
            if is_large:
                at = 3 * faces[3 * item + node % 3]
                share, pull = _NEAR_EDGE if node < 3 else _NEAR_CORNER
                qx += pull * (vertices[at] - px)
                qy += pull * (vertices[at + 1] - py)
                qz += pull * (vertices[at + 2] - pz)
            nodes[lane], nodes[_LANES + lane] = weight * share, qx - x
            nodes[2 * _LANES + lane], nodes[3 * _LANES + lane] = qy - y, qz - z
            lane += 1
        if lane > _LANES - 6 or item == count - 1:
            _add_powers(nodes, lane, sums)
            lane = 0
    for moment in range(_MOMENTS):
        whole = 0.0
        for lane in range(_LANES):
            whole += sums[moment * _LANES + lane]
        means[moment] = whole / total
    return 0


@routine
def _add_powers(nodes: Doubles, used: int, sums: Doubles) -> None:
    """Each lane has sums of its own, so that the loop vectorises."""
    for lane in range(_LANES):
        if lane >= used:
            nodes[lane] = nodes[_LANES + lane] = nodes[2 * _LANES + lane] = nodes[3 * _LANES + lane] = 0.0
    for lane in range(_LANES):
        x, y, z = nodes[_LANES + lane], nodes[2 * _LANES + lane], nodes[3 * _LANES + lane]
        at, term = lane, nodes[lane]
        at = _add_degrees(sums, at, term, y, z, 4)
        at = _add_degrees(sums, at, term * x, y, z, 3)
        at = _add_degrees(sums, at, term * x * x, y, z, 2)
        at = _add_degrees(sums, at, term * x * x * x, y, z, 1)
        _add_degrees(sums, at, term * x * x * x * x, y, z, 0)


@routine
def _add_degrees(sums: Doubles, at: int, term: float, y: float, z: float, most: int) -> int:
    for j in range(most + 1):
        product = term
        for _ in range(most + 1 - j):
            sums[np.uint32(at)] += product
            product, at = product * z, at + _LANES
        term *= y
    return at


@routine
def _middle(vertices: Floats, faces: Indices, item: int) -> tuple[float, float, float, float]:
    """The weight and the centre of a face, or of a point where there are no faces."""
    if not len(faces):
        at = 3 * item
        return 1.0, np.float64(vertices[at]), np.float64(vertices[at + 1]), np.float64(vertices[at + 2])
    a, b, c = faces[3 * item], faces[3 * item + 1], faces[3 * item + 2]
    x, y, z = cross(vertices, a, b, c)
    return (
        math.sqrt(x * x + y * y + z * z),
        (np.float64(vertices[3 * a]) + vertices[3 * b] + vertices[3 * c]) * (1 / 3),
        (np.float64(vertices[3 * a + 1]) + vertices[3 * b + 1] + vertices[3 * c + 1]) * (1 / 3),
        (np.float64(vertices[3 * a + 2]) + vertices[3 * b + 2] + vertices[3 * c + 2]) * (1 / 3),
    )


@routine
def _squared_edges(vertices: Floats, faces: Indices, face: int) -> float:
    a, b, c = 3 * faces[3 * face], 3 * faces[3 * face + 1], 3 * faces[3 * face + 2]
    total = 0.0
    for axis in range(3):
        u, v = (
            np.float64(vertices[b + axis]) - vertices[a + axis],
            np.float64(vertices[c + axis]) - vertices[a + axis],
        )
        total += u * u + v * v + (u - v) * (u - v)
    return total
