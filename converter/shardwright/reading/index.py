"""The sample table of any shards: from the manifest where it still holds, or else scanned and cached."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from enum import IntEnum
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import MemberRecord
from shardwright.reading import cache
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.shards import Rename, key_prefix, scan_shard, split_name
from shardwright.shards.manifest import DAMAGED_RECORD, TABLE
from shardwright.shards.table import Row, concatenate, read_table, shard_table

_SCANS_AT_ONCE = 8


class Detail(IntEnum):
    """How much a table must hold. Each level includes those before it."""

    OFFSETS = 0
    """Ids, keys and members, from headers alone."""
    LABELS = 1
    GEOMETRY = 2


class ShardIndex(NamedTuple):
    shard: ShardRef
    detail: Detail
    table: pa.Table
    """A row for each sample that came before any damage."""
    findings: tuple[Finding, ...] = ()
    """Why some samples have no labels or no geometry."""
    damage: tuple[Finding, ...] = ()
    """Why the shard could not be read to its end."""


Scan = Callable[[ShardRef], ShardIndex]
Scans = Generator[tuple[int, ShardIndex], None, None]
RunScans = Callable[[Scan, list[ShardRef]], Scans]
"""Applies a scan to each shard, and gives each result with the shard's number, in any order."""


def sample_table(
    found: ShardSet,
    detail: Detail = Detail.LABELS,
    columns: Sequence[str] | None = None,
    *,
    rename: Rename | None = None,
    unreadable: list[Finding] | None = None,
) -> pa.Table:
    """The rows of all shards, in order, built in this process. Raises `DataError` for a damaged shard.

    `columns` are those of `shards.table.SCHEMA` that are needed. The table may have others too.
    `unreadable` is told why some rows have no labels or no geometry.
    """
    parts = []
    for recorded, run in groupby(found.present, lambda shard: rename is None and is_recorded(shard, detail)):
        shards = list(run)
        if recorded:
            parts.append(recorded_table(found, shards, columns))
            continue
        for _, index in scan_here(partial(shard_index, detail=detail, rename=rename), shards):
            if index.damage:
                raise DataError(index.damage)
            parts.append(index.table)
            if unreadable is not None:
                unreadable += index.findings
    return parts[0] if len(parts) == 1 else concatenate(parts)


def is_recorded(shard: ShardRef, detail: Detail = Detail.LABELS) -> bool:
    """Whether the manifest's table has this shard's rows, in this detail."""
    return shard.matches_record and (detail < Detail.GEOMETRY or bool(shard.record and shard.record.measured))


def recorded_table(
    found: ShardSet,
    shards: Sequence[ShardRef],
    columns: Sequence[str] | None = None,
    *,
    in_pieces: bool = False,
) -> pa.Table:
    """The rows that `samples.parquet` has for these shards, each of which has a record. No shard is read."""
    assert found.manifest is not None
    table = read_table(found.root, found.manifest, columns, in_pieces=in_pieces)
    records = found.manifest.shards
    if len(table) != found.manifest.samples or any(record.samples < 0 for record in records):
        raise DAMAGED_RECORD.error(
            f"it has {len(table):,} rows, and the manifest counts {found.manifest.samples:,} samples",
            file=found.root / TABLE,
        )
    if [shard.name for shard in shards] == [record.path for record in records]:
        return table
    starts = accumulate((record.samples for record in records), initial=0)
    spans = {record.path: (start, record.samples) for record, start in zip(records, starts, strict=False)}
    return pa.concat_tables([table.slice(0, 0), *(table.slice(*spans[shard.name]) for shard in shards)])


def made_up_keys(found: ShardSet, table: pa.Table) -> list[bool]:
    """For each row, whether its key only tells its place in an MDS shard that holds no keys."""
    prefixes = {shard.name: f"{key_prefix(shard)}-" for shard in found.shards if _may_lack_keys(shard)}
    if not prefixes:
        return [False] * len(table)
    rows = zip(table["key"].to_pylist(), table["shard"].to_pylist(), strict=True)
    return [shard in prefixes and key.startswith(prefixes[shard]) for key, shard in rows]


def _may_lack_keys(shard: ShardRef) -> bool:
    return not shard.record and shard.stored_format.may_lack_keys(shard.indexed)


