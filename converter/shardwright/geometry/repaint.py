"""Carries a mesh's colours over to another mesh in the same place, such as its shell or a part of it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.paint import Material, Paint, from_srgb
from shardwright.geometry.tree import TriangleTree

_BLOCK = 1 << 16
_SAME_PLACE = 1e-5


def repainted(
    paint: Paint, old: TriangleTree, vertices: NDArray[np.float32], faces: NDArray[np.int32]
) -> Paint:
    """A new face that lies within one old face keeps its texture.

    Any other gets, at each corner, the colour of the nearest point on the old mesh.
    """
    nearest = old.nearest(vertices)
    seen = paint.colors(nearest.faces, _weights(old, vertices, nearest.faces))
    corner_colors = from_srgb(seen, linear=paint.linear)[faces]
    face_materials = np.full(len(faces), len(paint.materials), np.int32)
    uvs = None if paint.uvs is None else np.zeros((len(faces), 3, 2), np.float32)

    slack = _SAME_PLACE * (old.high - old.low).max()
    rows = np.flatnonzero((nearest.distances <= slack)[faces].all(axis=1))
    corners = vertices[faces[rows]]
    under = old.nearest(corners.mean(axis=1, dtype=np.float64)).faces
    weights = _weights(old, corners.reshape(-1, 3), under.repeat(3)).reshape(-1, 3, 3, 1)
    gaps = (weights * old.vertices[old.faces[under]][:, None]).sum(axis=2) - corners
    within = (np.abs(gaps) <= slack).all(axis=(1, 2))
    rows, under, weights = rows[within], under[within], weights[within]
    face_materials[rows], corner_colors[rows] = paint.face_materials[under], 1
    for new, values in ((uvs, paint.uvs), (corner_colors, paint.corner_colors)):
        if new is not None and values is not None:
            new[rows] = (weights * values[under][:, None]).sum(axis=2)
    return Paint([*paint.materials, Material()], face_materials, uvs, corner_colors, paint.linear)


def _weights(
    tree: TriangleTree, points: NDArray[np.float32], faces: NDArray[np.int32]
) -> NDArray[np.float64]:
    """In blocks, because `barycentric` needs much memory for each point."""
    weights = np.empty((len(points), 3))
    for start in range(0, len(points), _BLOCK):
        rows = slice(start, start + _BLOCK)
        weights[rows] = tree.barycentric(points[rows], faces[rows])
    return weights
