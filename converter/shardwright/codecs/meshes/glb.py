"""Binary glTF 2: the default scene as one mesh, with equal positions welded."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.glb_document import Document, Fields, field, objects
from shardwright.codecs.meshes.glb_scene import placements
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, Mesh, ReadOptions, strip_triangles, welded_mesh
from shardwright.model.findings import FindingKind, Severity

MAX_SCENE_SIZE = 50_000_000
MAX_COPIES = 1_000_000

SCENE_TOO_LARGE = FindingKind(
    "scene-too-large",
    Severity.ERROR,
    f"A GLB scene places more than {MAX_SCENE_SIZE:,} vertices or triangles, or {MAX_COPIES:,} meshes.",
    "Export its parts as files of their own.",
    skippable=True,
)

_TRIANGLES, _STRIP, _FAN = 4, 5, 6


class _Primitive(NamedTuple):
    positions: int
    indices: int | None
    mode: int


def read(data: bytes, options: ReadOptions) -> Mesh:
    document = Document(data)
    placed = list(placements(document))
    meshes = {
        index: _primitives(document.item("meshes", index)) for index in {place.mesh for place in placed}
    }

    # A few bytes of JSON can place a mesh any number of times, so count before decoding.
    sizes = {index: _size(document, primitives) for index, primitives in meshes.items()}
    placed = [place for place in placed if place.copies(document)]
    copies = sum(place.copies(document) for place in placed)
    vertices, triangles = (sum(p.copies(document) * sizes[p.mesh][kind] for p in placed) for kind in (0, 1))
    if max(vertices, triangles) > MAX_SCENE_SIZE or copies > MAX_COPIES:
        raise SCENE_TOO_LARGE.error(
            f"the scene places {copies:,} meshes with {vertices:,} vertices and {triangles:,} triangles"
        )

    decoded = {index: _decode(document, meshes[index]) for index in sorted({place.mesh for place in placed})}
    return welded_mesh(*_joined([_place(*decoded[p.mesh], p.transforms(document)) for p in placed]), options)


def _primitives(mesh: Fields) -> list[_Primitive]:
    return [
        _Primitive(
            field(primitive["attributes"], "POSITION", int),
            field(primitive, "indices", int) if "indices" in primitive else None,
            field(primitive, "mode", int, _TRIANGLES),
        )
        for primitive in objects(mesh, "primitives")
        if "POSITION" in field(primitive, "attributes", dict)
    ]


def _size(document: Document, primitives: list[_Primitive]) -> tuple[int, int]:
    """How many vertices and triangles, at most."""
    triangles = 0
    for positions, indices, mode in primitives:
        corners = document.count(positions if indices is None else indices)
        triangles += corners // 3 if mode == _TRIANGLES else corners if mode > _TRIANGLES else 0
    return sum(map(document.count, {primitive.positions for primitive in primitives})), triangles


def _decode(document: Document, primitives: list[_Primitive]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """One mesh in its own space. Primitives that share their positions hold them once."""
    faces: dict[int, list[NDArray[np.int32]]] = {primitive.positions: [] for primitive in primitives}
    positions = {accessor: document.array(accessor, 3) for accessor in faces}
    for primitive in primitives:
        faces[primitive.positions].append(_triangles(document, primitive))
    return _joined([(positions[accessor], np.concatenate(faces[accessor])) for accessor in faces])


def _triangles(document: Document, primitive: _Primitive) -> NDArray[np.int32]:
    if primitive.mode < _TRIANGLES:
        return np.empty((0, 3), np.int32)
    count = document.count(primitive.positions)
    indices = np.arange(count) if primitive.indices is None else document.array(primitive.indices, 1)[:, 0]
    if indices.dtype.kind == "f" or ((indices < 0) | (indices >= count)).any():
        raise DAMAGED_MESH.error(f"a primitive names a vertex that is not among its {count:,}")
    corners = indices.astype(np.int32)
    if primitive.mode == _STRIP:
        return strip_triangles(corners)
    if primitive.mode == _FAN:
        return np.stack([corners[:1].repeat(len(corners[2:])), corners[1:-1], corners[2:]], axis=1)
    if primitive.mode != _TRIANGLES or len(corners) % 3:
        raise DAMAGED_MESH.error(f"{len(corners):,} corners in mode {primitive.mode} are not triangles")
    return corners.reshape(-1, 3)


def _place(
    positions: NDArray[Any], faces: NDArray[np.int32], transforms: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    # Not a matrix product: BLAS may round equal rows differently, and then they would not weld.
    moved = np.repeat(transforms[:, None, :3, 3], len(positions), axis=1)
    for axis in range(3):
        moved += positions[:, axis, None] * transforms[:, None, :3, axis]
    # Under a mirror, glTF reverses the winding so that the outside stays outside.
    mirrored = np.linalg.det(transforms[:, :3, :3]) < 0
    copies = np.where(mirrored[:, None, None], faces[:, [0, 2, 1]], faces)
    copies += (np.arange(len(transforms), dtype=np.int32) * len(positions))[:, None, None]
    return moved.reshape(-1, 3), copies.reshape(-1, 3)


def _joined(parts: list[tuple[NDArray[Any], NDArray[np.int32]]]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    all_positions, all_faces = [np.empty((0, 3), np.float32)], [np.empty((0, 3), np.int32)]
    offset = 0
    for positions, faces in parts:
        all_positions.append(positions)
        all_faces.append(faces + np.int32(offset))
        offset += len(positions)
    return np.concatenate(all_positions), np.concatenate(all_faces)
