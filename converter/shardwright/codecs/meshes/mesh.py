"""What every reader returns, and the steps and findings that they share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.checks import INDEX_OUT_OF_RANGE, as_coordinates
from shardwright.geometry.polygons import triangulate
from shardwright.geometry.weld import weld
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.wording import counted

DAMAGED_MESH = FindingKind(
    "damaged-mesh",
    Severity.ERROR,
    "A mesh or cloud file is cut short, contradicts itself, or is not what its extension says.",
    "Copy or export the file again.",
    skippable=True,
)
UNSUPPORTED_MESH = FindingKind(
    "unsupported-mesh",
    Severity.ERROR,
    "A mesh or cloud file uses a feature that is not read, such as Draco compression.",
    "Export it again as plain polygons in OBJ, OFF, PLY, STL or GLB.",
    skippable=True,
)
NO_GEOMETRY = FindingKind(
    "no-geometry",
    Severity.ERROR,
    "A mesh or cloud file holds no vertex.",
    "Export the file again, or move it out of the source.",
    skippable=True,
)


class Mesh(NamedTuple):
    vertices: NDArray[np.float32]
    faces: NDArray[np.int32]
    """Triangles. A cloud has none."""
    normals: NDArray[Any] | None = None
    """Only of a cloud, where its file has them. They are as stored, and not checked."""


def cloud(positions: NDArray[Any], normals: NDArray[Any] | None = None) -> Mesh:
    return Mesh(_vertices(positions), np.empty((0, 3), np.int32), normals)


def polygon_mesh(positions: NDArray[Any], corners: NDArray[Any], sizes: NDArray[np.int64]) -> Mesh:
    """Polygon i is the next `sizes[i]` items of `corners`, which count from 0."""
    vertices = _vertices(positions)
    if not len(sizes):
        return cloud(vertices)
    if sizes.min() < 3:
        raise DAMAGED_MESH.error(f"face {sizes.argmin() + 1:,} has {counted(sizes.min(), 'corner')}")
    indices = np.require(corners, np.int32, ["C", "A"])
    if not (corners.min() >= 0 and corners.max() < len(vertices) and np.array_equal(indices, corners)):
        first = ((corners < 0) | (corners >= len(vertices)) | (indices != corners)).argmax()
        raise INDEX_OUT_OF_RANGE.error(
            f"face {np.searchsorted(np.cumsum(sizes), first, side='right') + 1:,} names the vertex "
            f"{corners[first]:.15g}, but the file has {counted(len(vertices), 'vertex', 'vertices')}"
        )
    return Mesh(vertices, triangulate(vertices, indices, sizes))


def welded_mesh(positions: NDArray[Any], faces: NDArray[np.int32]) -> Mesh:
    return Mesh(*weld(_vertices(positions), faces))


def strip_triangles(strip: NDArray[Any], breaks: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """The triangles of a strip, which starts afresh after each break, all wound like the first."""
    steps = np.arange(len(strip))
    if breaks is not None:
        steps = steps - np.maximum.accumulate(np.where(breaks, steps, -1)) - 1
    a, b, c, steps = strip[:-2], strip[1:-1], strip[2:], steps[2:]
    odd = steps % 2 == 1
    triangles = np.stack([np.where(odd, b, a), np.where(odd, a, b), c], axis=1)
    # A repeated index stitches two strips together, and draws nothing.
    drawn: NDArray[Any] = triangles[(steps >= 2) & (a != b) & (b != c) & (c != a)]
    return drawn


def unit_vectors_or_none(columns: NDArray[Any]) -> NDArray[Any] | None:
    """Unnamed columns after x, y and z may be normals or colours. Only normals have the length 1."""
    if columns.shape[1] == 3 and (np.abs(np.linalg.norm(columns, axis=1) - 1) < 0.01).all():
        return columns
    return None


def runs(starts: NDArray[np.int64], sizes: NDArray[np.int64], step: int = 1) -> NDArray[np.int64]:
    """`range(start, start + size * step, step)` for each start and size, joined."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes) * step, sizes) + np.arange(
        0, sizes.sum() * step, step
    )


def quoted(line: bytes) -> str:
    text = line[:200].decode(errors="replace").strip()
    return repr(text if len(text) <= 60 else text[:60] + "...")


def _vertices(positions: NDArray[Any]) -> NDArray[np.float32]:
    if not len(positions):
        raise NO_GEOMETRY.error("the file holds no vertex")
    return as_coordinates(positions, "vertices")
