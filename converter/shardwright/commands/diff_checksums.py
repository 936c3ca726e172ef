"""Each sample's checksums and labels: from a manifest, or else by reading its shard."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from shardwright.cluster import in_order
from shardwright.cluster.task import TaskMeter
from shardwright.codecs.arrow import as_numpy, plain_array
from shardwright.model.findings import DataError, Finding
from shardwright.model.schema import LABELS
from shardwright.reading.index import is_recorded, made_up_keys, recorded_table
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.rows import id_of, labels_of
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.reading.shards import scan_shard
from shardwright.shards.table import Row, concatenate, label_names, labels_by_row, shard_table

_ROWS_AT_ONCE = 4096
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Item(NamedTuple):
    id: str
    split: str
    digest: int
    """Of its members' suffixes and bytes, in any order."""
    row: int


class Contents(NamedTuple):
    members: dict[str, list[int]]
    """The checksums of each suffix: one, in a sound sample."""
    labels: dict[str, Any]


class Checksums:
    def __init__(self, found: ShardSet, table: pa.Table, *, from_records: bool) -> None:
        self._table = table
        self.lacks_keys = any(made_up_keys(found, table))
        suffixes = pc.unique(pc.struct_field(pc.list_flatten(table["members"]), "suffix")).to_pylist()
        self.has_labels_apart = from_records and LABELS not in suffixes and bool(label_names(table))
        """The samples were written without their JSON, so only the table has their labels."""

    def items(self) -> list[Item]:
        splits = pc.unique(self._table["split"])
        names, numbers = splits.to_pylist(), as_numpy(pc.index_in(self._table["split"], splits)).tolist()
        columns = self._table["id"].to_pylist(), map(names.__getitem__, numbers), self._digests()
        return list(map(Item, *columns, range(len(self._table))))

    def contents(self, rows: Sequence[int]) -> Iterator[Contents]:
        wanted = self._table.take(plain_array(rows, pa.int64()))
        for start in range(0, len(wanted), _ROWS_AT_ONCE):
            part = wanted.slice(start, _ROWS_AT_ONCE)
            for records, labels in zip(part["members"].to_pylist(), labels_by_row(part), strict=True):
                members: dict[str, list[int]] = {}
                for record in records:
                    members.setdefault(record["suffix"], []).append(record["xxh3"])
                yield Contents(members, labels)

    def _digests(self) -> list[int]:
        members = pc.list_flatten(self._table["members"])
        suffixes = pc.struct_field(members, "suffix")
        distinct = pc.unique(suffixes)
        hashes = np.array([xxh3_64_intdigest(suffix.encode()) for suffix in distinct.to_pylist()], np.uint64)
        mixed = hashes[as_numpy(pc.index_in(suffixes, distinct))]
        mixed ^= as_numpy(pc.struct_field(members, "xxh3")).astype(np.uint64)
        # Stirred before the sum, or two members that swap their bytes could cancel out.
        mixed *= _ODD_MULTIPLIER
        mixed ^= mixed >> np.uint64(32)
        sums = np.concatenate([np.zeros(1, np.uint64), mixed.cumsum()])
        ends = as_numpy(pc.list_value_length(self._table["members"])).cumsum()
        digests: list[int] = np.diff(sums[ends], prepend=np.uint64(0)).tolist()
        return digests


class _Scan(NamedTuple):
    table: pa.Table
    damage: Sequence[Finding]


def checksums_of(datasets: Sequence[ShardSet], jobs: ShardJobs, *, read: bool) -> list[Checksums]:
    """The shards of all datasets are read in one run. Raises `DataError` with the damage in all of them."""
    recorded = [[shard for shard in found.shards if not read and is_recorded(shard)] for found in datasets]
    parts = [
        [recorded_table(found, shards)] if shards else []
        for found, shards in zip(datasets, recorded, strict=True)
    ]
    unread = [
        (side, shard)
        for side, found in enumerate(datasets)
        for shard in found.shards
        if read or not is_recorded(shard)
    ]
    scans = _scans([shard for _, shard in unread], jobs)
    if damage := [finding for scan in scans for finding in scan.damage]:
        raise DataError(dict.fromkeys(damage))
    for (side, _), scan in zip(unread, scans, strict=True):
        parts[side].append(scan.table)
    tables = [part[0] if len(part) == 1 else concatenate(part) for part in parts]
    return [
        Checksums(found, table, from_records=shards == found.shards)
        for found, table, shards in zip(datasets, tables, recorded, strict=True)
    ]


def _scans(shards: Sequence[ShardRef], jobs: ShardJobs) -> list[_Scan]:
    return in_order(jobs.run(_scan, shards, shards, stage="read", findings_of=lambda scan: scan.damage))


def _scan(shard: ShardRef) -> _Scan:
    meter, rows = TaskMeter(), []
    try:
        for sample in scan_shard(shard, read=True, checksums=True):
            labels = {}
            with suppress(DataError):  # JSON that does not parse still has bytes to compare.
                labels = labels_of(sample.key, sample.data)
            rows.append(Row(id_of(sample.key), sample.key, sample.members, {}, labels))
            meter.advance(samples=1, bytes=sum(member.size for member in sample.members))
    except DataError as error:
        return _Scan(concatenate([]), error.findings)
    return _Scan(shard_table(rows, shard.split, shard.name), ())
