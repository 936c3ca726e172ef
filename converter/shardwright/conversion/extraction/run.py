"""From a catalog to a folder of files."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import xxhash

from shardwright.cluster import WorkerLost
from shardwright.conversion.extraction.forms import Form
from shardwright.conversion.extraction.lists import split_lists
from shardwright.conversion.extraction.paths import collisions, folders_of, links_out
from shardwright.conversion.extraction.record import Record
from shardwright.conversion.extraction.result import Extraction
from shardwright.conversion.extraction.task import Extracted, ExtractJob, extract_samples, place_file
from shardwright.conversion.guards import NO_SAMPLES
from shardwright.conversion.site import Site
from shardwright.conversion.task import NEVER_SKIPPED
from shardwright.findings import DataError, Finding, fails
from shardwright.formats.manifest import SCRATCH
from shardwright.progress import Amount
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.metadata_writer import encode_metadata
from shardwright.sources.stored.reader import StoredReader
from shardwright.sources.stored.unpacking import is_compressed

METADATA = "metadata.csv"

_SAMPLES_A_TASK = 200


@dataclass
class Run:
    catalog: Catalog
    form: Form
    site: Site
    convert_options: dict[str, Any]
    skips: bool
    overwrite: bool
    started: float = field(default_factory=time.monotonic)

    def rehearse(self) -> Extraction:
        self._refuse_bad_plan()
        paths = [*(path for path, _ in self._owned), *self._lists()]
        absent = sum((self.site.out / path).info() is None for path in paths)
        problems = [problem for entry in self._entries for problem in entry.problems]
        return replace(self._result(len(paths), absent, [], problems), dry_run=True)

    def perform(self) -> Extraction:
        self._refuse_bad_plan()
        out, before = self.site.out, Record.read(self.site.out)
        untouched = before.untouched(out)
        if (
            before.finished
            and before.fingerprint == self._fingerprint
            and len(untouched) == len(before.files)
        ):
            return self._result(len(before.files), 0, [], before.findings)
        (out / SCRATCH).remove_tree()
        replace(before, finished=False).write(out)
        # The lists go first, so that `convert` sees what an unfinished layout lacks.
        extracted = self._first_lists()
        extracted.add(self._execute())
        bad = [finding for _, finding in extracted.bad]
        if fails(extracted.findings) or any(not self.skips or one.code in NEVER_SKIPPED for one in bad):
            raise DataError([*bad, *extracted.findings, *self.catalog.findings])
        left_out = {(split, finding.sample) for split, finding in extracted.bad}
        if not extracted.files.keys() - self._lists().keys():
            raise DataError([NO_SAMPLES.finding("no sample is sound"), *bad])
        self.site.confirm_lease()
        self._finish_tables(extracted, left_out)
        stale = [path for path in untouched if path not in extracted.files]
        removed = self._remove(stale) if self.overwrite and before.to == self.form.name == "layout" else []
        findings = [*bad, *extracted.findings]
        stamps = {path: before.files[path] for path in set(stale) - set(removed)}
        stamps |= {path: placed.stamp for path, placed in extracted.files.items()}
        # A skipped sample is looked at again by the next run.
        fingerprint = "" if bad else self._fingerprint
        Record(self.form.name, fingerprint, True, dict(sorted(stamps.items())), extracted.findings).write(out)
        (out / SCRATCH).remove_tree()
        written = sum(placed.written for placed in extracted.files.values())
        return self._result(len(extracted.files), written, removed, findings)

    @cached_property
    def _entries(self) -> list[Entry]:
        return list(chain.from_iterable(self.catalog.splits.values()))

    @cached_property
    def _owned(self) -> list[tuple[str, str]]:
        return [(path, e.id) for e in self._entries if not e.problems for path in self.form.paths(e)]

    @cached_property
    def _fingerprint(self) -> str:
        digest = xxhash.xxh3_128(
            ascii((self.form.name, sorted(self.form.members), self.convert_options)).encode()
        )
        for entry in self._entries:
            digest.update(ascii((entry.address.shard.split, entry.stamp, bool(entry.problems))).encode())
        return digest.hexdigest()

    def _lists(self, left_out: set[tuple[str, str | None]] | None = None) -> dict[str, bytes]:
        if self.form.name != "layout":
            return {}
        return split_lists(self.catalog.splits, self.convert_options.get("seed", 0), left_out or ())

    def _refuse_bad_plan(self) -> None:
        paths = chain((path for path, _ in self._owned), self._lists())
        problems = [] if self.skips else [problem for entry in self._entries for problem in entry.problems]
        findings = [
            *self.catalog.findings,
            *problems,
            *collisions(self._owned),
            *links_out(self.site.out, paths),
        ]
        if fails(findings):
            raise DataError(findings)

    def _first_lists(self) -> Extracted:
        """Where samples may yet be skipped, a list that is there waits until they are known."""
        out = self.site.out
        lists = {
            path: data for path, data in self._lists().items() if not (self.skips and (out / path).info())
        }
        return Extracted(
            {path: place_file(out, path, lists[path], overwrite=self.overwrite) for path in lists}
        )

    def _finish_tables(self, extracted: Extracted, left_out: set[tuple[str, str | None]]) -> None:
        out, planned, tables = self.site.out, self._lists(), self._lists(left_out)
        if extracted.labels and (self.form.name == "layout" or any(extracted.labels.values())):
            tables[METADATA] = encode_metadata(dict(sorted(extracted.labels.items())))
        for path, data in tables.items():
            if path not in extracted.files or data != planned[path]:
                is_ours = path in planned and (out / path).read_bytes() == planned[path]
                extracted.files[path] = place_file(out, path, data, overwrite=self.overwrite or is_ours)

    def _execute(self) -> Extracted:
        reader, out = self.catalog.reader, self.site.out
        assert isinstance(reader, StoredReader)
        jobs = [ExtractJob(self.form, reader, out, self.overwrite, entries) for entries in self._runs()]
        session = self.site.session(len(jobs))
        splits = [job.entries[0].address.shard.split for job in jobs]
        total = Amount(shards=len(jobs), samples=len(self._entries))
        parts: dict[int, Extracted] = {}
        with closing(
            session.run(extract_samples, jobs, stage="extract", groups=splits, total=total)
        ) as results:
            for number, result in results:
                if isinstance(result, WorkerLost):
                    result = Extracted(findings=[result.finding(jobs[number].entries[0].address.file)])
                session.found([*(finding for _, finding in result.bad), *result.findings])
                parts[number] = result
        extracted = Extracted()
        for number in sorted(parts):
            extracted.add(parts[number])
        return extracted

    def _runs(self) -> Iterator[list[Entry]]:
        """Neighbours in one shard. A compressed shard is one task's, so that it is inflated once."""
        for shard, group in groupby(self._entries, lambda entry: entry.address.shard):
            entries = list(group)
            step = len(entries) if is_compressed(shard) else _SAMPLES_A_TASK
            yield from (entries[start : start + step] for start in range(0, len(entries), step))

    def _remove(self, paths: list[str]) -> list[str]:
        out = self.site.out
        inside = [path for path in paths if out.contains(out / path)]
        for path in inside:
            (out / path).remove()
        for folder in sorted(folders_of(inside), reverse=True):
            (out / folder).remove_if_empty()
        return inside

    def _result(self, files: int, written: int, removed: list[str], findings: list[Finding]) -> Extraction:
        skipped = [finding for finding in findings if finding.is_error]
        return Extraction(
            out=str(self.site.out),
            to=self.form.name,
            samples=len(self._entries) - len({(finding.file, finding.sample) for finding in skipped}),
            files=files,
            written=written,
            removed=removed,
            skipped=skipped,
            warnings=[*self.catalog.findings, *(finding for finding in findings if not finding.is_error)],
            convert_options=self.convert_options,
            seconds=time.monotonic() - self.started,
        )
