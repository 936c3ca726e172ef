"""What has been learnt about one shard so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pyarrow.compute as pc

from shardwright.commands.inspection.defects import SEARCHED
from shardwright.commands.inspection.sample import fault_of
from shardwright.model.findings import Finding, fails
from shardwright.reading.index import Detail, ShardIndex
from shardwright.shards.table import GEOMETRY_TYPES

if TYPE_CHECKING:
    import pyarrow as pa

    from shardwright.checks.facts import ShardCheck
    from shardwright.reading.refs import ShardRef


@dataclass(slots=True, eq=False)
class KnownShard:
    """A shard that changes on disk gets a new instance, so work still running on the old file is ignored."""

    ref: ShardRef
    rows: pa.Table | None = None
    detail: Detail | None = None
    """How much `rows` hold. None until a scan has reached the last sample."""
    recorded: pa.Table | None = None
    """Its rows of the manifest's table."""
    noticed: tuple[Finding, ...] = ()
    """The findings of a scan. A finished validation repeats them, and so replaces them."""
    found: list[Finding] = field(default_factory=list)
    """The findings of the latest validation, which may have been cancelled."""
    previewed: tuple[Finding, ...] = ()
    """The findings made while single samples were shown."""
    is_checked: bool = False
    """Whether a validation has come to the shard's end."""
    check: ShardCheck | None = None
    """That validation's facts about each sample, for the checks that compare shards."""

    @property
    def is_recorded(self) -> bool:
        """Whether its samples are listed as the manifest has them."""
        return self.recorded is not None and self.ref.matches_record

    @property
    def findings(self) -> list[Finding]:
        findings = self.found if self.is_checked else [*self.noticed, *self.found]
        known = {(finding.sample, fault_of(finding)) for finding in findings} if self.previewed else set()
        return [*findings, *(f for f in self.previewed if (f.sample, fault_of(f)) not in known)]

    @property
    def is_searched(self) -> bool:
        return self.rows is not None and SEARCHED.keys() <= set(self.rows.column_names)

    def take_search(self, found: pa.Table) -> None:
        """Add the columns that the rows lack. A sample that the search did not reach gets nulls."""
        if self.rows is None:
            return
        if not self.rows["key"].equals(found["key"]):
            found = found.take(pc.index_in(self.rows["key"], value_set=found["key"].combine_chunks()))
        for name in SEARCHED:
            if name not in self.rows.column_names:
                self.rows = self.rows.append_column(name, found[name])

    def lacks(self, detail: Detail) -> bool:
        return not self.ref.missing and (self.detail is None or self.detail < detail)

    def state(self, findings: list[Finding]) -> str:
        """The state to show, given all findings about this shard."""
        if fails(findings, strict=True):
            return "damaged" if fails(findings) else "warnings"
        return "sound" if self.is_checked else "unchecked"

    def take_record(self, rows: pa.Table) -> None:
        self.recorded = rows
        if self.ref.record and self.is_recorded:
            self.rows, self.detail = rows, Detail.GEOMETRY if self.ref.record.measured else Detail.LABELS

    def take_scan(self, index: ShardIndex) -> None:
        if not self.lacks(index.detail):
            return
        self.detail, self.noticed = index.detail, (*index.findings, *index.damage)
        if self.rows is None or not self.is_recorded:
            self.rows = index.table
        elif self.rows["key"].equals(index.table["key"]):
            # Only the geometry is taken. The scan's checksums would match even a damaged member.
            for name in GEOMETRY_TYPES:
                self.rows = self.rows.set_column(self.rows.column_names.index(name), name, index.table[name])
