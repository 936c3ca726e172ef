"""One glTF mesh as arrays: its primitives joined, morphed, skinned, and coloured if that is asked for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.materials import Materials
from shardwright.codecs.meshes.gltf.primitive import Primitive

Arrays = dict[str, NDArray[Any]]
Skinning = Callable[[Primitive, NDArray[Any]], tuple[NDArray[np.float64], NDArray[np.float64]]]

FILLS = {"uvs": 0, "corner_colors": 1, "colors": 1}
"""The value that stands in where only some parts of a scene have an array."""


class Shape(NamedTuple):
    by_vertex: Arrays
    """`positions`, and for points with colours the linear `colors`."""
    by_face: Arrays
    """`faces`, and for colours the arrays of `Paint`. Each corner's values lie along the second axis."""

    @property
    def size(self) -> tuple[int, int]:
        return len(self.by_vertex["positions"]), len(self.by_face["faces"])


def sharing_vertices(primitives: list[Primitive], *, posed: bool) -> list[list[Primitive]]:
    groups: dict[Hashable, list[Primitive]] = {}
    for primitive in primitives:
        groups.setdefault(primitive.vertex_source(posed=posed), []).append(primitive)
    return list(groups.values())


def decode(
    groups: list[list[Primitive]],
    weights: Sequence[float],
    skinning: Skinning | None,
    materials: Materials | None,
) -> Shape:
    """Each group of primitives holds its vertices once."""
    by_vertex: list[Arrays] = []
    by_face: list[Arrays] = []
    offset = 0
    for group in groups:
        vertices, signs = {"positions": group[0].attribute("POSITION", 3, weights)}, None
        if skinning:
            vertices["positions"], signs = skinning(group[0], vertices["positions"])
        read: Arrays = {}
        for primitive in group:
            faces = primitive.triangles()
            if signs is not None:
                faces = reversed_where(signs[faces].sum(axis=1) < 0, faces)
            by_face.append({"faces": faces + np.int32(offset)})
            if materials and len(faces):
                by_face[-1] |= _corner_values(primitive, faces, weights, materials, read)
            elif materials and "colors" not in vertices:
                vertices["colors"] = _point_colors(primitive, weights, materials)
        by_vertex.append(vertices)
        offset += len(vertices["positions"])
    return Shape(
        _joined(by_vertex or [{"positions": np.empty((0, 3))}], "positions"),
        _joined(by_face or [{"faces": np.empty((0, 3), np.int32)}], "faces"),
    )


def reversed_where(mirrored: NDArray[np.bool_], corners: NDArray[Any]) -> NDArray[Any]:
    """Under a mirror, glTF reverses the winding so that the outside stays outside."""
    if corners.ndim == 1 or not mirrored.any():
        return corners
    return np.where(mirrored.reshape(-1, *[1] * (corners.ndim - 1)), corners[:, [0, 2, 1]], corners)


def blank(name: str, rows: int, like: NDArray[Any]) -> NDArray[Any]:
    return np.full((rows, *like.shape[1:]), FILLS.get(name, 0), like.dtype)


def _corner_values(
    primitive: Primitive,
    faces: NDArray[np.int32],
    weights: Sequence[float],
    materials: Materials,
    read: Arrays,
) -> Arrays:
    """`read` keeps the arrays that other primitives of the group may name too."""
    material, uv_set = materials.of(primitive)
    values: Arrays = {"face_materials": np.full(len(faces), material, np.int32)}
    for name, attribute, width in (("uvs", uv_set, 2), ("corner_colors", "COLOR_0", 3)):
        if attribute in primitive.attributes:
            source = repr(
                (attribute, primitive.attributes[attribute], weights and primitive.fields.get("targets"))
            )
            if source not in read:
                stored = width if name == "uvs" else primitive.width(attribute)
                read[source] = primitive.attribute(attribute, stored, weights)[:, :width].astype(np.float32)
            values[name] = read[source].take(faces, axis=0)
    return values


def _point_colors(
    primitive: Primitive, weights: Sequence[float], materials: Materials
) -> NDArray[np.float32]:
    colors = np.full((primitive.vertex_count, 3), materials.factor(primitive), np.float32)
    if "COLOR_0" in primitive.attributes:
        colors *= primitive.attribute("COLOR_0", primitive.width("COLOR_0"), weights)[:, :3]
    return colors


def _joined(parts: list[Arrays], always: str) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    examples = {name: array for part in parts for name, array in part.items()}
    return {
        name: np.concatenate(
            [part[name] if name in part else blank(name, len(part[always]), like) for part in parts]
        )
        for name, like in examples.items()
    }
