"""The task that builds one shard. It may run twice, even at once, and gives the same bytes each time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import xxhash

from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.engine.computed import Computed, load
from shardwright.engine.corrections import REVISION
from shardwright.engine.observed import ObservedSchema
from shardwright.engine.prepare import Prepared
from shardwright.engine.receipts import Receipt, staged_file, write_receipt
from shardwright.engine.recipe import Recipe
from shardwright.engine.sinks import ComparingSink, NoSink, ShardDiffers
from shardwright.engine.time_limit import TOO_SLOW
from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import MemberRecord
from shardwright.shards.manifest import SCRATCH, ShardRecord
from shardwright.shards.shard_format import ShardWriter
from shardwright.shards.table import Row, shard_table
from shardwright.sources.base import Entry, Stamps
from shardwright.steps.pipeline.pipeline import DROPPED_BY_STEP
from shardwright.storage import Buffer, Location, Sink, io_finding

_NOTES_OF_A_KIND = 10


class Mode(Enum):
    CHECK = "look at the samples, and write nothing"
    CREATE = "write a new file"
    UPDATE = "compare with the file that is there, and replace it if it differs"
    VERIFY = "compare with the file that is there, which is not ours to replace"


@dataclass(frozen=True)
class ShardJob:
    recipe: Recipe
    out: Location
    path: str
    split: str
    entries: Sequence[Entry]
    computed: list[Computed | None]
    """For each entry, where its samples wait, if they are made already."""
    fingerprint: str
    mode: Mode
    stages: bool
    doubted: ShardRecord | None = None

    @property
    def target(self) -> Location:
        return staged_file(self.out, self.fingerprint) if self.stages else self.out / self.path


class Outcome(NamedTuple):
    receipt: Receipt | None
    """None if the shard was not built. One of no samples if all were skipped."""
    findings: list[Finding]
    rows: pa.Table | None = None
    """Of the sound samples, even where the shard was not built."""
    unchanged: bool = False
    """The file under the final name was already right."""
    differs: bool = False
    """The file under the final name is not right, and was not ours to replace."""


def build_shard(job: ShardJob) -> Outcome:
    try:
        outcome = _confirmed(job)
        if outcome is None:
            with _open_sink(job) as sink:
                outcome = _Builder(job, sink).build()
        if outcome.receipt and outcome.receipt.record.samples:
            write_receipt(job.out, outcome.receipt)
        return outcome
    except ShardDiffers:
        return Outcome(None, [], differs=True)
    except OSError as error:
        raise DataError([io_finding(error, job.out / job.path)]) from None


def _confirmed(job: ShardJob) -> Outcome | None:
    """For a doubted shard, what can be settled by its recorded checksum, without opening it."""
    if job.doubted is None or job.mode is Mode.CHECK:
        return None
    outcome = _Builder(job, NoSink()).build()
    if outcome.receipt is None:
        return outcome
    record, rows, _ = outcome.receipt
    if record.xxh3 != job.doubted.xxh3:
        return None
    return outcome._replace(receipt=Receipt(replace(record, stamp=job.doubted.stamp), rows), unchanged=True)


def _open_sink(job: ShardJob) -> Sink:
    create = partial(job.target.create, job.out / SCRATCH)
    if job.mode in (Mode.UPDATE, Mode.VERIFY):
        return ComparingSink(job.out / job.path, create if job.mode is Mode.UPDATE else None)
    return create() if job.mode is Mode.CREATE else NoSink()


class _Builder:
    def __init__(self, job: ShardJob, sink: Sink) -> None:
        self._job, self._sink = job, sink
        self._meter = TaskMeter()
        self._digest, self._size = xxhash.xxh3_64(), 0
        self._left_out: list[Finding] = []
        self._remarks: dict[Finding, None] = {}
        self._failed = job.mode is Mode.CHECK
        self._rows: list[Row] = []
        self._checksums: list[dict[str, int]] = []
        self._side_files: Stamps = {}
        self._observed = ObservedSchema()

    def build(self) -> Outcome:
        job, recipe = self._job, self._job.recipe
        # Taken first, so that a change during the comparison shows at the next run.
        before = (job.out / job.path).info() if isinstance(self._sink, ComparingSink) else None
        results = prefetch_map(
            lambda pair: load(recipe, self._meter, *pair, self._side_files),
            list(zip(job.entries, job.computed, strict=True)),
            waits_on_network=recipe.prefetches,
        )
        with closing(recipe.format.writer(self._write, job.out / SCRATCH)) as writer, closing(results):
            for entry, result in zip(job.entries, results, strict=True):
                size = self._size
                if isinstance(result, DataError):
                    # The plan has already judged the problems that the listing showed.
                    self._reject(result, passes=bool(entry.problems))
                else:
                    for prepared in result:
                        self._add(writer, prepared)
                self._meter.advance(samples=1, bytes=self._size - size)
            with self._meter.timing("writing"):
                members, details = writer.finish() if self._rows else ([], {})
                if self._rows and not self._failed:
                    self._sink.commit()
        rows = shard_table(list(map(_placed, self._rows, members, self._checksums)), job.split, job.path)
        remarks = [
            one.located(file=job.path) if one.sample else one for one in _abridged(self._remarks, job.path)
        ]
        findings = [*self._left_out, *remarks]
        if self._failed:
            return Outcome(None, findings, rows)

        unchanged = isinstance(self._sink, ComparingSink) and not self._sink.differs
        info = before if unchanged else job.target.info()
        record = ShardRecord(
            path=job.path,
            split=job.split,
            samples=len(rows),
            size=self._size,
            xxh3=self._digest.hexdigest(),
            fingerprint=job.fingerprint,
            stamp=info.stamp if info else "",
            measured=recipe.geometry,
            skipped=recipe.portable(self._left_out),
            details=details,
            findings=recipe.portable(remarks),
            checks=recipe.checks.costly,
            revision=REVISION,
            side_files=dict(sorted(self._side_files.items())),
            time_limit=recipe.time_limit if TOO_SLOW.name in (one.code for one in self._left_out) else None,
            schema=self._observed.schema(),
        )
        return Outcome(Receipt(record, rows, staged=job.stages and not unchanged), findings, rows, unchanged)

    def _add(self, writer: ShardWriter, prepared: Prepared) -> None:
        sample, remarks = prepared.sample, list[Finding]()
        for finding in sample.findings:
            (self._left_out if finding.code == DROPPED_BY_STEP.name else remarks).append(finding)
        try:
            with self._meter.timing("writing"):
                writer.add(sample)
        except DataError as error:
            self._reject(error.located(sample=sample.id))
            return
        self._rows.append(
            Row(sample.id, sample.key, (), sample.geometry or {}, sample.labels, sample.columns)
        )
        self._checksums.append(prepared.checksums)
        self._remarks |= dict.fromkeys(remarks)
        self._observed.add(sample)

    def _reject(self, error: DataError, *, passes: bool = False) -> None:
        self._left_out += error.findings
        if not (passes or self._job.recipe.passes(error.findings)):
            self._failed = True
            self._sink.discard()

    def _write(self, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            self._digest.update(buffer)
            self._size += len(buffer)
        if not self._failed:
            self._sink.write(buffers)


def _abridged(findings: Iterable[Finding], shard: str) -> Iterator[Finding]:
    """A note may hold for every sample, so the records keep the first few of a kind, and count the rest."""
    counts, last = Counter[str](), {}
    for finding in findings:
        counts[finding.code] += finding.is_note
        if counts[finding.code] > _NOTES_OF_A_KIND:
            last[finding.code] = finding
        else:
            yield finding
    for code, finding in last.items():
        cause = f"and {counts[code] - _NOTES_OF_A_KIND:,} more in this shard"
        yield replace(finding, cause=cause, sample=None, file=shard, member=None)


def _placed(row: Row, members: list[MemberRecord], checksums: dict[str, int]) -> Row:
    return row._replace(members=[MemberRecord(*member[:3], checksums[member.suffix]) for member in members])
