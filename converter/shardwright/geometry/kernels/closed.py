"""The fast path of topology: prove that a mesh is a closed, oriented manifold, and count its parts.

The face (v, a, b) gives the vertex v an arrow from a to b. The mesh is such a manifold exactly when
the arrows of each vertex form one ring. Its edges then number 3/2 of its faces.
"""

import numpy as np

from shardwright.geometry.kernels.compiler import Indices, routine
from shardwright.geometry.kernels.sets import join

NOT_CLOSED = -1


@routine
def closed_components(faces: Indices, vertex_count: int, work: Indices) -> tuple[int, int]:
    """The components, or NOT_CLOSED, and the vertices in use. No face may name a vertex twice."""
    size = vertex_count + 1
    ends, ring, basins, arrows = (
        work[:size],
        work[size : 2 * size],
        work[2 * size : 3 * size],
        work[3 * size :],
    )
    _sort_arrows(faces, ends, arrows)
    used, basin_count = _walk_rings(ends, arrows, ring, basins)
    if used == NOT_CLOSED:
        return NOT_CLOSED, 0
    return basin_count - _join_basins(faces, basins, ring), used


@routine
def _sort_arrows(faces: Indices, ends: Indices, arrows: Indices) -> None:
    """A counting sort by vertex. Afterwards the arrows of v stop at ends[v], two numbers to an arrow."""
    for vertex in range(len(ends)):
        ends[vertex] = 0
    for face in range(len(faces) // 3):
        ends[faces[3 * face]] += 2
        ends[faces[3 * face + 1]] += 2
        ends[faces[3 * face + 2]] += 2
    total = 0
    for vertex in range(len(ends)):
        ends[vertex], total = total, total + ends[vertex]
    for face in range(len(faces) // 3):
        a, b, c = faces[3 * face], faces[3 * face + 1], faces[3 * face + 2]
        at_a, at_b, at_c = ends[a], ends[b], ends[c]
        ends[a], ends[b], ends[c] = at_a + 2, at_b + 2, at_c + 2
        arrows[at_a], arrows[at_a + 1] = b, c
        arrows[at_b], arrows[at_b + 1] = c, a
        arrows[at_c], arrows[at_c + 1] = a, b


@routine
def _walk_rings(ends: Indices, arrows: Indices, ring: Indices, basins: Indices) -> tuple[int, int]:
    """Follow each vertex's arrows, and put the vertex in the basin of its lowest neighbour.

    A step uses up its arrow, and a missing arrow leads to `nowhere`, which leads to itself. So a walk of
    as many steps as there are arrows ends at its start only if they form one ring.
    """
    nowhere = np.uint32(len(ring) - 1)
    for vertex in range(len(ring)):
        ring[vertex] = nowhere
    used = basin_count = 0
    last = np.uint32(0)
    for vertex in range(len(ends) - 1):
        first, last = last, np.uint32(ends[vertex] >> 1)
        if first == last:
            continue
        lowest = np.uint32(vertex)
        for arrow in range(first, last):
            tail = arrows[np.uint32(2 * arrow)]
            ring[tail] = arrows[np.uint32(2 * arrow) + 1]
            lowest = min(lowest, tail)
        here = start = arrows[2 * first]
        for _ in range(first, last):
            following = ring[here]
            ring[here] = nowhere
            here = following
        if here != start or last - first < 3:  # A ring of two is a face and its duplicate.
            return NOT_CLOSED, 0
        basins[vertex] = basin_count
        basins[vertex] = basins[lowest]
        basin_count += lowest == vertex
        used += 1
    return used, basin_count


@routine
def _join_basins(faces: Indices, basins: Indices, parents: Indices) -> int:
    """Unite the basins that share a face, and count the unions. Most faces lie within one basin."""
    for basin in range(len(parents)):
        parents[basin] = basin
    unions = 0
    for face in range(len(faces) // 3):
        a, b, c = basins[faces[3 * face]], basins[faces[3 * face + 1]], basins[faces[3 * face + 2]]
        if (a ^ b) | (a ^ c):
            unions += join(parents, a, b) + join(parents, a, c)
    return unions
