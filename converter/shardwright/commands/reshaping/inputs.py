"""The shards that a command reads, and their sample table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from shardwright.engine.context import RunContext, io_errors_as_findings
from shardwright.engine.guards import refuse_nesting
from shardwright.model.findings import Finding, Severity, UsageError, is_skippable
from shardwright.reading.discovery import Paths, find_shards
from shardwright.reading.index import (
    Detail,
    Scan,
    Scans,
    scan_here,
)
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.rows import holds_geometry
from shardwright.reading.sizes import MEASURED
from shardwright.shards.table import LABEL_PREFIX, label_names
from shardwright.sources.stored.table import Indexed, places_of, stored_table
from shardwright.storage import Location

_BYTES_SCANNED_HERE = 64_000_000
_FROM_HEADERS = {"id", "key", "split", "shard"}


def find_input(path: Paths, out: Location) -> ShardSet:
    """The shards at `path`. Raises if one is missing, or if they overlap `out`."""
    with io_errors_as_findings(out):
        found = find_shards(path)
    refuse_nesting(out, places_of(found))
    found.require_whole()
    return found


def index_input(found: ShardSet, detail: Detail, context: RunContext) -> Indexed:
    return stored_table(found, detail, partial(_scan, context))


def table_with(
    found: ShardSet, context: RunContext, *, columns: Iterable[str] = (), labels: Sequence[str] = ()
) -> Indexed:
    """Reads as little as these names need. For one of `labels`, a label goes before a measure of its name."""
    names = set(columns) - _FROM_HEADERS
    if names & MEASURED:
        return index_input(found, Detail.GEOMETRY, context)
    if not names and not labels:
        return Indexed(index_input(found, Detail.OFFSETS, context).table, [])
    table, unreadable = index_input(found, Detail.LABELS, context)
    if MEASURED.intersection(labels) - set(label_names(table)):
        return index_input(found, Detail.GEOMETRY, context)
    # A cached index may have findings about arrays too, which do not bear on these names.
    return Indexed(table, [finding for finding in unreadable if not holds_geometry(finding.member or "")])


def column_named(table: pa.Table, name: str, option: str) -> str:
    for column in (LABEL_PREFIX + name, name):
        if column in table.column_names and column != "members":
            return column
    labels = ", ".join(label_names(table)[:20]) or "none"
    raise UsageError(f"{option}: there is no label or column {name!r}. The labels are: {labels}.")


def tolerated(findings: Iterable[Finding], skips: bool) -> list[Finding]:
    """Errors that `--on-error skip` turns into warnings."""
    return [
        replace(one, severity=Severity.WARNING) if skips and is_skippable(one) else one for one in findings
    ]


def _scan(context: RunContext, scan: Scan, shards: list[ShardRef]) -> Scans:
    if sum(shard.size for shard in shards) <= _BYTES_SCANNED_HERE:
        return scan_here(scan, shards)
    groups, files = [shard.split for shard in shards], [shard.location for shard in shards]
    return context.session(len(shards)).run(scan, shards, stage="index", groups=groups, files=files)
