"""The default scene of a glTF file as one mesh, in its default pose, with equal positions welded."""

from __future__ import annotations

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.document import Document, glb_chunks
from shardwright.codecs.meshes.gltf.fields import Fields, field, numbers
from shardwright.codecs.meshes.gltf.limits import MAX_COPIES, MAX_SCENE_SIZE, SCENE_TOO_LARGE
from shardwright.codecs.meshes.gltf.materials import Materials
from shardwright.codecs.meshes.gltf.point_values import Points, Posed, mesh_notes, with_point_values
from shardwright.codecs.meshes.gltf.primitive import Primitive, primitives
from shardwright.codecs.meshes.gltf.scene import Placement, Scene, moved
from shardwright.codecs.meshes.gltf.shape import (
    Arrays,
    Shape,
    blank,
    decode,
    reversed_where,
    sharing_vertices,
)
from shardwright.codecs.meshes.gltf.skin import Skin
from shardwright.codecs.meshes.mesh import Mesh, ReadOptions, checked_vertices, welded_mesh
from shardwright.geometry.paint import Paint, to_srgb
from shardwright.geometry.weld import welded_rows


class _Pose(NamedTuple):
    """What placements must share to be copies of one shape."""

    mesh: int
    weights: tuple[float, ...]
    skinned: int | None
    """The number of the placement, if a skin bends it."""


def read_binary(data: bytes, options: ReadOptions) -> Mesh:
    return _read(Document(*glb_chunks(data), options), options)


def read_text(data: bytes, options: ReadOptions) -> Mesh:
    if data.startswith(b"glTF"):
        return read_binary(data, options)
    return _read(Document(memoryview(data), memoryview(b""), options), options)


def _read(document: Document, options: ReadOptions) -> Mesh:
    scene = Scene(document)
    placed = [placement for placement in scene.placements() if placement.copies]
    skins = _skins(document, scene, placed)
    poses, numbered = _poses(document, placed, skins)
    meshes = {index: primitives(document, index) for index in {pose.mesh for pose in poses}}
    copies = np.bincount(numbered, [placement.copies for placement in placed]).tolist()
    groups = _grouped_within_limits(poses, meshes, copies)

    has_colors = any(
        "material" in primitive.fields or "COLOR_0" in primitive.attributes
        for own in meshes.values()
        for primitive in own
    )
    materials = Materials(document) if has_colors and options.wants("colors") else None
    shapes = []
    for pose, own in zip(poses, groups, strict=True):
        at = pose.skinned
        skinning = None if at is None else partial(skins[at].apply, transform=placed[at].transform)
        shapes.append(decode(own, pose.weights, skinning, materials))
    _check_size([shape.size for shape in shapes], copies)  # Only now is the size of Draco data certain.

    transforms = [np.eye(4)[None] if at in skins else scene.transforms(one) for at, one in enumerate(placed)]
    shown = np.repeat(numbered, [placement.copies for placement in placed] or 0)
    matrices = np.concatenate([np.empty((0, 4, 4)), *transforms])
    whole = _placed(shapes, shown, matrices)
    posed = [Posed(own, one.weights, one.skinned is not None) for one, own in zip(poses, groups, strict=True)]
    if whole.size[1]:
        mesh = _surface(whole, materials, options).noting(*mesh_notes(posed, options))
    else:
        mesh, kept = _cloud(whole, options)
        mesh = with_point_values(mesh, Points(posed, shown, matrices, kept, document.spend), options)
    return mesh._replace(left_out=("colors", *mesh.left_out)) if has_colors and not materials else mesh


def _skins(document: Document, scene: Scene, placed: list[Placement]) -> dict[int, Skin]:
    """By the number of the placement. A scene in its bind pose gets none: they would only add rounding."""
    skin = cache(partial(Skin, document, scene))
    skins = {
        at: skin(field(placement.node, "skin", int))
        for at, placement in enumerate(placed)
        if "skin" in placement.node and not placement.instances
    }
    return {} if all(own.agrees_with(placed[at].transform) for at, own in skins.items()) else skins


def _poses(
    document: Document, placed: list[Placement], skins: dict[int, Skin]
) -> tuple[list[_Pose], NDArray[np.intp]]:
    """The different poses, and the number of each placement's."""
    default_weights = cache(lambda mesh: _weights(document.item("meshes", mesh)))
    poses: dict[_Pose, int] = {}
    numbered = []
    for at, (mesh, node, *_) in enumerate(placed):
        weights = _weights(node) if "weights" in node else default_weights(mesh)
        document.spend(8 * len(weights))
        numbered.append(poses.setdefault(_Pose(mesh, weights, at if at in skins else None), len(poses)))
    return list(poses), np.array(numbered, np.intp)


def _weights(owner: Fields) -> tuple[float, ...]:
    weights = numbers([owner], "weights", [0] * len(field(owner, "weights", list, [])))[0]
    return tuple(weights.tolist()) if weights.any() else ()


