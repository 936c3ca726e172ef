"""The sharp edges of a mesh, and points on them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Connectivity
from shardwright.geometry.repair import duplicate_faces
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.weld import weld


class SharpEdges(NamedTuple):
    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    normals: NDArray[np.float64]
    """Halfway between those of the two faces."""

    def draw(self, count: int, rng: SampleRng) -> NDArray[np.float32]:
        """(count, 6): positions spread evenly by length, and normals. There must be an edge."""
        totals = _lengths(self.ends - self.starts).cumsum()
        rows = totals[:-1].searchsorted(rng.fractions(count) * totals[-1], "right")
        places = self.starts[rows] + (self.ends - self.starts)[rows] * rng.fractions(count)[:, None]
        return np.hstack([places, self.normals[rows]], dtype=np.float32)


def sharp_edges(vertices: NDArray[np.float32], faces: NDArray[np.int32], angle: float) -> SharpEdges:
    """The edges at which the surface bends by more than `angle` degrees.

    Seams, copies of faces and mixed winding make no difference. A rim, which has one face, is not sharp.
    """
    mesh = Connectivity(*weld(vertices, faces))
    if not (kept := (mesh.areas > 0) & ~duplicate_faces(mesh)).all():
        mesh = Connectivity(mesh.vertices, mesh.faces[kept])
    one, other = mesh.neighbours()
    units = mesh.normals / mesh.areas[:, None]
    first = units[one // 3]
    second = units[other // 3] * np.where(mesh.starts[one] == mesh.starts[other], -1, 1)[:, None]
    bent = (first * second).sum(axis=1) < np.float32(math.cos(math.radians(angle)))
    # Faces that lie folded onto each other are the two sides of a sheet, at its rim or across it.
    bent = np.flatnonzero(bent & (_lengths(first + second) > 1e-3))
    ends = np.sort(np.column_stack([mesh.starts[one[bent]], mesh.ends[one[bent]]]), axis=1).astype(np.int64)
    once = np.unique(ends[:, 0] << 32 | ends[:, 1], return_index=True)[1]
    normals = first[bent[once]] + second[bent[once]]
    starts, ends = mesh.vertices.astype(np.float64)[ends[once].T]
    return SharpEdges(starts, ends, normals / _lengths(normals)[:, None])


def _lengths(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=1)))
