"""All that is known of a dataset at one moment. Nothing in it changes, so any thread may read it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shardwright.checks.facts import SampleFacts, ShardCheck
from shardwright.checks.member_sets import member_findings
from shardwright.codecs.arrow import plain_array, valid_utf8
from shardwright.commands.inspection.sample import InspectedSample, disagrees, read_sample
from shardwright.commands.inspection.saving import export_table
from shardwright.model.findings import Finding
from shardwright.model.sample import MemberRecord
from shardwright.reading.refs import ShardRef
from shardwright.shards.table import GEOMETRY_TYPES, LABEL_PREFIX, label_names
from shardwright.storage import locate

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from shardwright.reading.shards import ShardReader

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
    _ref: ShardRef = field(repr=False)
    _is_recorded: bool = field(repr=False)


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: int
    shards: Sequence[ShardStatus]
    table: pa.Table
    """A row a sample, with the columns of `stats`. It stays the same object until a row changes."""
    findings: Sequence[Finding]
    unfinished: bool
    """Whether a run is still writing the dataset, or was broken off."""
    _members: pa.ChunkedArray = field(repr=False)
    _open: Callable[[ShardRef], ShardReader] = field(repr=False)

    def shard_of(self, row: int) -> ShardStatus:
        return self.shards[bisect_right(self.shards, row, key=lambda shard: shard.rows.stop)]

    def row_of(self, finding: Finding) -> int | None:
        """The sample that a finding is about, if it is listed."""
        if finding.sample is None:
            return None
        shard = self._by_path.get(finding.file or "")
        return self._find("id", valid_utf8(finding.sample).decode(), shard.rows if shard else self._all_rows)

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
        known = [f for f in self.findings if f.file == shard.path and f.sample == sample_id]
        if not shard._is_recorded:
            known += self._unusual_members(row, shard._ref)
        labels = {name: values[LABEL_PREFIX + name] for name in label_names(self.table)}
        return read_sample(
            lambda: self._open(shard._ref),
            values["key"],
            records,
            geometry={name: values[name] for name in GEOMETRY_TYPES},
            labels={name: value for name, value in labels.items() if value is not None},
            findings=known,
        )

    def export(self, rows: NDArray[Any], path: str, *, ids: bool = False) -> None:
        """Write these rows as CSV, or their ids one a line. An existing file is never replaced."""
        table = self.table.select(["id"]) if ids else self.table
        export_table(table.take(rows), locate(path), ids=ids)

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
        """As a validation would find them, without waiting for one."""
        rows = dict.fromkeys([row, *self._all_rows[:: len(self.table) // _PEERS + 1]])
        suffixes = {each: tuple(record.suffix for record in self._records(each)) for each in rows}
        check = ShardCheck(shard, [SampleFacts(str(each), held) for each, held in suffixes.items()])
        return [finding for finding in member_findings([check], None) if finding.sample == str(row)]
