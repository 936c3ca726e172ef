"""The topology of any triangles at all. The time is nearly linear, however many faces share a vertex.

A corner is a position in the flat array of faces. Faces that name a vertex twice are left out.
"""

from typing import Any

import numpy as np

from shardwright.geometry.kernels.compiler import Counts, Indices, routine
from shardwright.geometry.kernels.sets import join, root, separate
from shardwright.geometry.tally import Tally

_NONE = np.uint32(0xFFFFFFFF)


@routine
def tally_topology(faces: Indices, vertex_count: int, work: Indices, tally: Counts) -> None:
    n, corner_count = vertex_count, len(faces)
    heads, uses, seen, parents = work[:n], work[n : 2 * n], work[2 * n : 3 * n], work[3 * n : 4 * n]
    rims, chain = work[4 * n : 5 * n], work[5 * n : 5 * n + corner_count]
    sides = work[5 * n + corner_count : 5 * n + corner_count + corner_count // 3 * 2]
    tally[Tally.REFERENCED_VERTICES.value] = _count_referenced(faces, seen)
    tally[Tally.DUPLICATE_FACES.value] = _count_duplicates(faces, heads, uses, seen, chain)
    _chain_corners(faces, heads, chain, parents, tally)
    _fill(uses, np.uint32(0))
    separate(rims)
    for vertex in range(n):
        if heads[vertex] != _NONE:
            tally[Tally.SURFACE_VERTICES.value] += 1
            tally[Tally.COMPONENTS.value] += 1
            _tally_fans(faces, heads[vertex], chain, uses, seen, parents, tally)
            _tally_edges(faces, heads[vertex], chain, uses, rims, tally)
    if tally[Tally.FLIPPED_EDGES.value] and not tally[Tally.CROWDED_EDGES.value]:
        tally[Tally.ONE_SIDED.value] = _is_one_sided(faces, heads, chain, seen, sides)


@routine
def _fill(array: Indices, value: Any) -> None:
    for item in range(len(array)):
        array[item] = value


@routine
def _neighbours(faces: Indices, corner: Any) -> tuple[Any, Any]:
    """The vertices after and before a corner, round its face."""
    place = corner % np.uint32(3)
    after = np.uint32(corner - 2 if place == 2 else corner + 1)
    before = np.uint32(corner + 2 if place == 0 else corner - 1)
    return faces[after], faces[before]


@routine
def _sorted_face(faces: Indices, face: Any) -> tuple[Any, Any, Any]:
    a, b, c = faces[3 * face], faces[3 * face + 1], faces[3 * face + 2]
    return min(a, b, c), max(min(a, b), min(max(a, b), c)), max(a, b, c)


@routine
def _count_referenced(faces: Indices, seen: Indices) -> int:
    _fill(seen, np.uint32(0))
    for corner in range(len(faces)):
        seen[faces[corner]] = 1
    count = 0
    for vertex in range(len(seen)):
        count += seen[vertex]
    return count


@routine
def _count_duplicates(
    faces: Indices, by_low: Indices, by_middle: Indices, seen: Indices, work: Indices
) -> int:
    """Chain the faces by lowest vertex and those by middle vertex, then look for a highest one twice."""
    face_count = len(faces) // 3
    same_low, same_middle = work[:face_count], work[face_count:]
    _fill(by_low, _NONE)
    _fill(by_middle, _NONE)
    _fill(seen, _NONE)
    for number in range(face_count):
        low = _sorted_face(faces, np.uint32(number))[0]
        same_low[number], by_low[low] = by_low[low], number
    duplicates = 0
    for vertex in range(len(by_low)):
        face = by_low[vertex]
        while face != _NONE:
            middle = _sorted_face(faces, face)[1]
            same_middle[face], by_middle[middle] = by_middle[middle], face
            face = same_low[face]
        face = by_low[vertex]
        while face != _NONE:
            middle = _sorted_face(faces, face)[1]
            other, by_middle[middle] = by_middle[middle], _NONE
            while other != _NONE:
                high = _sorted_face(faces, other)[2]
                duplicates += seen[high] == face
                seen[high], other = face, same_middle[other]
            face = same_low[face]
    return duplicates


@routine
def _chain_corners(faces: Indices, heads: Indices, chain: Indices, parents: Indices, tally: Counts) -> None:
    """Link the corners of each vertex into a list, and take one off the components for each union."""
    _fill(heads, _NONE)
    separate(parents)
    for face in range(len(faces) // 3):
        a, b, c = faces[3 * face], faces[3 * face + 1], faces[3 * face + 2]
        if a != b and b != c and c != a:
            tally[Tally.SURFACE_FACES.value] += 1
            tally[Tally.COMPONENTS.value] -= join(parents, a, b) + join(parents, a, c)
            for corner in range(3 * face, 3 * face + 3):
                chain[corner], heads[faces[corner]] = heads[faces[corner]], corner


# How the faces at a vertex use the edge to a neighbour: a count that stops at three, plus a flag.
_COUNT, _FLIPPED = 3, 4


@routine
def _tally_fans(
    faces: Indices, corner: Any, chain: Indices, uses: Indices, ways: Indices, parents: Indices, tally: Counts
) -> None:
    """Note in `uses` how one vertex's edges are used, and see whether its faces form one fan."""
    fans = 0
    while corner != _NONE:
        ends = _neighbours(faces, corner)
        for way in range(2):
            end = ends[way]
            if uses[end] == 0:
                uses[end], ways[end], parents[end] = 1, way, end
                fans += 1
            elif uses[end] == 1:
                uses[end] = 2 + (_FLIPPED if ways[end] == way else 0)
            else:
                uses[end] = 3
        fans -= join(parents, ends[0], ends[1])
        corner = chain[corner]
    tally[Tally.PINCHED_VERTICES.value] += fans > 1


@routine
def _tally_edges(
    faces: Indices, corner: Any, chain: Indices, uses: Indices, rims: Indices, tally: Counts
) -> None:
    """Count one vertex's edges to higher vertices by kind, and clear `uses` for the next vertex."""
    vertex, open_edges = faces[corner], 0
    while corner != _NONE:
        for end in _neighbours(faces, corner):
            use, uses[end] = uses[end], 0
            open_edges += use == 1
            if use and end > vertex:
                tally[Tally.EDGES.value] += 1
                tally[Tally.CROWDED_EDGES.value] += use & _COUNT == 3
                tally[Tally.FLIPPED_EDGES.value] += use >= _FLIPPED
                if use == 1:
                    tally[Tally.BOUNDARY_EDGES.value] += 1
                    tally[Tally.BOUNDARY_LOOPS.value] += not join(rims, vertex, end)
        corner = chain[corner]
    tally[Tally.BOUNDARY_BRANCHES.value] += open_edges != 0 and open_edges != 2


@routine
def _is_one_sided(faces: Indices, heads: Indices, chain: Indices, waiting: Indices, sides: Indices) -> bool:
    """Whether some face's front is connected to its back. No edge may have more than two faces."""
    separate(sides)
    _fill(waiting, _NONE)
    for vertex in range(len(heads)):
        corner = heads[vertex]
        while corner != _NONE:
            ends = _neighbours(faces, corner)
            for way in range(2):
                # The side of this face from which the edge is seen to leave the vertex.
                side, other = np.uint32(corner // 3 * 2 + way), waiting[ends[way]]
                if other != _NONE:
                    join(sides, side, np.uint32(other ^ 1))
                    join(sides, np.uint32(side ^ 1), other)
                waiting[ends[way]] = side
            corner = chain[corner]
        corner = heads[vertex]
        while corner != _NONE:
            for end in _neighbours(faces, corner):
                waiting[end] = _NONE
            corner = chain[corner]
    for front in range(0, len(sides), 2):
        if root(sides, np.uint32(front)) == root(sides, np.uint32(front + 1)):
            return True
    return False
