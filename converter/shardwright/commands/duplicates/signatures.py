"""The signature of every shape in some shards: from the cache, or else computed where the tasks run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.arrow import as_numpy, plain_array
from shardwright.geometry.copies import without_copies
from shardwright.geometry.signature import SIGNATURE_SIZE, moments_of, signatures
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.reading import cache
from shardwright.reading.refs import ShardRef
from shardwright.reading.rows import id_of
from shardwright.reading.shapes import may_hold_shape, shape_in
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.reading.shards import scan_shard
from shardwright.shards.table import MEMBERS_TYPE

NOT_COMPARED = FindingKind(
    "not-compared",
    Severity.WARNING,
    "A sample has no mesh or cloud that can be read, so the search for duplicates left it out.",
    "If it should have one, `shardwright validate` tells what is wrong with it.",
)

_CACHE_KIND = "signatures3"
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


def _scan(shard: ShardRef) -> _Scan:
    meter, rows, moments, left_out = TaskMeter(), [], [], []
    try:
        for sample in scan_shard(shard, read=may_hold_shape, checksums=True):
            meter.working_on(sample.key)
            meter.advance(samples=1, bytes=sum(member.size for member in sample.members))
            try:
                if (shape := shape_in(sample.data, shard.schema)) is None:
                    raise NOT_COMPARED.error("it has no mesh and no cloud")
                if (measured := moments_of(without_copies(shape))) is None:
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