def regrouped(table: pa.Table, shards: Sequence[ShardRef], rename: Rename) -> pa.Table:
    """The offsets that a scan with `rename` would find, from these shards' recorded rows, with checksums."""
    tables, start = [], 0
    for shard in shards:
        recorded = table.slice(start, shard.samples).select(["key", "members"]).to_pylist()
        start += len(recorded)
        rows: list[Row] = []
        members: list[MemberRecord] = []
        for row in recorded:
            earlier = len(rows) if shard.stored_format.marks_sample_ends else 0
            for member in row["members"]:
                name = rename(f"{row['key']}.{member['suffix']}")
                if parts := name and split_name(name):
                    if len(rows) == earlier or rows[-1].key != parts[0]:
                        members = []
                        rows.append(Row(parts[0], parts[0], members, {}, {}))
                    members.append(MemberRecord(**member | {"suffix": parts[1]}))
        tables.append(shard_table(rows, shard.split, shard.name))
    return concatenate(tables)


def scan_here(scan: Scan, shards: list[ShardRef]) -> Generator[tuple[int, ShardIndex], None, None]:
    """In order, several at a time, since a scan mostly waits for its store."""
    pool = ThreadPoolExecutor(_SCANS_AT_ONCE, thread_name_prefix="shardwright-scan")
    try:
        yield from enumerate(pool.map(scan, shards))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def indexes_by_name(shards: Sequence[ShardRef], detail: Detail, run: RunScans) -> dict[str, ShardIndex]:
    """Each shard's index in order: from the cache, or else from a scan that `run` has done somewhere."""
    indexes = {shard.name: index for shard in shards if (index := cached_index(shard, detail))}
    unknown = [shard for shard in shards if shard.name not in indexes]
    with closing(run(partial(scan_index, detail=detail), unknown)) as scans:
        for number, result in scans:
            indexes[unknown[number].name] = remember(result)
    return {shard.name: indexes[shard.name] for shard in shards}


def shard_index(shard: ShardRef, detail: Detail = Detail.LABELS, rename: Rename | None = None) -> ShardIndex:
    """One shard's rows from the cache, or else from a scan that is then cached. Damage does not raise."""
    if rename:
        return scan_index(shard, detail, rename)
    return cached_index(shard, detail) or remember(scan_index(shard, detail))


def cached_index(shard: ShardRef, detail: Detail) -> ShardIndex | None:
    for level in list(Detail)[detail:]:
        if stored := cache.load(shard, level.name.lower()):
            return ShardIndex(shard, level, stored[0], tuple(map(Finding.from_json, stored[1])))
    return None


def remember(index: ShardIndex) -> ShardIndex:
    if not index.damage:
        notes = [finding.to_json() for finding in index.findings]
        cache.store(index.shard, index.detail.name.lower(), index.table, notes)
    return index


def scan_index(
    shard: ShardRef,
    detail: Detail,
    rename: Rename | None = None,
    on_rows: Callable[[Sequence[Row]], object] | None = None,
) -> ShardIndex:
    """Read one shard, and only as much of it as the detail needs. Any worker can run this.

    `on_rows` gets the rows so far after each sample, and may raise to stop the scan.
    """
    from shardwright.cluster.task import TaskMeter
    from shardwright.reading.rows import geometry_of, holds_geometry, holds_labels, id_of, labels_of

    def needed(suffix: str) -> bool:
        return (detail >= Detail.LABELS and holds_labels(suffix)) or (
            detail >= Detail.GEOMETRY and holds_geometry(suffix)
        )

    def attempt(key: str, work: Callable[..., Mapping[str, Any]], *arguments: object) -> Mapping[str, Any]:
        try:
            return work(*arguments)
        except DataError as error:
            findings.extend(error.located(sample=key, file=shard.location).findings)
            return {}

    meter = TaskMeter()
    rows: list[Row] = []
    findings: list[Finding] = []
    damage: tuple[Finding, ...] = ()
    try:
        for sample in scan_shard(shard, read=needed, checksums=True, rename=rename):
            key, data = sample.key, sample.data
            meter.advance(samples=1, bytes=sum(map(len, data.values())))
            geometry = attempt(key, geometry_of, data) if any(map(holds_geometry, data)) else {}
            rows.append(Row(id_of(key), key, sample.members, geometry, attempt(key, labels_of, key, data)))
            if on_rows:
                on_rows(rows)
    except DataError as error:
        damage = error.findings
    return ShardIndex(shard, detail, shard_table(rows, shard.split, shard.name), tuple(findings), damage)
