"""Marching cubes, as far as the faces: their vertices are named by the edges of the grid that they lie on."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, Indices, routine


@routine
def main(
    cubes: Indices, cases: Bytes, table: Bytes, shape: Counts, numbers: Indices, faces: Indices, edges: Counts
) -> int:
    """Fill `faces`, and `edges` with 3 * cell + axis for each vertex. Returns the number of vertices.

    `cubes` are the first cells of the cubes that the surface passes through, in order. `table` has 16 values
    for each of the `cases`: the number of corners, then the edge of each, as 3 * corner of the cube + axis.
    `numbers` remembers the vertices on the edges of two layers.
    """
    layer, corner_count, vertex_count = shape[1] * shape[2], 0, 0
    for row in range(len(cubes)):
        case = table[16 * np.int64(cases[row]) :]
        place = np.int64(cubes[row]) % (2 * layer)
        for item in range(1, case[0] + 1):
            corner, axis = case[item] // 3, case[item] % 3
            offset = (corner >> 2) * layer + (corner >> 1 & 1) * shape[2] + (corner & 1)
            edge = 3 * (cubes[row] + offset) + axis
            slot = 3 * (place + offset - (2 * layer if place + offset >= 2 * layer else 0)) + axis
            if numbers[slot] >= vertex_count or edges[numbers[slot]] != edge:
                numbers[slot], edges[vertex_count] = vertex_count, edge
                vertex_count += 1
            faces[corner_count] = numbers[slot]
            corner_count += 1
    return vertex_count
