"""Where the survey kernel puts what it counts and measures."""

from enum import IntEnum


class Tally(IntEnum):
    DEGENERATE_FACES = 0
    DUPLICATE_FACES = 1
    REFERENCED_VERTICES = 2
    SURFACE_FACES = 3  # Those that name three different vertices.
    SURFACE_VERTICES = 4
    COMPONENTS = 5
    EDGES = 6
    BOUNDARY_EDGES = 7  # With one face.
    FLIPPED_EDGES = 8  # With two faces that run along it the same way.
    CROWDED_EDGES = 9  # With more than two faces.
    PINCHED_VERTICES = 10  # With more than one fan of faces.
    BOUNDARY_BRANCHES = 11  # Vertices at which the boundary forks or ends.
    BOUNDARY_LOOPS = 12
    ONE_SIDED = 13


class Measure(IntEnum):
    AREA = 0
    VOLUME = 1
    VERTEX_BOUNDS = 2  # Three minima, then three maxima.
    POINT_BOUNDS = 8
    END = 14
