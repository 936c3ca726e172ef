"""The mesh or the cloud of any sample, under our names or under other people's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.codecs.extensions import READABLE_SHAPES
from shardwright.codecs.members import decode_member, extension_of
from shardwright.codecs.npy import decode_npy
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.signature import Shape
from shardwright.model.findings import DataError
from shardwright.model.sample import MemberRecord
from shardwright.model.schema import FACES, VERTICES, Schema
from shardwright.reading.arrays import Array, Decoded, SampleArrays
from shardwright.reading.refs import ShardRef
from shardwright.reading.shards import ShardReader
from shardwright.storage import Buffer

_OpenFile = Callable[[str], bytes] | None

_NO_FACES = np.empty((0, 3), np.int32)
_OF_THE_SURFACE = re.compile("pcd|cloud|surface")
_OFF_THE_SURFACE = re.compile("near|sdf|occ|vol|quer|rand")


def may_hold_shape(suffix: str) -> bool:
    return extension_of(suffix) in ("npy", "npz", *READABLE_SHAPES)


def shape_in(
    files: Mapping[str, Buffer], schema: Schema | None = None, open_file: _OpenFile = None
) -> Shape | None:
    """A sample's mesh, or else its cloud. Raises `DataError` if that is unsound."""
    if VERTICES in files and FACES in files:
        vertices, faces = decode_npy(files[VERTICES]), decode_npy(files[FACES])
        if vertices.shape[1:] == faces.shape[1:] == (3,) and len(faces):
            return _checked(vertices, faces)
    # A member that cannot be decoded matters only if no other holds a shape.
    members, errors = {}, []
    for suffix in filter(may_hold_shape, files):
        try:
            members[suffix] = _decoded(suffix, files[suffix], open_file)
        except DataError as error:
            errors.append(error.located(member=suffix))
    if (shape := shape_among(members, schema)) is None and errors:
        raise errors[0]
    return shape


def shape_among(members: Decoded, schema: Schema | None = None) -> Shape | None:
    """The same for decoded members. Points at which a field was sampled are no cloud of the shape."""
    arrays = SampleArrays(members, schema)
    if mesh := arrays.mesh:
        return _checked(*mesh)
    clouds = arrays.clouds
    names = [name for name in clouds if not _OFF_THE_SURFACE.search(name)]
    names.sort(key=lambda name: not _OF_THE_SURFACE.search(name))
    return _checked(clouds[names[0]], _NO_FACES) if names else None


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
                    yield number, shape_in(reader.read(sample["key"], members), by_name[name].schema)


def _decoded(suffix: str, data: Buffer, open_file: _OpenFile) -> Any:
    if (extension := extension_of(suffix)) in ("npy", "npz"):
        return decode_member(suffix, data)
    from shardwright.codecs.meshes import ReadOptions, read_mesh

    mesh = read_mesh(bytes(data), extension, ReadOptions(open_file=open_file))
    return {"vertices": mesh.vertices, "faces": mesh.faces}


def _checked(vertices: Array, faces: Array) -> Shape:
    return Shape(as_coordinates(vertices, "vertices"), as_faces(faces, len(vertices)))
