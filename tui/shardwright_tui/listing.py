"""The rows in view: a scope, a filter and an order, applied to the sample table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from shardwright import Finding, Marks, Snapshot, format_size, parse_filter, printable
from shardwright_tui.columns import PAIRED, column_widths, is_usual
from shardwright_tui.drawing.camera import Array
from shardwright_tui.matches import Match, Matches
from shardwright_tui.widgets.grid import Cell, Column
from shardwright_tui.wording import LABEL_PREFIX, MARKED, SYMBOLS, shown

CAPTION, MATCH = "text member", "match"
"""Columns that are not in the table. Their names cannot be typed in a filter."""

_WIDEST_TITLE = 40
_CAPTION_WIDTH = 40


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
    matches: Matches | None = None
    columns: Mapping[str, bool] = field(default_factory=dict, compare=False)
    """Those that the user has shown or hidden."""


def select(snapshot: Snapshot, marks: Marks, condition: str) -> Array:
    """Which rows meet a filter. It may speak of `marked`."""
    parsed, table = parse_filter(condition), snapshot.extended_table
    if "marked" in parsed.names and "marked" not in table.column_names:
        table = table.append_column("marked", snapshot.marked(marks.ids))
    return parsed.mask(table)


class Listing:
    """It is built in a thread, since that takes time in proportion to the table. Reading a cell is quick."""

    def __init__(self, snapshot: Snapshot, marks: Marks, query: Query, before: Listing | None = None) -> None:
        self.snapshot, self.query, self._marks = snapshot, query, marks
        self.table = snapshot.extended_table
        if before is not None and before.snapshot.table is snapshot.table:
            self._widths: dict[str, int] = before._widths
            self.captions: dict[int, str | None] = before.captions
        else:
            self._widths, self.captions = column_widths(self.table), {}
        self._matches = self._find_matches()
        self.available = self._available()
        self.names = [name for name in self.available if query.columns.get(name, is_usual(name))]
        self.columns = list(map(self._column, self.names))

        shards = [shard for shard in snapshot.shards if query.scope.holds(shard.split, shard.path)]
        order = np.concatenate([np.arange(0), *(np.arange(s.rows.start, s.rows.stop) for s in shards)])
        if query.matches:
            matched = np.array(list(self._matches), np.int64)
            order = matched[np.isin(matched, order)]
        self.in_scope = len(order)
        if query.filter and len(order):
            order = order[select(snapshot, marks, query.filter)[order]]
        if query.sort in self.table.column_names and len(order):
            direction = "descending" if query.descending else "ascending"
            order = order[pc.array_sort_indices(self.table[query.sort].take(order), direction).to_numpy()]
        self.order: Array = order
        """The table's row for each row in view."""
        self.groups: Array | None = None
        """For each row in view, its group of duplicates."""
        if any(match.group is not None for match in self._matches.values()):
            self.groups = np.array([self._matches[row].group for row in order.tolist()])

    def __len__(self) -> int:
        return len(self.order)

    @property
    def title(self) -> str:
        query = self.query
        what = query.matches.title if query.matches else "Samples"
        scope = "" if query.scope == Scope() else str(query.scope)
        return " · ".join(filter(None, [what, scope, shown(query.filter)]))

    def value(self, position: int, name: str) -> Any:
        return self.table[name][int(self.order[position])].as_py()

    def findings(self, position: int) -> Sequence[Finding]:
        return self.snapshot.findings_by_row.get(int(self.order[position]), ())

    def is_marked(self, position: int) -> bool:
        return self._marks.has(self.snapshot, int(self.order[position]))

    def note(self, position: int) -> str:
        """The value by which the row is sorted, or else how it matched a search by shape."""
        if (sort := self.query.sort) and sort != "id" and sort in self.table.column_names:
            return _text(sort, self.value(position, sort))
        match = self._matches.get(int(self.order[position]))
        return match.note if match else ""

    def cell(self, row: int, column: int) -> Cell:
        name, index = self.names[column], int(self.order[row])
        if name == MATCH:
            return Cell(self._matches[index].note, "label")
        if name == CAPTION:
            return Cell(shown(self.captions.get(index, "")), "label")
        value, findings = self.value(row, name), self.findings(row)
        tone = findings[0].severity.value if findings else ""
        if name == "id":
            symbol, is_marked = SYMBOLS[findings[0].severity] if findings else " ", self.is_marked(row)
            return Cell(
                f"{MARKED if is_marked else ' '}{symbol} {shown(value)}", "marked" if is_marked else tone
            )
        if value is None or name in ("split", "shard", "key"):
            return Cell(shown(value), "muted")
        if name.startswith(LABEL_PREFIX):
            disagrees = self.snapshot.disagrees(index, name.removeprefix(LABEL_PREFIX))
            return Cell(f"≠ {shown(value)}", "warning") if disagrees else Cell(shown(value), "label")
        is_flaw = name == "defects" or (value is False and name in ("watertight", "manifold", "oriented"))
        return Cell(_text(name, value), tone if name == "findings" else "warning" if is_flaw else "")

    def names_to_mark(self) -> list[tuple[str, str]]:
        """All in view. Of each group of duplicates, the first sample that is not marked yet is spared."""
        names = self.snapshot.mark_names(self.order)
        if self.groups is None:
            return names
        groups = [match.group for match in self._matches.values()]
        named = list(zip(groups, self.snapshot.mark_names(list(self._matches)), strict=True))[::-1]
        unmarked = {group: pair for group, pair in named if self._marks.ids.isdisjoint(pair)}
        spared = set((dict(named) | unmarked).values())
        return [pair for pair in names if pair not in spared]

    def position_of(self, table_row: int | None) -> int | None:
        found = np.flatnonzero(self.order == (-1 if table_row is None else table_row))
        return int(found[0]) if len(found) else None

    def next_flagged(self, after: int, step: int) -> int | None:
        """The next or the previous row in view that has a finding or a defect, going round at the end."""
        is_flagged = np.isin(self.order, list(self.snapshot.findings_by_row))
        for has_defect in self.snapshot.defects.values():
            is_flagged |= has_defect[self.order]
        flagged = np.flatnonzero(is_flagged)
        return int(flagged[(((flagged - after) * step - 1) % len(self)).argmin()]) if len(flagged) else None

    def search(self, text: str, after: int) -> int | None:
        """The table's row with this id or key. Failing that, the next whose id starts with or has it."""
        table, in_turn = self.table, np.roll(self.order, -after - 1)
        tests: list[Callable[[], pa.ChunkedArray]] = [
            lambda: pc.or_(pc.equal(table["id"], text), pc.equal(table["key"], text)),
            lambda: pc.starts_with(table["id"], text),
            lambda: pc.match_substring(table["id"], text, ignore_case=True),
        ]
        for test in tests:
            if (matches := np.array(test(), dtype=np.bool_)).any():
                in_view = in_turn[matches[in_turn]]
                return int(in_view[0] if len(in_view) else matches.argmax())
        return None

    def _find_matches(self) -> dict[int, Match]:
        matches = self.query.matches.samples if self.query.matches else ()
        rows = self.snapshot.rows_of(match.id for match in matches)
        return {
            row: match
            for match in matches
            for row in rows.get(match.id, ())
            if self.snapshot.shard_of(row).split == match.split
        }

    def _available(self) -> list[str]:
        names = [name for name in self._widths if name != "findings"]
        if not names:
            return []
        names[1:1] = [MATCH] * bool(self._matches)
        # The caption comes after the geometry, so it is near the id when there is none.
        names[names.index("bytes") : names.index("bytes")] = [CAPTION] * self.snapshot.has_captions
        names.insert(names.index("members") + 1, "findings")
        return names

    def _column(self, name: str) -> Column:
        if name in (MATCH, CAPTION):
            notes = (cell_len(match.note) for match in self._matches.values())
            return Column(name, max(5, *notes) if name == MATCH else _CAPTION_WIDTH, tone="label")
        arrow = "" if name != self.query.sort else "↓" if self.query.descending else "↑"
        is_label = name.startswith(LABEL_PREFIX)
        # A label that stands beside the measured column of the same name is titled just "label".
        is_paired = is_label and name.removeprefix(LABEL_PREFIX) in set(PAIRED) & set(self.names)
        title = "   " * (name == "id") + ("label" if is_paired else printable(name[:_WIDEST_TITLE])) + arrow
        if name == "findings":
            width = min(max((len(finding.code) for finding in self.snapshot.findings), default=0), 32)
        else:
            width = self._widths[name] + (3 if name == "id" else 2 if is_paired else 0)
        is_number = self.table.schema.field(name).type != pa.string()
        return Column(title, max(width, cell_len(title)), right=is_number, tone="label" if is_label else "")


def _text(name: str, value: Any) -> str:
    return format_size(value) if name == "bytes" and isinstance(value, int) else shown(value)
