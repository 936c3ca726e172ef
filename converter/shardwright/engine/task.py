"""The task that builds one shard. It may run twice, even at once, and gives the same bytes each time."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import xxhash

from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.engine.prepare import OUT_OF_MEMORY, Prepared, prepare
from shardwright.engine.receipts import Receipt, staged_file, write_receipt
from shardwright.engine.recipe import Recipe
from shardwright.engine.sinks import ComparingSink, NoSink, ShardDiffers
from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import MemberRecord
from shardwright.shards.manifest import SCRATCH, ShardRecord
from shardwright.shards.shard_format import ShardWriter
from shardwright.shards.table import Row, shard_table
from shardwright.sources.base import Entry
from shardwright.storage import Buffer, Location, Sink, io_finding
from shardwright.storage.errors import IO_FAILED

# These say nothing of the sample itself, so they never cost it its place in the dataset.
NEVER_SKIPPED = frozenset({IO_FAILED.name, OUT_OF_MEMORY.name})


@dataclass(frozen=True)
class ShardJob:
    recipe: Recipe
    out: Location
    path: str
    split: str
    entries: list[Entry]
    fingerprint: str
    check_only: bool = False
    compares: bool = False
    may_replace: bool = False
    stages: bool = False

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
        with _open_sink(job) as sink:
            return _Builder(job, sink).build()
    except ShardDiffers:
        return Outcome(None, [], differs=True)
    except OSError as error:
        raise DataError([io_finding(error, job.out / job.path)]) from None


def _open_sink(job: ShardJob) -> Sink:
    if job.check_only:
        return NoSink()
    create = partial(job.target.create, job.out / SCRATCH)
    return (
        ComparingSink(job.out / job.path, create if job.may_replace else None) if job.compares else create()
    )


class _Builder:
    def __init__(self, job: ShardJob, sink: Sink) -> None:
        self._job, self._sink = job, sink
        self._meter = TaskMeter()
        self._digest, self._size = xxhash.xxh3_64(), 0
        self._findings: list[Finding] = []
        self._failed = job.check_only
        self._rows: list[Row] = []
        self._checksums: list[dict[str, int]] = []

    def build(self) -> Outcome:
        job, recipe = self._job, self._job.recipe
        # Taken first, so that a change during the comparison shows at the next run.
        before = (job.out / job.path).info() if job.compares else None
        prepared = prefetch_map(
            partial(prepare, recipe, self._meter),
            job.entries,
            waits_on_network=recipe.reader.waits_on_network,
        )
        with closing(recipe.format.writer(self._write, job.out / SCRATCH)) as writer, closing(prepared):
            for item in prepared:
                size = self._size
                self._add(writer, item)
                self._meter.advance(samples=1, bytes=self._size - size)
            with self._meter.timing("writing"):
                members, details = writer.finish() if self._rows else ([], {})
                if self._rows and not self._failed:
                    self._sink.commit()
        rows = shard_table(list(map(_placed, self._rows, members, self._checksums)), job.split, job.path)
        if self._failed:
            return Outcome(None, self._findings, rows)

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
            skipped=recipe.portable(self._findings),
            details=details,
        )
        receipt = Receipt(record, rows, staged=job.stages and not unchanged)
        if record.samples:
            write_receipt(job.out, receipt)
        return Outcome(receipt, self._findings, rows, unchanged)

    def _add(self, writer: ShardWriter, item: Prepared | DataError) -> None:
        if isinstance(item, DataError):
            self._reject(item)
            return
        sample = item.sample
        try:
            with self._meter.timing("writing"):
                writer.add(sample)
        except DataError as error:
            self._reject(error.located(sample=sample.id))
            return
        self._rows.append(Row(sample.id, sample.key, (), item.geometry, sample.labels))
        self._checksums.append(item.checksums)

    def _reject(self, error: DataError) -> None:
        self._findings += error.findings
        if not self._job.recipe.skips or any(finding.code in NEVER_SKIPPED for finding in error.findings):
            self._failed = True
            self._sink.discard()

    def _write(self, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            self._digest.update(buffer)
            self._size += len(buffer)
        if not self._failed:
            self._sink.write(buffers)


def _placed(row: Row, members: list[MemberRecord], checksums: dict[str, int]) -> Row:
    return row._replace(members=[MemberRecord(*member[:3], checksums[member.suffix]) for member in members])
