"""The rows in view: a scope, a filter and an order, applied to the sample table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from shardwright import Snapshot, parse_filter, printable
from shardwright_tui.drawing.camera import Array
from shardwright_tui.widgets.grid import Cell, Column
from shardwright_tui.wording import LABEL_PREFIX, MARKS, shown

_PAIRED = ("genus", "components")
_LEADING = ("watertight", "vertices", "faces", "points", "area", "volume")
_WIDEST = 40
_LONG_LABEL = 16
_WIDTH_SAMPLES = 48


class Scope(NamedTuple):
    """A shard, a split, or with neither the whole dataset."""

    split: str | None = None
    shard: str | None = None

    def holds(self, split: str, shard: str) -> bool:
        return self.split in (None, split) and self.shard in (None, shard)

    def __str__(self) -> str:
        return "all" if self.split is None else printable(self.shard or self.split)


@dataclass(frozen=True)
class Query:
    scope: Scope = Scope()  # noqa: RUF009
    filter: str = ""
    sort: str | None = None
    descending: bool = False


class Listing:
    """Making one takes time in proportion to the table, so it is made in a thread. Reading cells does not."""

    def __init__(self, snapshot: Snapshot, query: Query, before: Listing | None = None) -> None:
        self.snapshot, self.query = snapshot, query
        table = snapshot.table
        if before is not None and before.snapshot.table is table:
            self._widths: dict[str, int] = before._widths
        else:
            self._widths = _widths(table)
        self.names = list(self._widths)
        warnings_first = sorted(snapshot.findings, key=lambda finding: finding.is_error)
        self._flagged = {(f.file, f.sample): f.severity for f in warnings_first if f.sample}
        self.columns = list(map(self._column, self.names))
        self._values = [table[name] for name in self.names]

        shards = [shard for shard in snapshot.shards if query.scope.holds(shard.split, shard.path)]
        order = np.concatenate([np.arange(0), *(np.arange(s.rows.start, s.rows.stop) for s in shards)])
        self.in_scope = len(order)
        if query.filter and len(order):
            order = order[parse_filter(query.filter).mask(table)[order]]
        if query.sort in self.names and len(order):
            direction = "descending" if query.descending else "ascending"
            order = order[pc.array_sort_indices(table[query.sort].take(order), direction).to_numpy()]
        self.order: Array = order
        """The table's row for each row in view."""

    def __len__(self) -> int:
        return len(self.order)

    def cell(self, row: int, column: int) -> Cell:
        name, index = self.names[column], int(self.order[row])
        value = self._values[column][index].as_py()
        if name == "key" and self._flagged:
            shard, sample_id = (self.snapshot.table[each][index].as_py() for each in ("shard", "id"))
            if severity := self._flagged.get((shard, sample_id)):
                return Cell(f"{MARKS[severity]} {shown(value)}", severity.value)
            return Cell(f"  {shown(value)}")
        if value is None or name in ("split", "shard", "id"):
            return Cell(shown(value), "muted")
        if name.startswith(LABEL_PREFIX):
            disagrees = self.snapshot.disagrees(index, name.removeprefix(LABEL_PREFIX))
            return Cell(f"≠ {shown(value)}", "warning") if disagrees else Cell(shown(value), "label")
        return Cell(shown(value), "warning" if value is False else "")

    def position_of(self, table_row: int | None) -> int | None:
        found = np.flatnonzero(self.order == (-1 if table_row is None else table_row))
        return int(found[0]) if len(found) else None

    def search(self, text: str, after: int) -> int | None:
        """The table's row with this key or id. Failing that, the next whose key starts with or has it."""
        table, in_turn = self.snapshot.table, np.roll(self.order, -after - 1)
        tests: list[Callable[[], pa.ChunkedArray]] = [
            lambda: pc.or_(pc.equal(table["key"], text), pc.equal(table["id"], text)),
            lambda: pc.starts_with(table["key"], text),
            lambda: pc.match_substring(table["key"], text, ignore_case=True),
        ]
        for test in tests:
            if (matches := np.array(test(), dtype=np.bool_)).any():
                in_view = in_turn[matches[in_turn]]
                return int(in_view[0] if len(in_view) else matches.argmax())
        return None

    def _column(self, name: str) -> Column:
        type_ = self.snapshot.table.schema.field(name).type
        arrow = "" if name != self.query.sort else "↓" if self.query.descending else "↑"
        is_label = name.startswith(LABEL_PREFIX)
        # Beside the measured column of its name, a label needs no more of a title.
        is_paired = is_label and name.removeprefix(LABEL_PREFIX) in set(_PAIRED) & set(self.names)
        title = ("label" if is_paired else printable(name[:_WIDEST])) + arrow
        marks = 2 if is_paired or (name == "key" and self._flagged) else 0
        width = max(self._widths[name] + marks, cell_len(title))
        return Column(title, width, right=type_ != pa.string(), tone="label" if is_label else "")


def telling_columns(table: pa.Table) -> list[str]:
    """The columns that hold any value, with those that people look for first."""
    names = [name for name in table.column_names if table[name].null_count < len(table)]
    labels = [name for name in names if name.startswith(LABEL_PREFIX)]
    paired = [each for name in _PAIRED for each in (name, LABEL_PREFIX + name)]
    ranked = ["key", *paired, *labels, *_LEADING, "split", "shard", *names]
    ordered = [name for name in dict.fromkeys(ranked) if name in names and name != "id"]
    return [*ordered, "id"] if names else []


def _widths(table: pa.Table) -> dict[str, int]:
    """The columns to show, in order, and how wide their values are."""
    rows = range(0, len(table), len(table) // _WIDTH_SAMPLES + 1)
    widths = {}
    for name in telling_columns(table):
        column = table[name]
        if column.type == pa.string():
            sampled = max(cell_len(shown(column[row].as_py())) for row in rows)
            widths[name] = min(max(sampled, pc.max(pc.utf8_length(column)).as_py()), _WIDEST)
        else:
            ends = pc.min_max(column).as_py().values()
            widths[name] = max(
                9 if pa.types.is_floating(column.type) else 3, *(len(shown(end)) for end in ends)
            )
    # Long labels would push the geometry out of view.
    long = [name for name, width in widths.items() if name.startswith(LABEL_PREFIX) and width > _LONG_LABEL]
    names = [name for name in widths if name not in long]
    place = names.index("split") if names else 0
    return {name: widths[name] for name in [*names[:place], *long, *names[place:]]}
