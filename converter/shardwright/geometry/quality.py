"""What is wrong with a mesh: where, and summed up as numbers. docs/quality.md defines each value."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from shardwright.geometry import native
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.connectivity import Connectivity, Rows
from shardwright.geometry.orientation import orientation_of
from shardwright.geometry.signature import Shape, moments_of

_SLIVER = 0.01
_BULK, _FAR = 0.9, 5.0
"""A stray vertex is five times as far from the middle as nine in ten vertices are."""
_FACES_A_LEAF = 4
_ROUNDING = 4 * float(np.finfo(np.float32).eps)
# In a fan of long faces all boxes overlap. These limits keep the time linear.
_STEPS_A_FACE, _FREE_STEPS = 2000, 100_000_000


class MeshDefects(NamedTuple):
    """Edges are (n, 2) rows of the vertices. Faces and vertices are given by their rows."""

    boundary_edges: NDArray[np.int32]
    """Those with one face."""
    non_manifold_edges: NDArray[np.int32]
    """Those with three or more."""
    flipped_faces: Rows
    """Those that face inwards, or against their neighbours."""
    self_intersecting_faces: Rows
    """Those that pass through another. Where very many long faces meet, only some of them."""
    stray_vertices: Rows
    """Those that lie far from the rest, alone or at the tip of a spike."""
    components: Rows
    """A number for each face. The largest component by area is 0."""


def mesh_defects(vertices: ArrayLike, faces: ArrayLike) -> MeshDefects:
    """Where a triangle mesh is open, non-manifold, flipped or crosses itself. Bad arrays raise."""
    vertices = as_coordinates(np.asarray(vertices), "vertices")
    mesh = Connectivity(vertices, as_faces(np.asarray(faces), len(vertices)))
    stray = _stray_vertices(mesh)
    if not len(mesh.faces):
        return MeshDefects(mesh.edges(1, 1), mesh.edges(1, 1), stray[:0], stray[:0], stray, stray[:0])
    flipped, crossing = np.flatnonzero(orientation_of(mesh).flipped), _self_intersecting(mesh)[0]
    return MeshDefects(mesh.edges(1, 1), mesh.edges(3, np.inf), flipped, crossing, stray, mesh.components)


def measure_quality(shape: Shape) -> dict[str, Any]:
    """The values that are defined for this mesh or cloud."""
    mesh = Connectivity(*shape)
    values: dict[str, Any] = {"stray_vertices": len(_stray_vertices(mesh))}
    if len(shape.vertices) and (moments := moments_of(shape)):
        thinnest, _, widest = np.sqrt(np.linalg.eigvalsh(moments.covariance).clip(0))
        values["flatness"] = float(1 - thinnest / widest)
    if not len(shape.faces):
        return values
    orientation, (crossing, is_complete) = orientation_of(mesh), _self_intersecting(mesh)
    longest = np.square(mesh.corners - np.roll(mesh.corners, 1, axis=0)).sum(axis=2).max(axis=0)
    area = mesh.areas.sum()
    return values | {
        "inside_out": orientation.inside_out,
        "flipped_faces": int(orientation.flipped.sum()),
        "self_intersecting_faces": len(crossing) if is_complete else None,
        "sliver_faces": int(((mesh.areas > 0) & (2 * mesh.areas < _SLIVER * longest)).sum()),
        "largest_component_share": float(mesh.areas[mesh.components == 0].sum() / area) if area else None,
    }


def _stray_vertices(mesh: Connectivity) -> Rows:
    if not len(mesh.vertices):
        return np.arange(0)
    distances = np.linalg.norm(mesh.vertices - np.median(mesh.vertices.astype(np.float64), axis=0), axis=1)
    bulk = np.quantile(distances, _BULK, method="lower")
    if not (is_far := distances > (_FAR * bulk or np.inf)).any():
        return np.arange(0)
    # The corners of a wide floor under a detailed object are far off too, but their faces are broad.
    areas = np.bincount(mesh.starts, mesh.areas.repeat(3), len(distances))
    return np.flatnonzero(is_far & (areas < 0.1 * distances**2))


def _self_intersecting(mesh: Connectivity) -> tuple[Rows, bool]:
    """The faces, and whether the search came to its end."""
    rows = np.flatnonzero(mesh.areas)
    if not len(rows):
        return rows, True
    rows = rows[KDTree(mesh.corners.mean(axis=0)[rows], _FACES_A_LEAF, compact_nodes=False).indices]
    leaves = 1 << (len(rows) // _FACES_A_LEAF).bit_length()
    boxes, hit = np.empty((2 * leaves + len(rows), 6), np.float32), np.zeros(len(rows), np.uint8)
    slack = np.array([_ROUNDING * abs(mesh.corners).max()])
    limit = np.array([_FREE_STEPS + _STEPS_A_FACE * len(rows)], np.int64)
    faces = mesh.faces[rows].view(np.uint32)
    gave_up = native.run("self_crossings", mesh.vertices, faces, boxes, slack, limit, hit)
    return np.sort(rows[hit > 0]), not gave_up