def _grouped_within_limits(
    poses: list[_Pose], meshes: dict[int, list[Primitive]], copies: list[float]
) -> list[list[list[Primitive]]]:
    """Each pose's primitives, in groups that share their vertices."""
    is_posed = [bool(pose.weights) or pose.skinned is not None for pose in poses]
    steps = sum(
        len(meshes[pose.mesh]) * max(1, len(pose.weights))
        for pose, posed in zip(poses, is_posed, strict=True)
        if posed
    )
    if steps > MAX_COPIES:
        raise SCENE_TOO_LARGE.error(f"the scene poses {steps:,} primitives and morph targets")
    groups = [
        sharing_vertices(meshes[pose.mesh], posed=posed) for pose, posed in zip(poses, is_posed, strict=True)
    ]
    sizes = []
    for own in groups:
        stated = [[primitive.stated_size() for primitive in group] for group in own]
        sizes.append((sum(group[0][0] for group in stated), sum(n for group in stated for _, n in group)))
    _check_size(sizes, copies)
    return groups


def _check_size(sizes: list[tuple[int, int]], copies: list[float]) -> None:
    vertices, triangles = (
        sum(size[kind] * int(count) for size, count in zip(sizes, copies, strict=True)) for kind in (0, 1)
    )
    if max(vertices, triangles) > MAX_SCENE_SIZE or sum(copies) > MAX_COPIES:
        raise SCENE_TOO_LARGE.error(
            f"the scene places {sum(copies):,.0f} meshes "
            f"with {vertices:,} vertices and {triangles:,} triangles"
        )


def _placed(shapes: list[Shape], shown: NDArray[np.intp], transforms: NDArray[np.float64]) -> Shape:
    """Copy i is `shapes[shown[i]]` under `transforms[i]`. All copies of one shape are made at once."""
    sizes = np.array([shape.size for shape in shapes], np.int64).reshape(-1, 2)[shown]
    starts, (vertex_count, face_count) = np.cumsum(sizes, axis=0) - sizes, sizes.sum(axis=0).tolist()
    whole = Shape({"positions": np.empty((vertex_count, 3))}, {"faces": np.empty((face_count, 3), np.int32)})
    mirrored = np.linalg.det(transforms[:, :3, :3]) < 0
    copies = np.split(np.argsort(shown, kind="stable"), np.cumsum(np.bincount(shown))[:-1])
    for shape, own in zip(shapes, copies, strict=False):
        vertices, faces = shape.size
        by_vertex = {name: _repeated(array, len(own)) for name, array in shape.by_vertex.items()}
        by_vertex["positions"] = moved(shape.by_vertex["positions"], transforms[own, None]).reshape(-1, 3)
        flipped = mirrored[own].repeat(faces)
        by_face = {
            name: reversed_where(flipped, _repeated(array, len(own))) for name, array in shape.by_face.items()
        }
        by_face["faces"] = by_face["faces"] + starts[own, :1].astype(np.int32).repeat(faces, axis=0)
        _fill(whole.by_vertex, vertex_count, by_vertex, starts[own, 0], vertices)
        _fill(whole.by_face, face_count, by_face, starts[own, 1], faces)
    return whole


def _repeated(array: NDArray[Any], times: int) -> NDArray[Any]:
    return array if times == 1 else np.tile(array, (times, *[1] * (array.ndim - 1)))


def _fill(whole: Arrays, total: int, part: Arrays, starts: NDArray[np.int64], size: int) -> None:
    """Write `size` rows of the part at each start."""
    first, end = int(starts[0]), int(starts[-1]) + size
    adjoin = end - first == len(starts) * size
    rows = slice(first, end) if adjoin else (starts[:, None] + np.arange(size)).ravel()
    for name, array in part.items():
        if name not in whole:
            whole[name] = blank(name, total, array)
        whole[name][rows] = array


def _cloud(whole: Shape, options: ReadOptions) -> tuple[Mesh, NDArray[np.intp]]:
    """Also the rows that welding keeps: the first at each position."""
    vertices, origin = checked_vertices(whole.by_vertex["positions"], options)
    kept, _ = welded_rows(vertices, 0)
    mesh = Mesh(vertices[kept], whole.by_face["faces"], origin=origin)
    if "colors" in whole.by_vertex:
        mesh = mesh._replace(attributes={"colors": to_srgb(whole.by_vertex["colors"][kept], linear=True)})
    return mesh, kept


def _surface(whole: Shape, materials: Materials | None, options: ReadOptions) -> Mesh:
    mesh = welded_mesh(whole.by_vertex["positions"], whole.by_face.pop("faces"), options)
    if not materials:
        return mesh
    paint = Paint(materials.used, **whole.by_face, linear=True)
    return mesh._replace(paint=paint).noting(*materials.textures.findings)
