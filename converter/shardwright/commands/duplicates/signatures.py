"""The signature of every shape in some shards: from the cache, or else computed where the tasks run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.arrow import as_numpy, plain_array
from shardwright.codecs.extensions import SHAPE_FILES
from shardwright.codecs.members import extension_of
from shardwright.commands.inspection.members import decoded, shapes_in
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.signature import SIGNATURE_SIZE, Shape, moments_of, signatures
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.schema import FACES, VERTICES
from shardwright.reading import cache
from shardwright.reading.refs import ShardRef
from shardwright.reading.rows import id_of
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.reading.shards import scan_shard
from shardwright.shards.table import MEMBERS_TYPE

NOT_COMPARED = FindingKind(
    "not-compared",
    Severity.WARNING,
    "A sample has no mesh or cloud that can be read, so the search for duplicates left it out.",
    "If it should have one, `shardwright validate` tells what is wrong with it.",
)

_CACHE_KIND = "signatures1"
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "key": pa.string(),
        "members": MEMBERS_TYPE,
        "digest": pa.uint64(),
        "points": pa.int64(),
        "signature": pa.list_(pa.float32(), SIGNATURE_SIZE),
    }
)
_NO_FACES = np.empty((0, 3), np.int32)


class _Scan(NamedTuple):
    table: pa.Table
    """A row for each sample with a shape. `digest` is of its arrays, and `points` is 0 for a mesh."""
    left_out: Sequence[Finding] = ()
    damage: Sequence[Finding] = ()


class Signatures:
    """The shapes of some shards, a row each, in stored order."""

    def __init__(self, shards: Sequence[ShardRef], jobs: ShardJobs) -> None:
        scans = _signatures_of(shards, jobs)
        self.shards = shards
        self.table = pa.concat_tables(
            [_SCHEMA.empty_table(), *(scan.table for scan in scans)]
        ).combine_chunks()
        self.left_out = [finding for scan in scans for finding in scan.left_out]
        self.shard_numbers = np.repeat(np.arange(len(shards)), [len(scan.table) for scan in scans])
        self.digests, self.points = as_numpy(self.table["digest"]), as_numpy(self.table["points"])
        self.values = (
            self.table["signature"].combine_chunks().flatten().to_numpy().reshape(-1, SIGNATURE_SIZE)
        )

    def ids(self, rows: NDArray[np.intp]) -> list[str]:
        return list(self.table["id"].take(rows).to_pylist())

    def splits(self, rows: NDArray[np.intp]) -> list[str]:
        return [self.shards[number].split for number in self.shard_numbers[rows]]


def _signatures_of(shards: Sequence[ShardRef], jobs: ShardJobs) -> list[_Scan]:
    """Raises `DataError` if a shard cannot be read to its end."""
    known = {
        number: _Scan(stored[0], [Finding.from_json(fields) for fields in stored[1]])
        for number, shard in enumerate(shards)
        if (stored := cache.load(shard, _CACHE_KIND))
    }
    numbers = [number for number in range(len(shards)) if number not in known]
    new, damage = [shards[number] for number in numbers], list[Finding]()
    with closing(jobs.run(_scan, new, new, stage="measure", findings_of=attrgetter("damage"))) as scans:
        for index, scan in scans:
            if scan.damage:
                damage += scan.damage
            else:
                cache.store(new[index], _CACHE_KIND, scan.table, [one.to_json() for one in scan.left_out])
                known[numbers[index]] = scan
    if damage:
        raise DataError(damage)
    return [known[number] for number in range(len(shards))]


def may_hold_shape(suffix: str) -> bool:
    return extension_of(suffix) in ("npy", "npz", *SHAPE_FILES)


def shape_in(data: Mapping[str, bytearray]) -> Shape | None:
    """A sample's mesh, or else its cloud. Raises `DataError` for unsound arrays."""
    mesh, cloud = None, None
    if VERTICES in data and FACES in data:
        mesh, _ = shapes_in([decoded(suffix, data[suffix]) for suffix in (VERTICES, FACES)])
    if mesh is None:
        mesh, cloud = shapes_in([decoded(suffix, file) for suffix, file in data.items()])
    if mesh is not None:
        return Shape(as_coordinates(mesh[0], "vertices"), as_faces(mesh[1], len(mesh[0])))
    return None if cloud is None else Shape(as_coordinates(cloud[:, :3], "points"), _NO_FACES)


def _scan(shard: ShardRef) -> _Scan:
    meter, rows, moments, left_out = TaskMeter(), [], [], []
    try:
        for sample in scan_shard(shard, read=may_hold_shape, checksums=True):
            meter.working_on(sample.key)
            meter.advance(samples=1, bytes=sum(member.size for member in sample.members))
            try:
                if (shape := shape_in(sample.data)) is None:
                    raise NOT_COMPARED.error("it has no mesh and no cloud")
                if (measured := moments_of(shape)) is None:
                    raise NOT_COMPARED.error("its shape has no size")
            except DataError as error:
                cause = error.findings[0].cause
                left_out.append(NOT_COMPARED.finding(cause, sample=id_of(sample.key), file=shard.location))
                continue
            digest = xxhash.xxh3_64(shape.vertices.data)
            digest.update(shape.faces.tobytes())
            members = [member._asdict() for member in sample.members if member.suffix in sample.data]
            points = 0 if len(shape.faces) else len(shape.vertices)
            rows.append((id_of(sample.key), sample.key, members, digest.intdigest(), points))
            moments.append(measured)
    except DataError as error:
        return _Scan(_SCHEMA.empty_table(), damage=error.findings)
    columns = [
        (pa.array if kind == MEMBERS_TYPE else plain_array)([row[number] for row in rows], kind)
        for number, kind in enumerate(_SCHEMA.types[:-1])
    ]
    columns.append(pa.FixedSizeListArray.from_arrays(signatures(moments).ravel(), SIGNATURE_SIZE))
    return _Scan(pa.Table.from_arrays(columns, schema=_SCHEMA), left_out)
