"""The colours of OBJ, OFF and PLY faces, carried over to the triangles that they were cut into."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import to_attributes
from shardwright.codecs.meshes.mesh import Mesh
from shardwright.codecs.meshes.textures import MISSING_TEXTURE
from shardwright.geometry.paint import GREY, Material, Paint, Texture
from shardwright.model.wording import counted

V_UPWARDS = np.array([[1.0, 0, 0], [0, -1, 1]])
"""The texture transform of formats whose (0, 0) is the bottom left corner of the image."""


class StatedMaterial(NamedTuple):
    """What a file says of a material, which may be nothing."""

    color: tuple[float, ...] | None = None
    texture: Texture | None = None


def color_bytes(colors: NDArray[Any], opacity: float = 1) -> NDArray[np.uint8]:
    """Colours in any usual range, where a row of NaN has none and becomes grey.

    `opacity` is the largest fourth channel. Above 1 it shows that `1 1 1` is nearly black, and not white.
    """
    known = ~np.isnan(colors).any(axis=1)
    result, stated = np.full(colors.shape, round(255 * GREY), np.uint8), colors[known]
    if opacity >= 2 and np.isin(stated, (0, 1)).all():
        stated = stated.astype(np.uint8)
    result[known] = to_attributes({"colors": stated}).arrays["colors"]
    return result


def largest(values: NDArray[np.float64]) -> float:
    """0 if there is no number among them."""
    return float(np.fmax.reduce(values, initial=0))


def with_unread_colors(mesh: Mesh) -> Mesh:
    return mesh if "colors" in mesh.left_out else mesh._replace(left_out=(*mesh.left_out, "colors"))


def painted(
    mesh: Mesh,
    corners: NDArray[Any],
    sizes: NDArray[np.int64],
    *,
    colors: NDArray[np.uint8] | None = None,
    materials: Sequence[StatedMaterial] = (StatedMaterial(),),
    chosen: NDArray[Any] | None = None,
    uvs: NDArray[Any] | None = None,
    uncolored: NDArray[np.bool_] | None = None,
) -> Mesh:
    """A face shows the first that it has of: a texture, vertex colours, its own colour, its material's.

    `colors` and `chosen`, which points into `materials`, have a row a polygon. `uvs` has a row a corner,
    with NaN where there is none. `uncolored` tells the vertices for which the file states no colour.
    """
    if not len(mesh.faces):
        return mesh
    polygons = np.repeat(np.arange(len(sizes)), np.maximum(sizes - 2, 0))
    chosen = np.zeros(len(polygons), np.int32) if chosen is None else chosen[polygons]
    has_texture = np.array([material.texture is not None for material in materials])[chosen]
    textured, face_uvs = np.zeros(len(polygons), np.bool_), None
    if uvs is not None and has_texture.any():
        face_uvs = uvs.astype(np.float32).take(_corner_rows(mesh, corners, sizes, polygons), axis=0)
        textured = has_texture & np.isfinite(face_uvs).all(axis=(1, 2))
    if bare := int(np.count_nonzero(has_texture & ~textured)):
        cause = f"the texture coordinates of {counted(bare, 'triangle')} with a texture are missing"
        mesh = mesh.noting(MISSING_TEXTURE.finding(cause, remedy="Export the mesh with its UV map."))

    corner_colors: NDArray[Any] | None = None
    if "colors" in mesh.attributes:
        lacking = uncolored[mesh.faces] if uncolored is not None and uncolored.any() else None
        if not textured.any() and lacking is None:
            return mesh
        corner_colors = mesh.attributes["colors"][mesh.faces] / np.float32(255)
        if lacking is not None:
            stated = np.array([material.color or (GREY,) * 3 for material in materials])
            corner_colors[lacking] = stated[chosen[lacking.nonzero()[0]]]
    elif colors is not None:
        corner_colors = np.repeat(colors[polygons, None] / np.float32(255), 3, axis=1)
    elif not textured.any() and not any(material.color for material in materials):
        return mesh
    if corner_colors is None:
        plain = [Material(material.color or (GREY,) * 3) for material in materials]
    else:
        plain, corner_colors[textured] = [Material()] * len(materials), 1
    # A black colour under a texture is an exporter's way of saying that there is only the texture.
    with_texture = [
        Material(color if color and any(color) else (1, 1, 1), texture) for color, texture in materials
    ]
    face_materials = (chosen + len(materials) * textured).astype(np.int32)
    return mesh._replace(paint=Paint(plain + with_texture, face_materials, face_uvs, corner_colors))


def _corner_rows(
    mesh: Mesh, corners: NDArray[Any], sizes: NDArray[np.int64], polygons: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each corner of each triangle, the corner of its polygon that has the same vertex."""
    if (sizes == 3).all():
        return np.arange(len(corners)).reshape(-1, 3)
    keys = np.repeat(np.arange(len(sizes)) * len(mesh.vertices), sizes) + corners.astype(np.int64)
    order = np.argsort(keys, kind="stable")
    return order[np.searchsorted(keys[order], polygons[:, None] * len(mesh.vertices) + mesh.faces)]
