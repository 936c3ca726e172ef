"""The task that extracts a run of samples. It may run twice, and writes only what is not already right."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.commands.extraction.forms import Form
from shardwright.engine.prepare import NO_MEMBERS
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, is_skippable
from shardwright.shards.manifest import SCRATCH
from shardwright.sources.base import Entry
from shardwright.sources.stored.reader import StoredReader
from shardwright.storage import Buffer, Location, io_finding

FILE_DIFFERS = FindingKind(
    "file-differs",
    Severity.ERROR,
    "A file in OUT has a name that `extract` needs, and other bytes. It may hold someone's edits.",
    "Move it away or choose another OUT. To replace it, add --overwrite.",
)


@dataclass(frozen=True)
class ExtractJob:
    form: Form
    reader: StoredReader
    out: Location
    overwrite: bool
    entries: list[Entry]


class Placed(NamedTuple):
    stamp: str
    written: bool


@dataclass
class Extracted:
    files: dict[str, Placed] = field(default_factory=dict)
    samples: dict[tuple[str, str], dict[str, Any] | None] = field(default_factory=dict)
    """The labels of each sound sample, by split and id."""
    bad: list[Finding] = field(default_factory=list)
    """Why the others were left out."""
    findings: list[Finding] = field(default_factory=list)
    """Warnings, and errors that are no sample's fault."""

    def add(self, other: Extracted) -> None:
        self.files |= other.files
        self.samples |= other.samples
        self.bad += other.bad
        self.findings += other.findings


def extract_samples(job: ExtractJob) -> Extracted:
    extracted, meter = Extracted(), TaskMeter()
    remote = job.reader.waits_on_network or not job.out.is_local
    with closing(
        prefetch_map(partial(_extract, job, meter), job.entries, waits_on_network=remote)
    ) as results:
        for result in results:
            extracted.add(result)
    return extracted


def place_file(out: Location, path: str, data: Buffer, *, overwrite: bool) -> Placed:
    """Raises `DataError` rather than replace other bytes."""
    file = out / path
    info = file.info()
    if info and info.size == len(data) and file.read_bytes() == data:
        return Placed(info.stamp, False)
    if info and not overwrite:
        raise FILE_DIFFERS.error("it differs from what the shards give", file=file)
    file.write_bytes(data, out / SCRATCH)
    info = file.info()
    return Placed(info.stamp if info else "", True)


def _extract(job: ExtractJob, meter: TaskMeter, entry: Entry) -> Extracted:
    meter.working_on(entry.id)
    extracted, paths = Extracted(), job.form.paths(entry)
    try:
        if entry.problems:
            raise DataError(entry.problems)
        if not paths:
            raise NO_MEMBERS.error("it has nothing to extract")
        with meter.timing("reading"):
            made = job.form.make(entry, job.reader.files(entry, job.form.reads(entry).__contains__))
    except DataError as error:
        meter.advance(samples=1)
        findings = list(error.located(sample=entry.id, file=entry.address.file).findings)
        return Extracted(bad=findings) if all(map(is_skippable, findings)) else Extracted(findings=findings)
    for path, data in zip(paths, made.contents, strict=True):
        try:
            with meter.timing("writing"):
                extracted.files[path] = place_file(job.out, path, data, overwrite=job.overwrite)
        except DataError as error:
            extracted.findings += error.located(sample=entry.id).findings
        except OSError as error:
            raise DataError([io_finding(error, job.out / path, entry.id)]) from None
    extracted.samples[entry.address.shard.split, entry.id] = made.labels
    extracted.findings += [made.warning] if made.warning else []
    meter.advance(samples=1, bytes=sum(map(len, made.contents)))
    return extracted
