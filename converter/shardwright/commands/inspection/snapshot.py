"""All that is known of a dataset at one moment. Nothing in it changes, so any thread may read it."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.checks.facts import SampleFacts, ShardCheck
from shardwright.checks.member_sets import member_findings
from shardwright.codecs.arrow import plain_array, valid_utf8
from shardwright.codecs.findings_csv import write_findings
from shardwright.commands.inspection.columns import JoinedRows, with_findings
from shardwright.commands.inspection.contents import MemberSummary, summarise
from shardwright.commands.inspection.defects import SEARCHED
from shardwright.commands.inspection.loose_files import FILES, side_files_of
from shardwright.commands.inspection.sample import InspectedSample, MemberReader, disagrees, read_sample
from shardwright.commands.inspection.saving import export_ids, export_table, unused
from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import MemberRecord
from shardwright.reading.refs import ShardRef
from shardwright.reading.schema import recorded_schema
from shardwright.shards.table import GEOMETRY_TYPES, LABEL_PREFIX, label_names, step_columns
from shardwright.storage import locate

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LONGEST_CAPTION = 1 << 20
_PEERS = 200
"""A sample's members are compared with those of this many others."""


@dataclass(frozen=True, slots=True)
class ShardStatus:
    path: str
    """Relative to the dataset's root. Findings about the shard have it as their `file`."""
    split: str
    size: int
    samples: int | None
    """None until it is listed, unless a manifest or an index says."""
    rows: range
    """Its rows of the snapshot's table."""
    state: str
    """`unchecked`, `sound`, `warnings` or `damaged`."""
    is_listed: bool
    is_searched: bool
    """Whether `Inspection.search_defects` has been through it."""
    _ref: ShardRef = field(repr=False)
    _is_recorded: bool = field(repr=False)

    @property
    def stamp(self) -> str:
        """It changes when the file is written anew."""
        return f"{self.size} {self._ref.stamp}"


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: int
    shards: Sequence[ShardStatus]
    table: pa.Table
    """A row a sample, with the columns of `stats`. It stays the same object until a row changes."""
    findings: Sequence[Finding]
    unfinished: bool
    """Whether a run is still writing the dataset, or was broken off."""
    _is_whole: bool = field(repr=False)
    """Whether every sample of the dataset is listed."""
    _left_out: frozenset[Finding] = field(repr=False)
    """The findings about samples that the last run did not write. A listed one may have the same id."""
    _members: pa.ChunkedArray = field(repr=False)
    _open: Callable[[ShardRef], MemberReader] = field(repr=False)
    _joined: JoinedRows = field(repr=False)
    _report: Callable[[ShardRef, str, Sequence[Finding]], None] = field(repr=False)

    @cached_property
    def extended_table(self) -> pa.Table:
        """`table` with the columns `extent`, `bytes`, `members`, `defects` and `findings`."""
        return with_findings(self._joined.with_defects, self.findings_by_row)

    @property
    def names(self) -> pa.ChunkedArray:
        """What lists call each row: its id, or `SPLIT/ID` if another split has that id too."""
        return self._joined.names

    def mark_names(self, rows: Sequence[int] | NDArray[Any]) -> list[tuple[str, str]]:
        """The two names under which each of these rows may be marked. A new mark takes the first.

        That is `SPLIT/ID` while only a part of the dataset is listed, since the rest may have the id too.
        """
        columns = (self.names, self._joined.full_names)[:: 1 if self._is_whole else -1]
        if len(rows) == 1:  # `take` would join the chunks first.
            return [(columns[0][int(rows[0])].as_py(), columns[1][int(rows[0])].as_py())]
        return list(zip(*(column.take(rows).to_pylist() for column in columns), strict=True))

    def marked(self, marks: Iterable[str]) -> pa.ChunkedArray:
        """Whether each row is among these marks."""
        wanted = plain_array(list(marks), pa.string())
        return pc.or_(pc.is_in(self.names, wanted), pc.is_in(self._joined.full_names, wanted))

    @property
    def defects(self) -> Mapping[str, NDArray[Any]]:
        """For each kind of defect that the table shows, such as `open`, whether each row has it."""
        return self._joined.defects

    @cached_property
    def findings_by_row(self) -> Mapping[int, Sequence[Finding]]:
        """The findings of each row that has any, errors first."""
        by_row = defaultdict(list)
        for finding in sorted(self.findings, key=lambda finding: finding.severity.rank):
            if (row := self.row_of(finding)) is not None:
                by_row[row].append(finding)
        return dict(by_row)

    def shard_of(self, row: int) -> ShardStatus:
        return self.shards[bisect_right(self.shards, row, key=lambda shard: shard.rows.stop)]

    def row_of(self, finding: Finding) -> int | None:
        """The sample that a finding is about, if it is listed and cannot be taken for another."""
        if finding.sample is None or finding in self._left_out:
            return None
        rows = self._rows_with_findings.get(valid_utf8(finding.sample).decode(), [])
        if shard := self._by_path.get(finding.file or ""):
            return next((row for row in rows if row in shard.rows), None)
        return rows[0] if len(rows) == 1 else None

    def rows_of(self, ids: Iterable[str]) -> dict[str, list[int]]:
        """The rows of each of these ids that is listed. Foreign shards may hold an id more than once."""
        rows = defaultdict(list)
        if wanted := list(ids):
            is_wanted = pc.is_in(self.table["id"], value_set=plain_array(wanted, pa.string()))
            found = pc.indices_nonzero(is_wanted.combine_chunks())
            for name, row in zip(self.table["id"].take(found).to_pylist(), found.to_pylist(), strict=True):
                rows[name].append(row)
        return dict(rows)

    def row_like(self, other: Snapshot, row: int) -> int | None:
        """The row that holds the same sample as this row of another snapshot."""
        if other.table is self.table:
            return row
        was, key = other.shard_of(row), other.table["key"][row].as_py()
        if (shard := self._by_path.get(was.path)) is None:
            return None
        same_place = shard.rows.start + row - was.rows.start
        if same_place in shard.rows and self.table["key"][same_place].as_py() == key:
            return same_place
        return self._find("key", key, shard.rows)

    def disagrees(self, row: int, label: str) -> bool:
        """Whether this label of a sample is not what was measured on its mesh."""
        return label in GEOMETRY_TYPES and disagrees(
            label, self.table[LABEL_PREFIX + label][row].as_py(), self.table[label][row].as_py()
        )

    def sample(self, row: int) -> InspectedSample:
        """Read one sample. Damage is in its findings, and is never raised."""
        shard, values = self.shard_of(row), self.table.slice(row, 1).to_pylist()[0]
        records, sample_id = self._records(row), values["id"]
        known = list(self.findings_by_row.get(row, ()))
        if not shard._is_recorded and shard._ref.format != FILES:
            known += self._unusual_members(row, shard._ref)
        labels = {name: values[LABEL_PREFIX + name] for name in label_names(self.table)}
        return read_sample(
            lambda: self._open(shard._ref),
            values["key"],
            records,
            geometry={name: values[name] for name in GEOMETRY_TYPES},
            labels={name: value for name, value in labels.items() if value is not None},
            columns={name: values[name] for name in step_columns(self.table) if name not in SEARCHED},
            schema=recorded_schema([shard._ref]),
            open_file=side_files_of(shard._ref, values["key"]),
            findings=known,
            report=partial(self._report, shard._ref, sample_id),
        )

    @property
    def has_captions(self) -> bool:
        return any(map(_is_caption, self._joined.suffixes))

    def caption(self, row: int) -> str | None:
        """The start of a sample's first text member. Nothing else of the sample is read."""
        records = [each for each in self._records(row) if _is_caption(each.suffix)][:1]
        if records and records[0].size <= _LONGEST_CAPTION:
            with suppress(DataError, OSError):
                reader = self._open(self.shard_of(row)._ref)
                (text,) = reader.read(self.table["key"][row].as_py(), records).values()
                return " ".join(text[:1000].decode(errors="replace").split())
        return None

    def contents(self, rows: NDArray[Any]) -> list[MemberSummary]:
        """Each member that these rows hold. A few of the samples are read."""
        return summarise(self._members.take(rows), lambda index: self.sample(int(rows[index])).members)

    def export(self, rows: NDArray[Any], path: str, *, ids: bool = False) -> None:
        """Write these rows as CSV, or their ids one a line. An existing file is never replaced."""
        if ids:
            export_ids(self.names.take(rows).to_pylist(), locate(path))
        else:
            export_table(self.extended_table.take(rows), locate(path))

    def export_findings(self, findings: Iterable[Finding], path: str) -> None:
        """Write findings as CSV. An existing file is never replaced."""
        write_findings(unused(locate(path)), findings)

    @cached_property
    def _rows_with_findings(self) -> dict[str, list[int]]:
        return self.rows_of({finding.sample for finding in self.findings if finding.sample is not None})

    @cached_property
    def _by_path(self) -> dict[str, ShardStatus]:
        return {shard.path: shard for shard in self.shards}

    @property
    def _all_rows(self) -> range:
        return range(len(self.table))

    def _find(self, column: str, text: str, rows: range) -> int | None:
        wanted = plain_array([text], self.table[column].type)[0]
        found: int = self.table[column].slice(rows.start, len(rows)).index(wanted).as_py()
        return None if found < 0 else rows.start + found

    def _records(self, row: int) -> list[MemberRecord]:
        return [MemberRecord(**member) for member in self._members[row].as_py()]

    def _unusual_members(self, row: int, shard: ShardRef) -> list[Finding]:
        """Members that it lacks, or has extra, compared with a spread of the other samples."""
        rows = dict.fromkeys([row, *self._all_rows[:: len(self.table) // _PEERS + 1]])
        suffixes = {each: tuple(record.suffix for record in self._records(each)) for each in rows}
        check = ShardCheck(shard, [SampleFacts(str(each), held) for each, held in suffixes.items()])
        return [finding for finding in member_findings([check], None) if finding.sample == str(row)]


def _is_caption(suffix: str) -> bool:
    return suffix.rpartition(".")[2] in ("txt", "text", "caption")
