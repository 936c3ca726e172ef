"""Point clouds drawn from the surface of a mesh."""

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


def sample_surface(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], count: int, rng: SampleRng, *, normals: bool
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    """Points spread evenly by area, and if asked for, the unit normal of the triangle under each."""
    vertices, faces = as_coordinates(vertices, "vertices"), as_faces(faces, len(vertices))
    points = np.empty((count, 3), np.float32)
    directions = np.empty((count if normals else 0, 3), np.float32)
    draws, totals = rng.fractions(3 * count), np.empty(len(faces))
    if not len(faces) or native.run(
        "scatter", vertices, faces.view(np.uint32), draws, totals, points, directions
    ):
        raise NO_SURFACE.error(f"the mesh has {counted(len(faces), 'face')}, and an area of 0")
    return points, directions if normals else None
