"""All the checks of one shard, in one pass over it. They need no cluster, and any thread may run them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from shardwright.checks.content import SampleCheck, check_sample
from shardwright.checks.facts import SampleFacts, ShardCheck
from shardwright.checks.framing import framed_samples
from shardwright.checks.indexed import Digests, compressed_findings, size_findings
from shardwright.checks.member_sets import EXTRA_MEMBER, MISSING_MEMBER
from shardwright.checks.names import skipped_entry, unsafe_name
from shardwright.checks.recorded import (
    CHECKSUM_MISMATCH,
    MISSING_SAMPLE,
    UNLISTED_SAMPLE,
    Comparison,
    RecordedRows,
    trace_damage,
)
from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.reading.refs import ShardRef
from shardwright.reading.rows import id_of
from shardwright.reading.shards import DUPLICATE_MEMBER, SCATTERED_MEMBERS, ShardSample, Skipped, scan_shard
from shardwright.shards.archive import DAMAGED_SHARD, EMPTY_SHARD, SHARD_CHANGED
from shardwright.shards.table import Row, shard_table

EMPTY_MDS_SHARD = FindingKind(
    "empty-mds-shard",
    Severity.WARNING,
    "An MDS index lists a shard of no samples, as Mosaic's writer does before an oversized first sample.",
    "Nothing is lost. To be rid of it, write the dataset with a larger size limit.",
)

_CHANGES = {
    code.name
    for code in (
        CHECKSUM_MISMATCH,
        DAMAGED_SHARD,
        DUPLICATE_MEMBER,
        EXTRA_MEMBER,
        MISSING_MEMBER,
        MISSING_SAMPLE,
        UNLISTED_SAMPLE,
    )
}
"""Findings that already explain why a file is not the recorded one."""


class ShardOrder(NamedTuple):
    """A shard to check, with its rows of the manifest's table if it has any."""

    shard: ShardRef
    rows: RecordedRows | None = None
    measure: bool = False
    """Whether its table is to have all geometry columns."""


def check_shard(
    order: ShardOrder,
    *,
    quick: bool = False,
    measure: bool = False,
    on_sample: Callable[[Row], object] | None = None,
    on_findings: Callable[[Sequence[Finding]], object] | None = None,
) -> ShardCheck:
    """Damage is returned, never raised. To cancel, raise an exception of your own from a callback.

    `on_sample` gets each sample's row of the table, with all geometry columns if `measure` is set.
    `on_findings` gets each finding once, as soon as it is known.
    """
    if quick and order.rows and not on_sample:
        with suppress(OSError):  # The scan will meet it again, and word it.
            if samples := framed_samples(order.shard, order.rows.table()):
                TaskMeter().advance(samples=len(samples))
                return ShardCheck(order.shard, samples, recorded=True)
    return _Pass(order, quick, measure or order.measure, on_sample, on_findings).run()


