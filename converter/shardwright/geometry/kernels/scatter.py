"""Points on triangles, each triangle getting its share by area."""

import math

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, local_array, routine
from shardwright.geometry.kernels.triangles import cross

_BATCH = 64


@routine
def main(
    vertices: Floats,
    faces: Indices,
    draws: Doubles,
    totals: Doubles,
    points: Floats,
    normals: Floats,
    under: Indices,
) -> int:
    """Turn three draws from [0, 1) into each point, and fill `normals` unless empty. 1 means no area.

    `under` gets each point's face, and its draws are replaced by the weights of that face's corners.
    """
    _accumulate_areas(vertices, faces, totals)
    if not 0 < totals[len(totals) - 1] < math.inf:
        return 1
    chosen = local_array(_BATCH, np.uint32)
    for first in range(0, len(points) // 3, _BATCH):
        count = min(_BATCH, len(points) // 3 - first)
        _choose(totals, draws[3 * first :], chosen[:count])
        for lane in range(count):
            at, corner = 3 * (first + lane), 3 * chosen[lane]
            a, b, c = faces[corner], faces[corner + 1], faces[corner + 2]
            low, high = min(draws[at + 1], draws[at + 2]), max(draws[at + 1], draws[at + 2])
            under[first + lane] = chosen[lane]
            draws[at], draws[at + 1], draws[at + 2] = 1 - high, low, high - low
            for axis in range(3):
                start = np.float64(vertices[3 * a + axis])
                to_b, to_c = vertices[3 * b + axis] - start, vertices[3 * c + axis] - start
                points[at + axis] = start + low * to_b + (high - low) * to_c
            if len(normals):
                x, y, z = cross(vertices, a, b, c)
                length = math.sqrt(x * x + y * y + z * z)
                normals[at], normals[at + 1], normals[at + 2] = x / length, y / length, z / length
    return 0


@routine
def _accumulate_areas(vertices: Floats, faces: Indices, totals: Doubles) -> None:
    """The areas are found a batch at a time, apart from the running sum, so that they vectorise."""
    areas, total = local_array(_BATCH, np.float64), 0.0
    for first in range(0, len(totals), _BATCH):
        batch, sums = faces[3 * first :], totals[first : first + _BATCH]
        for lane in range(len(sums)):
            x, y, z = cross(vertices, batch[3 * lane], batch[3 * lane + 1], batch[3 * lane + 2])
            areas[lane] = math.sqrt(x * x + y * y + z * z)
        for lane in range(len(sums)):
            sums[lane] = total = total + areas[lane]


@routine
def _choose(totals: Doubles, draws: Doubles, chosen: Indices) -> None:
    """For each draw, the first face whose total is above it, which is never a face without area.

    The binary searches advance side by side, so that none waits for another's memory.
    """
    whole, span = totals[len(totals) - 1], len(totals)
    for lane in range(len(chosen)):
        chosen[lane] = 0
    while span > 1:
        half = span // 2
        for lane in range(len(chosen)):
            chosen[lane] += half * (totals[np.uint32(chosen[lane] + half - 1)] <= draws[3 * lane] * whole)
        span -= half
