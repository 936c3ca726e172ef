"""Point clouds drawn from the surface of a mesh."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.wording import counted

NO_SURFACE = FindingKind(
    "no-surface",
    Severity.ERROR,
    "No face of a mesh has any area, so no points can be drawn from it.",
    "Export the mesh again, or put a cloud file of the same name beside it.",
    skippable=True,
)


class SurfacePoints(NamedTuple):
    points: NDArray[np.float32]
    normals: NDArray[np.float32] | None
    faces: NDArray[np.uint32]
    """The face under each point."""
    weights: NDArray[np.float64]
    """The shares that the three corners of that face have in the point."""


def draw_points(
    vertices: NDArray[np.float32],
    faces: NDArray[np.int32],
    count: int,
    rng: SampleRng,
    *,
    normals: bool = False,
    smooth: bool = False,
) -> SurfacePoints:
    """Points spread evenly by area. A normal is that of the triangle, unless it is to be `smooth`.

    Then each vertex gets the mean normal of its faces, weighted by their angles, and a point blends three.
    """
    vertices = as_coordinates(vertices, "vertices")
    corners = as_faces(faces, len(vertices)).view(np.uint32)
    points, under = np.empty((count, 3), np.float32), np.empty(count, np.uint32)
    directions = np.empty((count if normals else 0, 3), np.float32)
    weights, totals = rng.fractions(3 * count).reshape(-1, 3), np.empty(len(faces))
    if not len(faces) or native.run("scatter", vertices, corners, weights, totals, points, directions, under):
        raise NO_SURFACE.error(f"the mesh has {counted(len(faces), 'face')}, and an area of 0")
    if normals and smooth:
        native.run("smooth", vertices, corners, under, weights, np.zeros(vertices.shape), directions)
    return SurfacePoints(points, directions if normals else None, under, weights)


def sample_surface(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], count: int, rng: SampleRng, *, normals: bool
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    """Only the points and their flat normals."""
    return draw_points(vertices, faces, count, rng, normals=normals)[:2]