class _Pass:
    def __init__(
        self,
        order: ShardOrder,
        quick: bool,
        measure: bool,
        on_sample: Callable[[Row], object] | None,
        on_findings: Callable[[Sequence[Finding]], object] | None,
    ) -> None:
        self._shard, self._quick, self._measure = order.shard, quick, measure
        self._on_sample, self._on_findings = on_sample, on_findings
        self._comparison = Comparison(order.rows.members()) if order.rows else None
        self._check = ShardCheck(order.shard, recorded=order.rows is not None)
        self._digests = None if quick else Digests(order.shard.indexed_file)
        self._meter = TaskMeter()
        self._schema = order.shard.schema
        self._damage: Sequence[Finding] = ()
        self._rows: list[Row] = []
        self._told: set[Finding] = set()
        self._positions: dict[str, int] = {}
        self._shared: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        self._pictures = order.shard.stored_format.mixed_images(order.shard.indexed)

    def run(self) -> ShardCheck:
        with closing(self._scan()) as samples, closing(prefetch_map(self._look_into, samples)) as checked:
            for sample, content in checked:
                self._take(sample, content)
        if self._comparison:
            self._conclude_recorded(self._comparison)
        else:
            self._tell(self._damage)
        if not self._damage:
            self._conclude_whole()
        if not self._quick:
            self._check.table = shard_table(self._rows, self._shard.split, str(self._shard.location))
        return self._check

    def _scan(self) -> Generator[ShardSample, None, None]:
        tap = self._digests.update if self._digests else None
        checksums = self._comparison is not None
        try:
            yield from scan_shard(
                self._shard, read=not self._quick, checksums=checksums, on_skip=self._skip, tap=tap
            )
        except DataError as error:
            self._damage = [replace(f, sample=f.sample and id_of(f.sample)) for f in error.findings]

    def _skip(self, entry: Skipped) -> None:
        self._tell(filter(None, [skipped_entry(entry)]))

    def _look_into(self, sample: ShardSample) -> tuple[ShardSample, SampleCheck]:
        if self._quick:
            return sample, SampleCheck()
        self._meter.working_on(id_of(sample.key))
        with self._meter.timing("measuring"):
            content = check_sample(sample.key, sample.data, measure=self._measure, schema=self._schema)
        sample.data.clear()
        return sample, content

    def _take(self, sample: ShardSample, content: SampleCheck) -> None:
        sample_id = id_of(sample.key)
        findings = [*_name_findings(sample), *self._remember(sample_id, sample, content), *content.findings]
        if self._comparison:
            findings += self._comparison.sample(sample)
        self._tell(finding.located(sample=sample_id) for finding in findings)
        self._meter.advance(samples=1, bytes=0 if self._quick else sum(m.size for m in sample.members))
        if self._on_sample:
            self._on_sample(Row(sample_id, sample.key, sample.members, content.geometry, content.labels))

    def _remember(self, sample_id: str, sample: ShardSample, content: SampleCheck) -> Iterator[Finding]:
        """Keep the sample's facts. A key that comes back with other members is the rest of that sample."""
        samples = self._check.samples
        suffixes = tuple(dict.fromkeys(member.suffix for member in sample.members))
        forms = tuple(form for form in content.forms if form.member not in self._pictures)
        position = self._positions.setdefault(sample_id, len(samples))
        if position < len(samples) and set(suffixes).isdisjoint((earlier := samples[position]).suffixes):
            samples[position] = earlier._replace(suffixes=earlier.suffixes + suffixes, digest=None)
            cause = f"other samples lie between it and the sample's {earlier.suffixes[-1]}"
            yield SCATTERED_MEMBERS.finding(cause, member=suffixes[0])
            return
        # Most samples are alike in these, and one shared tuple is pickled and kept only once.
        suffixes, forms = self._shared.setdefault(suffixes, suffixes), self._shared.setdefault(forms, forms)
        json_id = sample_id if content.json_id in (sample_id, sample.key) else content.json_id
        if not self._quick:
            self._rows.append(Row(sample_id, sample.key, (), content.geometry, content.labels))
        samples.append(SampleFacts(sample_id, suffixes, forms, content.digest, json_id))

    def _conclude_recorded(self, comparison: Comparison) -> None:
        shard = self._shard
        assert shard.record is not None
        differs = self._digests is not None and self._digests.own != shard.record.xxh3
        traced = []
        if shard.matches_record and (differs or self._damage):
            traced = trace_damage(shard, comparison.recorded, quick=self._quick)
        self._tell(traced)
        # A scan knows only the last sample that it could read, so the trace names the place better.
        explained = {finding.code for finding in traced}
        if self._damage and DAMAGED_SHARD.name not in explained:
            self._tell(self._with_recorded_id(finding, comparison) for finding in self._damage)
        if not (self._damage and shard.matches_record):
            self._tell(comparison.unseen())
        if (differs or comparison.moved) and not self._reported_change():
            cause = "the file's checksum is not the manifest's, though each member is unchanged"
            moved = SHARD_CHANGED.finding(
                "its members do not lie where the manifest says", remedy=CHECKSUM_MISMATCH.remedy
            )
            self._tell([CHECKSUM_MISMATCH.finding(cause) if differs else moved])

    def _with_recorded_id(self, finding: Finding, comparison: Comparison) -> Finding:
        """An MDS sample that cannot be taken apart does not give its key."""
        ids, position = list(map(id_of, comparison.recorded)), len(self._check.samples)
        is_unknown = finding.sample is not None and finding.sample not in ids
        return replace(finding, sample=ids[position]) if is_unknown and position < len(ids) else finding

    def _reported_change(self) -> bool:
        return bool(self._damage) or any(finding.code in _CHANGES for finding in self._check.findings)

    def _conclude_whole(self) -> None:
        shard = self._shard
        if not self._check.samples:
            code = EMPTY_MDS_SHARD if shard.indexed and not shard.indexed.samples else EMPTY_SHARD
            self._tell([code.finding("it holds no sample")])
        if self._digests:
            self._tell(self._digests.findings(shard.location))
        self._tell(size_findings(shard))
        self._tell(compressed_findings(shard, self._digests))

    def _tell(self, findings: Iterable[Finding]) -> None:
        located = dict.fromkeys(finding.located(file=self._shard.location) for finding in findings)
        if new := [finding for finding in located if finding not in self._told]:
            self._told.update(new)
            self._check.findings += new
            if self._on_findings:
                self._on_findings(new)


def _name_findings(sample: ShardSample) -> Iterator[Finding]:
    for member in sample.members:
        if unsafe := unsafe_name(f"{sample.key}.{member.suffix}"):
            yield unsafe
            break
    # WebDataset puts suffixes in lower case.
    suffixes = [member.suffix.lower() for member in sample.members]
    if len(set(suffixes)) < len(suffixes):
        for suffix, count in Counter(suffixes).items():
            if count > 1:
                yield DUPLICATE_MEMBER.finding(f"the sample has it {count:,} times", member=suffix)
