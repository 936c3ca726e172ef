"""What has been learnt about one shard so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shardwright.model.findings import Finding, fails
from shardwright.reading.index import Detail, ShardIndex
from shardwright.shards.table import GEOMETRY_TYPES

if TYPE_CHECKING:
    import pyarrow as pa

    from shardwright.checks.facts import ShardCheck
    from shardwright.reading.refs import ShardRef


@dataclass(slots=True, eq=False)
class KnownShard:
    """A shard that changes gets a new one of these, so late results of the old file reach nobody."""

    ref: ShardRef
    rows: pa.Table | None = None
    detail: Detail | None = None
    """None while `rows` are only the first of its samples."""
    recorded: pa.Table | None = None
    """Its rows of the manifest's table."""
    noticed: tuple[Finding, ...] = ()
    """What a scan came across. A validation finds all of it again."""
    found: list[Finding] = field(default_factory=list)
    """By the latest validation, which may have been cancelled."""
    check: ShardCheck | None = None
    """Set once a validation has come to the shard's end."""

    @property
    def is_recorded(self) -> bool:
        """Whether its samples are listed as the manifest has them."""
        return self.recorded is not None and self.ref.matches_record

    @property
    def findings(self) -> list[Finding]:
        return self.found if self.check else [*self.noticed, *self.found]

    def lacks(self, detail: Detail) -> bool:
        return not self.ref.missing and (self.detail is None or self.detail < detail)

    def state(self, findings: list[Finding]) -> str:
        """`findings` are all that are about this shard, from whatever check."""
        if findings:
            return "damaged" if fails(findings) else "warnings"
        return "sound" if self.check else "unchecked"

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
            # The recorded checksums stay, or a changed member would vouch for itself.
            for name in GEOMETRY_TYPES:
                self.rows = self.rows.set_column(self.rows.column_names.index(name), name, index.table[name])
