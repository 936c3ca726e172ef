"""The mesh or the cloud of any sample, under our names or under other people's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.codecs.extensions import SHAPE_FILES
from shardwright.codecs.members import decode_member, extension_of
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.signature import Shape
from shardwright.model.findings import DataError
from shardwright.model.sample import MemberRecord
from shardwright.model.schema import FACES, POINTS, VERTICES
from shardwright.reading.refs import ShardRef
from shardwright.reading.shards import ShardReader
from shardwright.storage import Buffer

Array = NDArray[Any]
Members = Mapping[str, Array | Mapping[str, Array]]

_CLOUD_WORDS = ("pcd", "point", "cloud", "xyz", "vert", "pos", "coord", "lidar")
_MOST_CORNERS = 8
_NO_FACES = np.empty((0, 3), np.int32)


def may_hold_shape(suffix: str) -> bool:
    return extension_of(suffix) in ("npy", "npz", *SHAPE_FILES)


def shape_in(files: Mapping[str, Buffer]) -> Shape | None:
    """A sample's mesh, or else its cloud. Raises `DataError` if that is unsound."""
    shape = None
    if VERTICES in files and FACES in files:
        shape = shape_among({suffix: decode_member(suffix, files[suffix]) for suffix in (VERTICES, FACES)})
    if shape and len(shape.faces):
        return shape
    # A member that cannot be decoded matters only if no other holds a shape.
    members, errors = {}, []
    for suffix, data in files.items():
        try:
            is_file = (extension := extension_of(suffix)) in SHAPE_FILES
            members[suffix] = mesh_arrays(data, extension) if is_file else decode_member(suffix, data)
        except DataError as error:
            errors.append(error.located(member=suffix))
    if (shape := shape_among(members)) is None and errors:
        raise errors[0]
    return shape


def shape_among(members: Members) -> Shape | None:
    """The same for members that are decoded."""
    mesh, cloud = shapes_among(members)
    if mesh is not None:
        return Shape(as_coordinates(mesh[0], "vertices"), as_faces(mesh[1], len(mesh[0])))
    return None if cloud is None else Shape(as_coordinates(cloud[:, :3], "points"), _NO_FACES)


def shapes_at(shards: Sequence[ShardRef], rows: pa.Table) -> Iterator[tuple[int, Shape | None]]:
    """For showing: the number and the shape of these rows of a sample table. Unreadable ones are left out."""
    by_name = {shard.name: shard for shard in shards}
    samples = list(enumerate(rows.select(["shard", "key", "members"]).to_pylist()))
    # In stored order, since a compressed shard can only be read forwards.
    samples.sort(key=lambda one: (one[1]["shard"], [member["offset"] for member in one[1]["members"]]))
    for name, run in groupby(samples, lambda one: one[1]["shard"]):
        with suppress(DataError, KeyError), ShardReader(by_name[name]) as reader:
            for number, sample in run:
                members = [MemberRecord(**one) for one in sample["members"] if may_hold_shape(one["suffix"])]
                with suppress(DataError):
                    yield number, shape_in(reader.read(sample["key"], members))


def shapes_among(members: Members) -> tuple[tuple[Array, Array] | None, Array | None]:
    """The mesh and the cloud. Each member is an array, or arrays by name."""
    arrays = {name: array for name, array in _arrays(members) if array.ndim == 2 and array.shape[1] >= 3}
    mesh = None
    for name, faces in arrays.items():
        vertices = arrays.get(name.replace("faces", "vertices")) if "faces" in name else None
        if vertices is not None and vertices.shape[1] == 3 and faces.dtype.kind in "iu" and len(faces):
            mesh = vertices, _triangles(faces)
            arrays = {other: array for other, array in arrays.items() if array is not vertices}
            break
    clouds = (name for name in arrays if name == "npy/" or any(word in name for word in _CLOUD_WORDS))
    return mesh, arrays.get(next(clouds, ""))


def mesh_arrays(data: Buffer, extension: str) -> dict[str, Array]:
    from shardwright.codecs.meshes import read_mesh

    mesh = read_mesh(bytes(data), extension)
    return {"vertices": mesh.vertices, "faces": mesh.faces}


def _arrays(members: Members) -> Iterator[tuple[str, Array]]:
    for suffix in sorted(members, key=lambda suffix: suffix not in (VERTICES, FACES, POINTS)):
        value = members[suffix]
        for name, array in value.items() if isinstance(value, Mapping) else [("", value)]:
            if array.dtype.kind in "iuf":
                yield f"{suffix}/{name}".lower(), array


def _triangles(faces: Array) -> Array:
    """Quads and larger polygons as fans."""
    fans = [faces[:, [0, corner, corner + 1]] for corner in range(1, min(faces.shape[1], _MOST_CORNERS) - 1)]
    return faces if len(fans) == 1 else np.concatenate(fans)
