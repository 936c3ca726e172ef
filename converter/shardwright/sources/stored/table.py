"""The sample table of shards that are read as a source, and what their records say."""

from __future__ import annotations

from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.model.findings import DataError, Finding
from shardwright.reading.index import (
    Detail,
    RunScans,
    indexes_by_name,
    is_recorded,
    recorded_table,
)
from shardwright.reading.refs import ShardSet
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.table import GEOMETRY_TYPES, concatenate
from shardwright.storage import Location


class Indexed(NamedTuple):
    table: pa.Table
    unreadable: list[Finding]
    """Why some rows have no labels or no geometry."""


def places_of(found: ShardSet) -> list[Location]:
    """What is read: a whole dataset, or else only the files named, so that OUT may lie beside them."""
    if found.manifest or not found.selection:
        # A split's folder may be a link to another disk.
        folders = dict.fromkeys(shard.location.parent for shard in found.shards)
        return [found.root, *(folder for folder in folders if not found.root.contains(folder))]
    return [shard.location for shard in found.shards]


def source_options(found: ShardSet) -> dict[str, Any]:
    """What a dataset's samples were made with, such as `points`. A copy of them was made with the same."""
    options = found.manifest.options if found.manifest else {}
    return {k: v for k, v in options.items() if k not in ("format", "compression", "hashes", "members")}


def stored_table(found: ShardSet, detail: Detail, scan: RunScans) -> Indexed:
    """A row for each sample, from the records where they are enough. Raises `DataError` for damage."""
    unknown = [shard for shard in found.shards if not is_recorded(shard, detail)]
    if not unknown:
        return Indexed(recorded_table(found, found.shards), [])
    scanned = indexes_by_name(unknown, detail, scan)
    if damage := [finding for index in scanned.values() for finding in index.damage]:
        raise DataError(damage)
    recorded = [shard for shard in found.shards if is_recorded(shard)]
    rows, start, tables = recorded_table(found, recorded) if recorded else None, 0, []
    for shard in found.shards:
        table = scanned[shard.name].table if shard.name in scanned else None
        if rows is not None and shard.record and is_recorded(shard):
            own, start = rows.slice(start, shard.record.samples), start + shard.record.samples
            table = own if table is None else _with_geometry(own, table)
        tables.append(table)
    return Indexed(concatenate(tables), [finding for one in scanned.values() for finding in one.findings])


def _with_geometry(recorded: pa.Table, scanned: pa.Table) -> pa.Table:
    """A scan takes its checksums from what is there, so the recorded ones are kept to hold the copy to."""
    if scanned["key"] != recorded["key"]:
        raise SHARD_CHANGED.error(
            "it holds other samples than its records", file=recorded["shard"][0].as_py()
        )
    for name in GEOMETRY_TYPES:
        if scanned[name].null_count < len(scanned):
            recorded = recorded.set_column(recorded.column_names.index(name), name, scanned[name])
    return recorded
