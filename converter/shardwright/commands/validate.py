"""`shardwright.validate`: every check of a set of shards, a task a shard."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any, Literal

from shardwright.checks.across import findings_across
from shardwright.checks.defects import quality_notes
from shardwright.checks.facts import ShardCheck
from shardwright.checks.member_sets import member_list
from shardwright.checks.names import numbering_findings, partial_files
from shardwright.checks.recorded import RecordedRows
from shardwright.checks.requirement import unmet
from shardwright.checks.shard_check import ShardOrder, check_shard
from shardwright.cluster import ClusterLike, in_order
from shardwright.codecs.freed_memory import give_back_memory
from shardwright.model.findings import DataError, Finding, Severity, UsageError, fails
from shardwright.model.progress import Reporter
from shardwright.model.wording import counted
from shardwright.reading.discovery import Paths, find_shards, lone_folder, path_list
from shardwright.reading.expressions import Filter, parse_filter
from shardwright.reading.index import Detail, is_recorded, recorded_table
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.shards.table import concatenate
from shardwright.stores.fields.format.record import has_record
from shardwright.stores.objects.stats import object_store_at


@dataclass(frozen=True, kw_only=True)
class Validation:
    """What `validate` found. It is true if `ok` is."""

    path: str
    kind: Literal["shards", "objects", "fields"] = "shards"
    """What the path holds: shards, or the store of one of the samplers."""
    shards: int
    """In a store of fields, its files of chunks."""
    samples: int
    """Those that could be read. In an object store, its objects."""
    size: int
    """Of the shards as they are stored, in bytes."""
    has_manifest: bool
    """Whether every shard had a record in a manifest to be compared with."""
    quick: bool
    strict: bool
    seconds: float
    findings: list[Finding] = field(repr=False)

    @property
    def ok(self) -> bool:
        """No error was found, and with `strict` no warning either."""
        return not fails(self.findings, strict=self.strict)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.WARNING]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_note]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        counts = (counted(sum(one.severity is kind for one in self.findings), kind) for kind in Severity)
        extent = f"{counted(self.samples, 'sample')} in {self.path!r}"
        return f"<Validation of {extent}: {'passed' if self.ok else 'failed'} with {', '.join(counts)}>"

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok} | vars(self) | {"findings": [finding.to_json() for finding in self.findings]}


def validate(
    path: Paths,
    *,
    split: str | None = None,
    members: str | Iterable[str] | None = None,
    require: str | None = None,
    quick: bool = False,
    strict: bool = False,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> Validation:
    """Check shards, whoever wrote them. Problems in the data are returned, not raised. Nothing is written.

    `path` is a folder, a shard, a glob, a brace pattern, a URL, or a list of these. `members` are the
    suffixes that each sample must have, with `?` after an optional one. `require` is a filter that each must
    meet. `quick` reads headers only.
    """
    started, jobs, expected = time.monotonic(), ShardJobs(cluster, workers, reporter), member_list(members)
    result = partial(Validation, quick=quick, strict=strict)
    paths = path_list(path)
    requirement = None if require is None else parse_filter(require)
    if requirement and (object_store_at(paths) or ((store := lone_folder(paths)) and has_record(store))):
        raise UsageError("--require tests the samples of shards, and this is a store of objects or fields.")
    if store := object_store_at(paths):
        from shardwright.stores.objects.checks import check_object_store

        objects, findings = check_object_store(store, quick=quick, reporter=reporter)
        unsharded: dict[str, Any] = {"kind": "objects", "shards": 0, "size": 0, "has_manifest": False}
        seconds = time.monotonic() - started
        return result(path=str(store), samples=objects, seconds=seconds, findings=findings, **unsharded)
    if (store := lone_folder(paths)) and has_record(store):
        from shardwright.stores.fields.checks import check_field_store

        files, size, findings = check_field_store(
            store, quick=quick, cluster=cluster, workers=workers, reporter=jobs.reporter
        )
        chunked: dict[str, Any] = {"kind": "fields", "shards": files, "samples": 0, "has_manifest": False}
        seconds = time.monotonic() - started
        return result(path=str(store), size=size, seconds=seconds, findings=findings, **chunked)

    validation = validate_shards(find_shards(paths, split), jobs, expected, requirement, quick=quick)
    return replace(validation, strict=strict, seconds=time.monotonic() - started)


def validate_shards(
    found: ShardSet,
    jobs: ShardJobs,
    expected: Sequence[str] | None = None,
    requirement: Filter | None = None,
    *,
    quick: bool = False,
) -> Validation:
    started = time.monotonic()
    orders, record_findings = shard_orders(found)
    measured = [] if record_findings else [one for one in found.present if is_recorded(one, Detail.GEOMETRY)]
    unmeasured = set(found.present) - set(measured)
    # Done first, a mistake in the filter shows before the work, and the table need not be held through it.
    measure_findings = None if unmeasured else _judge_measures(found, measured, [], requirement)
    if requirement and unmeasured and quick:
        raise UsageError(
            "--require needs measures that no manifest holds for these shards. Leave out --quick."
        )
    # A dataset that was converted with --no-geometry is measured only on demand.
    orders = [
        one._replace(measure=one.shard in unmeasured and (bool(requirement) or not one.shard.record))
        for one in orders
    ]
    names = [*numbering_findings(found), *partial_files(found)]
    findings = _told(jobs.reporter, [*found.findings, *record_findings, *names])
    give_back_memory()
    checks = _check_shards(orders, jobs, quick)
    findings += (finding for check in checks for finding in check.findings)
    findings += _told(jobs.reporter, findings_across(checks, expected))
    if measure_findings is None:
        scanned = [check for check in checks if check.shard in unmeasured]
        measure_findings = _judge_measures(found, measured, scanned, requirement)
    findings += _told(jobs.reporter, measure_findings)
    if found.manifest and found.manifest.points and not (found.selection or found.journal or record_findings):
        from shardwright.stores.points.checks import check_point_store  # Zarr is slow to import.

        findings += _told(jobs.reporter, check_point_store(found.root, found.manifest, quick=quick))
    return Validation(
        quick=quick,
        strict=False,
        path=str(found.root),
        shards=len(checks),
        samples=sum(len(check.samples) for check in checks),
        size=sum(check.shard.size for check in checks),
        has_manifest=bool(checks) and all(check.recorded for check in checks),
        seconds=time.monotonic() - started,
        findings=list(dict.fromkeys(findings)),
    )


def shard_orders(found: ShardSet) -> tuple[list[ShardOrder], Sequence[Finding]]:
    """An order for each shard that is there, and why the manifest's table cannot be used, if it cannot."""
    recorded = [shard for shard in found.present if shard.record]
    try:
        table = recorded_table(found, recorded, ["key", "members"], in_pieces=True) if recorded else None
    except DataError as error:
        return list(map(ShardOrder, found.present)), error.findings
    rows = {}
    starts = accumulate((shard.samples or 0 for shard in recorded), initial=0)
    for shard, start in zip(recorded, starts, strict=False):
        assert table is not None
        rows[shard.name] = RecordedRows.of(table.slice(start, shard.samples))
    return [ShardOrder(shard, rows.get(shard.name)) for shard in found.present], ()


def _judge_measures(
    found: ShardSet, recorded: Sequence[ShardRef], scanned: Sequence[ShardCheck], requirement: Filter | None
) -> list[Finding]:
    tables = [recorded_table(found, recorded, in_pieces=True).drop_columns("members")] if recorded else []
    table = concatenate([*tables, *(check.table for check in scanned if check.table is not None)])
    return [*(unmet(requirement, table) if requirement else ()), *quality_notes(table)]


def _check_shards(orders: Sequence[ShardOrder], jobs: ShardJobs, quick: bool) -> list[ShardCheck]:
    shards = [order.shard for order in orders]
    results = jobs.run(
        partial(check_shard, quick=quick),
        orders,
        shards,
        stage="validate",
        findings_of=attrgetter("findings"),
        headers_only=quick,
        if_lost=lambda order, finding: ShardCheck(order.shard, findings=[finding]),
    )
    return in_order(results)


def _told(reporter: Reporter, findings: list[Finding]) -> list[Finding]:
    if findings:
        reporter.found(tuple(findings))
    return findings
