"""The shards of a dataset with what is known of each. Threads add to it, and take snapshots of it."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from shardwright.codecs.findings_csv import read_findings
from shardwright.commands.inspection.columns import JoinedRows
from shardwright.commands.inspection.known_shard import KnownShard
from shardwright.commands.inspection.sample import MemberReader, fault_of
from shardwright.commands.inspection.snapshot import ShardStatus, Snapshot
from shardwright.model.findings import DataError, Finding
from shardwright.reading.index import Detail, recorded_table
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.shards.manifest import DAMAGED_RECORD, FINDINGS
from shardwright.shards.table import concatenate
from shardwright.storage import io_finding

_OPEN_SHARDS = 4
_DROPPED = ("duplicate-dropped", "dropped-by-step")
"""The codes of the notes that a run left a sample out. Their modules are slow to import."""


class KnownDataset:
    def __init__(self, found: ShardSet, open_shard: Callable[[ShardRef], MemberReader]) -> None:
        self.found = found
        self.shards = {ref.name: KnownShard(ref) for ref in found.shards}
        self.across: Sequence[Finding] = ()
        """The findings from comparing the samples of the shards that have been validated."""
        self.revision = 0
        self._lock, self._reading_records = threading.Lock(), threading.Lock()
        self._records_read: ShardSet | None = None
        self._record_findings: Sequence[Finding] = ()
        self._run_findings: Sequence[Finding] = ()
        self._open = lru_cache(_OPEN_SHARDS)(open_shard)
        self._joined = JoinedRows([], concatenate([]))

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._lock:
            yield
            self.revision += 1

    def update(self, found: ShardSet) -> bool:
        """Take a new listing of the shards, and return whether anything has changed."""
        if found == self.found:
            return False
        with self.changing():
            before, self.found = self.shards, found
            self.shards = {ref.name: _carried_over(before.get(ref.name), ref) for ref in found.shards}
            if any(known.check and self.shards.get(name) is not known for name, known in before.items()):
                self.across = ()
        return True

    def read_records(self) -> None:
        """Give each shard its rows of the manifest's table. If the table is damaged, a scan lists them."""
        with self._reading_records:
            with self._lock:
                found, shards = self.found, [known for known in self.shards.values() if known.ref.record]
            if found is self._records_read:
                return
            self._records_read, table, findings = found, None, list[Finding]()
            try:
                table = recorded_table(found, [known.ref for known in shards]) if shards else None
            except DataError as error:
                findings += error.findings
            except OSError as error:
                findings.append(io_finding(error))
            run_findings = _findings_of_last_run(found)
            with self.changing():
                self._record_findings, self._run_findings, start = findings, run_findings, 0
                if table is not None:
                    parts = []
                    for known in shards:
                        parts.append(table.slice(start, known.ref.samples))
                        known.take_record(parts[-1])
                        start += len(parts[-1])
                    self._joined = JoinedRows(parts, table)

    def report(self, ref: ShardRef, sample_id: str, findings: Sequence[Finding]) -> None:
        """Keep the findings made while one sample was shown."""
        known = self.shards.get(ref.name)
        if not findings or known is None or known.ref != ref:
            return
        kept = {fault_of(finding) for finding in known.previewed if finding.sample == sample_id}
        if new := [replace(f, sample=sample_id, file=ref.name) for f in findings if fault_of(f) not in kept]:
            with self.changing():
                known.previewed += tuple(new)

    def snapshot(self, *, with_last_run: bool = True) -> Snapshot:
        with self._lock:
            revision, found, joined = self.revision, self.found, self._joined
            shards = [replace(known, found=list(known.found)) for known in self.shards.values()]
            first, last = [*found.findings, *self._record_findings], self.across
        parts = [known.rows for known in shards if known.rows is not None]
        if not joined.is_of(parts):
            joined = self._joined = JoinedRows(parts, concatenate(parts))
        findings = self.relative([*first, *(f for known in shards for f in known.findings), *last])
        found_again = {(finding.code, finding.sample) for finding in findings}
        recorded = [
            finding for finding in self._run_findings if (finding.code, finding.sample) not in found_again
        ]
        statuses = list(_statuses(shards, findings))
        return Snapshot(
            revision,
            statuses,
            joined.table,
            [*findings, *recorded] if with_last_run else findings,
            found.journal is not None,
            not (found.selection or found.journal) and all(shard.is_listed for shard in statuses),
            frozenset(finding for finding in recorded if finding.is_error or finding.code in _DROPPED),
            joined.members,
            self._open,
            joined,
            self.report,
        )

    def relative(self, findings: Iterable[Finding]) -> list[Finding]:
        """Without repeats, and with shard paths made relative to the root."""
        names = {str(ref.location): ref.name for ref in self.found.shards}
        return list(dict.fromkeys(replace(f, file=names[f.file]) if f.file in names else f for f in findings))

    def close(self) -> None:
        self._open.cache_clear()


def _findings_of_last_run(found: ShardSet) -> list[Finding]:
    file = found.root / FINDINGS
    if found.selection or not (found.manifest or found.journal):
        return []
    try:
        return read_findings(file) if file.exists() else []
    except ValueError as error:
        return [DAMAGED_RECORD.finding(f"it cannot be read: {error}", file=file)]
    except OSError as error:
        return [io_finding(error)]


def _carried_over(known: KnownShard | None, ref: ShardRef) -> KnownShard:
    if known and known.ref == ref:
        return known
    # When a run ends, its shards get records. Their rows stay in view until those are read.
    is_same_file = known is not None and (known.ref.size, known.ref.stamp) == (ref.size, ref.stamp)
    return KnownShard(ref, known.rows if known and is_same_file else None)


def _statuses(shards: Sequence[KnownShard], findings: Sequence[Finding]) -> Iterator[ShardStatus]:
    about = defaultdict(list)
    for finding in findings:
        about[finding.file].append(finding)
    rows = range(0)
    for known in shards:
        ref, is_listed = known.ref, not known.lacks(Detail.OFFSETS)
        rows = range(rows.stop, rows.stop + (0 if known.rows is None else len(known.rows)))
        yield ShardStatus(
            ref.name,
            ref.split,
            ref.size,
            len(rows) if is_listed else ref.samples or len(rows) or None,
            rows,
            known.state(about[ref.name]),
            is_listed,
            known.is_searched,
            ref,
            known.is_recorded,
        )
