"""From a catalog to a folder of files."""

from __future__ import annotations

import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import xxhash

from shardwright.cluster import in_order
from shardwright.commands.extraction.forms import LAYOUT, Form
from shardwright.commands.extraction.paths import collisions, links_out, refuse_source
from shardwright.commands.extraction.record import EXTRACTED, ExtractionRecord
from shardwright.commands.extraction.result import Extraction
from shardwright.commands.extraction.stale import Stale, find_stale
from shardwright.commands.extraction.tables import METADATA, label_table, split_lists
from shardwright.commands.extraction.task import Extracted, ExtractJob, extract_samples, place_file
from shardwright.engine.context import RunContext
from shardwright.engine.guards import NO_SAMPLES
from shardwright.model.findings import DataError, Finding, fails
from shardwright.model.progress import Amount
from shardwright.model.schema import LABELS
from shardwright.reading.folder import file_infos
from shardwright.shards.manifest import SCRATCH
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.stored.reader import StoredReader

_SAMPLES_A_TASK = 200


@dataclass
class ExtractionRun:
    catalog: Catalog
    form: Form
    context: RunContext
    convert_options: dict[str, Any]
    skips: bool
    overwrite: bool
    started: float = field(default_factory=time.monotonic)

    def dry_run(self) -> Extraction:
        self._refuse_bad_plan()
        paths = self._planned
        absent = sum((self.context.out / path).info() is None for path in paths)
        problems = [problem for entry in self._entries for problem in entry.problems]
        before = ExtractionRecord.read(self.context.out)
        stale = self._stale(before, before.present(self.context.out), set(paths))
        result = self._result(
            len(self._sound), len(paths), absent, [*problems, *stale.warnings(self.context.out)]
        )
        return replace(result, removed=stale.removed, dry_run=True)

    def perform(self) -> Extraction:
        self._refuse_bad_plan()
        out, before = self.context.out, ExtractionRecord.read(self.context.out)
        present = before.present(out)
        untouched = {path for path in present if present[path]}
        is_same = before.finished and before.fingerprint == self._fingerprint
        if is_same and present.keys() == untouched == before.files.keys():
            return self._result(len(self._entries), len(before.files), 0, before.findings)
        (out / SCRATCH).remove_tree()
        ours = {*untouched.difference(before.adopted), *before.pending}
        begun, extracted = self._begin(before, present, ours), Extracted()
        try:
            self._write_files(extracted, self._incomplete_tables(before, untouched))
        except DataError:
            # The next run may have other samples, and can remove only files whose stamps it knows.
            if placed := {path: one.stamp for path, one in extracted.files.items() if one.written}:
                self.context.confirm_lease()
                replace(begun, leftovers=begun.leftovers | placed).write(out)
            raise
        stale = self._stale(before, present, extracted.files)
        stale.remove(out)
        self._finish(before, extracted, ours, stale.kept)
        written = sum(one.written for one in extracted.files.values())
        findings = [*extracted.bad, *extracted.findings, *stale.warnings(out)]
        result = self._result(len(extracted.samples), len(extracted.files), written, findings)
        return replace(result, removed=stale.removed)

    def _begin(
        self, before: ExtractionRecord, present: Iterable[str], ours: Container[str]
    ) -> ExtractionRecord:
        out, stamps = self.context.out, before.stamps
        infos = file_infos([out / path for path in self._planned])
        pending = [path for path, info in zip(self._planned, infos, strict=True) if not info or path in ours]
        others = {path: stamps[path] for path in present if path not in before.files}
        begun = replace(before, finished=False, pending=pending, leftovers=before.leftovers | others)
        begun.write(out)
        return begun

    def _finish(
        self, before: ExtractionRecord, extracted: Extracted, ours: Container[str], kept: list[str]
    ) -> None:
        out, known = self.context.out, before.stamps
        adopted = [path for path, placed in extracted.files.items() if not (placed.written or path in ours)]
        ExtractionRecord(
            to=self.form.name,
            # A skipped sample is looked at again by the next run.
            fingerprint="" if extracted.bad else self._fingerprint,
            finished=True,
            files={path: placed.stamp for path, placed in extracted.files.items()},
            findings=extracted.findings,
            adopted=[*adopted, *sorted(set(before.adopted).intersection(kept))],
            leftovers={path: known[path] for path in kept},
        ).write(out)
        (out / SCRATCH).remove_tree()

    @cached_property
    def _entries(self) -> list[Entry]:
        return list(chain.from_iterable(self.catalog.splits.values()))

    @cached_property
    def _sound(self) -> list[Entry]:
        return [entry for entry in self._entries if not entry.problems]

    @cached_property
    def _paths(self) -> list[tuple[str, str]]:
        return [(path, entry.id) for entry in self._sound for path in self.form.paths(entry)]

    @cached_property
    def _planned(self) -> list[str]:
        has_table = self.form.has_labels and LABELS in self.form.members
        return [*(path for path, _ in self._paths), *self._planned_lists, *[METADATA] * has_table]

    @cached_property
    def _planned_lists(self) -> dict[str, bytes]:
        return self._lists((entry.address.shard.split, entry.id) for entry in self._sound)

    @cached_property
    def _fingerprint(self) -> str:
        settings = self.form.name, sorted(self.form.members), self.convert_options
        digest = xxhash.xxh3_128(ascii(settings).encode())
        for entry in self._entries:
            digest.update(ascii((entry.address.shard.split, entry.stamp, bool(entry.problems))).encode())
        return digest.hexdigest()

    def _lists(self, samples: Iterable[tuple[str, str]]) -> dict[str, bytes]:
        seed = self.convert_options.get("seed", 0)
        return split_lists(self.catalog.splits, samples, seed) if self.form.name == LAYOUT else {}

    def _refuse_bad_plan(self) -> None:
        problems = [] if self.skips else [problem for entry in self._entries for problem in entry.problems]
        links = links_out(self.context.out, chain((path for path, _ in self._paths), self._planned_lists))
        if fails(findings := [*self.catalog.findings, *problems, *collisions(self._paths), *links]):
            raise DataError(findings)
        if (self.context.out / EXTRACTED).info() is None:
            refuse_source(self.context.out, set(self._planned), (entry.id for entry in self._entries))

    def _incomplete_tables(self, before: ExtractionRecord, untouched: Iterable[str]) -> set[str]:
        """The lists and the table of a run that skipped samples. This run may replace them."""
        if before.fingerprint or before.to != self.form.name or before.files.keys() - self._planned:
            return set()
        return {METADATA, *self._planned_lists}.intersection(untouched).difference(before.adopted)

    def _write_files(self, extracted: Extracted, incomplete: set[str]) -> None:
        out = self.context.out
        # The lists go first, so that `convert` sees what an unfinished layout lacks.
        for path, data in self._planned_lists.items():
            # Where samples may yet be skipped, a list that is there may turn out to be right.
            if not (self.skips and (out / path).info()):
                extracted.files[path] = place_file(
                    out, path, data, overwrite=self.overwrite or path in incomplete
                )
        for part in self._execute():
            extracted.add(part)
        self._raise_for(extracted)
        self.context.confirm_lease()
        for path, data in self._lists(extracted.samples).items():
            if path not in extracted.files or data != self._planned_lists[path]:
                is_ours = path in incomplete or (out / path).read_bytes() == self._planned_lists[path]
                extracted.files[path] = place_file(out, path, data, overwrite=self.overwrite or is_ours)
        if any(labels is not None for labels in extracted.samples.values()):
            table = label_table(extracted.samples)
            extracted.files[METADATA] = place_file(
                out, METADATA, table, overwrite=self.overwrite or METADATA in incomplete
            )

    def _raise_for(self, extracted: Extracted) -> None:
        findings = [*extracted.bad, *extracted.findings, *self.catalog.findings]
        if fails(extracted.findings):
            raise DataError(findings)
        if extracted.bad and not self.skips:
            error = DataError(findings)
            error.add_note("To extract the other samples, add --on-error skip.")
            raise error
        if not extracted.samples:
            raise DataError([NO_SAMPLES.finding("no sample is sound"), *findings])

    def _execute(self) -> list[Extracted]:
        reader, out = self.catalog.reader, self.context.out
        assert isinstance(reader, StoredReader)
        jobs = [ExtractJob(self.form, reader, out, self.overwrite, entries) for entries in self._runs()]
        session = self.context.session(len(jobs))
        results = session.run(
            extract_samples,
            jobs,
            stage="extract",
            groups=[job.entries[0].address.shard.split for job in jobs],
            files=[job.entries[0].address.file for job in jobs],
            total=Amount(shards=len(jobs), samples=len(self._entries)),
            findings_of=lambda result: [*result.bad, *result.findings],
            if_lost=lambda _, finding: Extracted(findings=[finding]),
        )
        return in_order(results)

    def _runs(self) -> Iterator[list[Entry]]:
        """Neighbours in one shard. A compressed shard is one task's, so that it is inflated once."""
        for shard, group in groupby(self._entries, lambda entry: entry.address.shard):
            entries = list(group)
            step = len(entries) if shard.is_compressed else _SAMPLES_A_TASK
            yield from (entries[start : start + step] for start in range(0, len(entries), step))

    def _stale(self, before: ExtractionRecord, present: Mapping[str, bool], wanted: Container[str]) -> Stale:
        """Only what we wrote and nobody has edited is removed."""
        removable = {path for path in present if self.overwrite and present[path]}.difference(before.adopted)
        return find_stale(self.context.out, present, wanted, removable)

    def _result(self, samples: int, files: int, written: int, findings: Sequence[Finding]) -> Extraction:
        return Extraction(
            out=str(self.context.out),
            to=self.form.name,
            samples=samples,
            files=files,
            written=written,
            removed=[],
            skipped=[finding for finding in findings if finding.is_error],
            warnings=[*self.catalog.findings, *(finding for finding in findings if not finding.is_error)],
            convert_options=self.convert_options,
            seconds=time.monotonic() - self.started,
        )
