"""The shards that a command reads, and their sample table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from shardwright.engine.context import RunContext, io_errors_as_findings
from shardwright.engine.guards import refuse_nesting
from shardwright.model.findings import DataError, Finding, Severity, is_skippable
from shardwright.reading.discovery import Paths, find_shards
from shardwright.reading.index import (
    Detail,
    Scan,
    Scans,
    indexes_by_name,
    is_recorded,
    recorded_table,
    scan_here,
)
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.table import GEOMETRY_TYPES, concatenate
from shardwright.storage import Location

_BYTES_SCANNED_HERE = 64_000_000


class Indexed(NamedTuple):
    table: pa.Table
    unreadable: list[Finding]
    """Why some rows have no labels or no geometry."""


def find_input(path: Paths, out: Location) -> ShardSet:
    """Shards that are all there, and that lie apart from `out`."""
    with io_errors_as_findings(out):
        found = find_shards(path)
    refuse_nesting(out, places_of(found))
    found.require_whole()
    return found


def places_of(found: ShardSet) -> list[Location]:
    """What is read: a whole dataset, or else only the files named, so that OUT may lie beside them."""
    if found.manifest or not found.selection:
        # A split's folder may be a link to another disk.
        folders = dict.fromkeys(shard.location.parent for shard in found.shards)
        return [found.root, *(folder for folder in folders if not found.root.contains(folder))]
    return [shard.location for shard in found.shards]


def index_input(found: ShardSet, detail: Detail, context: RunContext) -> Indexed:
    """A row for each sample, from the records where they are enough. Raises `DataError` for damage."""
    unknown = [shard for shard in found.shards if not is_recorded(shard, detail)]
    if not unknown:
        return Indexed(recorded_table(found, found.shards), [])
    scanned = indexes_by_name(unknown, detail, partial(_scan, context))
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


def tolerated(findings: Iterable[Finding], skips: bool) -> list[Finding]:
    """Errors that `--on-error skip` turns into warnings."""
    return [
        replace(one, severity=Severity.WARNING) if skips and is_skippable(one) else one for one in findings
    ]


def _scan(context: RunContext, scan: Scan, shards: list[ShardRef]) -> Scans:
    if sum(shard.size for shard in shards) <= _BYTES_SCANNED_HERE:
        return scan_here(scan, shards)
    return context.session(len(shards)).run(scan, shards, stage="index", groups=[s.split for s in shards])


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
