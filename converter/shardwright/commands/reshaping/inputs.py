"""The shards that a command reads, and their sample table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from shardwright.engine.context import RunContext, io_errors_as_findings
from shardwright.engine.guards import refuse_nesting
from shardwright.model.findings import Finding, Severity, is_skippable
from shardwright.reading.discovery import Paths, find_shards
from shardwright.reading.index import (
    Detail,
    Scan,
    Scans,
    scan_here,
)
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.sources.stored.table import Indexed, places_of, stored_table
from shardwright.storage import Location

_BYTES_SCANNED_HERE = 64_000_000


def find_input(path: Paths, out: Location) -> ShardSet:
    """The shards at `path`. Raises if one is missing, or if they overlap `out`."""
    with io_errors_as_findings(out):
        found = find_shards(path)
    refuse_nesting(out, places_of(found))
    found.require_whole()
    return found


def index_input(found: ShardSet, detail: Detail, context: RunContext) -> Indexed:
    return stored_table(found, detail, partial(_scan, context))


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
