"""Everything that `describe` reports, in one call, so that the GIL is given up and won back once."""

import math

import numpy as np

from shardwright.geometry.kernels.closed import NOT_CLOSED, closed_components
from shardwright.geometry.kernels.compiler import Counts, Doubles, Floats, Indices, local_array, routine
from shardwright.geometry.kernels.topology import tally_topology
from shardwright.geometry.tally import Measure, Tally

# Sums and extremes are kept in this many lanes, and combined at the end. The loops then become vector
# instructions with no reordering of arithmetic, so that every CPU gets the same bits.
_LANES = 192


@routine
def main(
    vertices: Floats, faces: Indices, points: Floats, work: Indices, tally: Counts, measures: Doubles
) -> int:
    """Fill `tally`, which starts as zeros, and `measures`. Returns 1 if an index is out of range."""
    vertex_count, face_count = len(vertices) // 3, len(faces) // 3
    _bounds(vertices, measures[Measure.VERTEX_BOUNDS.value :])
    _bounds(points, measures[Measure.POINT_BOUNDS.value :])
    if face_count == 0:
        return 0
    if _highest(faces) >= vertex_count:
        return 1
    degenerate = _measure(vertices, faces, measures)
    tally[Tally.DEGENERATE_FACES.value] = degenerate
    components, used = NOT_CLOSED, 0
    if not _any_collapsed(faces):
        components, used = closed_components(faces, vertex_count, work)
    if components == NOT_CLOSED:
        tally_topology(faces, vertex_count, work, tally)
    else:
        tally[Tally.REFERENCED_VERTICES.value] = tally[Tally.SURFACE_VERTICES.value] = used
        tally[Tally.SURFACE_FACES.value], tally[Tally.EDGES.value] = face_count, 3 * face_count // 2
        tally[Tally.COMPONENTS.value] = components
    return 0


@routine
def _highest(faces: Indices) -> int:
    highest = np.uint32(0)
    for corner in range(len(faces)):
        highest = max(highest, faces[corner])
    return int(highest)


@routine
def _any_collapsed(faces: Indices) -> bool:
    found = False
    for face in range(len(faces) // 3):
        a, b, c = faces[3 * face], faces[3 * face + 1], faces[3 * face + 2]
        found |= (a == b) | (b == c) | (c == a)
    return found


@routine
def _bounds(coordinates: Floats, bounds: Doubles) -> None:
    low, high = local_array(_LANES, np.float32), local_array(_LANES, np.float32)
    for lane in range(_LANES):
        low[lane], high[lane] = np.inf, -np.inf
    for start in range(0, len(coordinates), _LANES):
        block = coordinates[start : start + _LANES]
        for lane in range(len(block)):
            value = block[lane]
            low[lane] = value if value < low[lane] else low[lane]
            high[lane] = value if value > high[lane] else high[lane]
    for axis in range(3):
        bounds[axis], bounds[axis + 3] = np.inf, -np.inf
        for lane in range(axis, _LANES, 3):
            bounds[axis] = min(bounds[axis], low[lane])
            bounds[axis + 3] = max(bounds[axis + 3], high[lane])


@routine
def _measure(vertices: Floats, faces: Indices, measures: Doubles) -> int:
    """Sum area and signed volume, and count the faces that have no area."""
    areas, volumes = local_array(_LANES, np.float64), local_array(_LANES, np.float64)
    for lane in range(_LANES):
        areas[lane] = volumes[lane] = 0.0
    # Volume is taken about a vertex: about a distant origin, its terms would cancel to noise.
    origin = np.float64(vertices[3 * faces[0]])
    flat = 0
    for start in range(0, len(faces), 3 * _LANES):
        block = faces[start : start + 3 * _LANES]
        for lane in range(len(block) // 3):
            a, b, c = 3 * block[3 * lane], 3 * block[3 * lane + 1], 3 * block[3 * lane + 2]
            ax, ay, az = np.float64(vertices[a]), np.float64(vertices[a + 1]), np.float64(vertices[a + 2])
            ux, uy, uz = vertices[b] - ax, vertices[b + 1] - ay, vertices[b + 2] - az
            vx, vy, vz = vertices[c] - ax, vertices[c + 1] - ay, vertices[c + 2] - az
            nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            squared = nx * nx + ny * ny + nz * nz
            areas[lane] += math.sqrt(squared)
            volumes[lane] += nx * (3 * (ax - origin) + ux + vx)
            flat += squared == 0
    area = volume = 0.0
    for lane in range(_LANES):
        area += areas[lane]
        volume += volumes[lane]
    measures[Measure.AREA.value], measures[Measure.VOLUME.value] = area / 2, volume / 6
    return flat
