"""The Overview tab: what the rows in view hold, and for each column a histogram and its outliers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message

from shardwright import MemberSummary, counted, format_size, printable
from shardwright_tui.distributions import LEAST_GAP, Distribution, distributions
from shardwright_tui.drawing.camera import Array
from shardwright_tui.lanes import Lane
from shardwright_tui.listing import Listing
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.widgets.grid import Cell, Column, FixedRows, Grid
from shardwright_tui.wording import LABEL_PREFIX, bar, shown, sparkline

_SPLIT_TONES = ("first", "second", "third", "good")
_NARROWEST_SPLIT = 12
_SPARKLINE = 14
_ANY_DEFECT = "any defect"
_FRAME_AND_HEADER = 3


class _Summary(NamedTuple):
    listing: Listing
    members: list[MemberSummary]
    defects: dict[str, int]
    splits: list[str]
    distributions: list[Distribution]


def _summarise(listing: Listing) -> _Summary:
    if not listing:
        return _Summary(listing, [], {}, [], [])
    is_whole = np.array_equal(listing.order, np.arange(len(listing.table)))
    table = listing.table if is_whole else listing.table.take(listing.order)
    counts = {name: int(has_it[listing.order].sum()) for name, has_it in listing.snapshot.defects.items()}
    defects = {name: count for name, count in counts.items() if count}
    if len(defects) > 1:
        defects = {_ANY_DEFECT: len(table) - table["defects"].null_count, **defects}
    return _Summary(listing, listing.snapshot.contents(listing.order), defects, *distributions(table))


class Overview(Horizontal):
    @dataclass
    class BinChosen(Message):
        condition: str
        as_pictures: bool = False

    def __init__(self, session: Session) -> None:
        super().__init__(id="overview")
        self._session = session
        self._measures = Grid(id="measures")
        self._histogram = Grid(id="histogram")
        self._standouts = Grid(id="outliers")
        self._lane = Lane(self)
        self._wanted: Listing | None = None
        self._summary: _Summary | None = None

    def compose(self) -> ComposeResult:
        self._measures.show(FixedRows(), empty_note="Counting…")
        yield self._measures
        with Vertical():
            yield self._histogram
            yield self._standouts

    def take_focus(self) -> None:
        self.screen.set_focus(self._measures)

    def show(self, listing: Listing) -> None:
        before, self._wanted = self._wanted, listing
        if (
            before is None
            or before.snapshot.table is not listing.snapshot.table
            or not np.array_equal(before.order, listing.order)
        ):
            self._lane.submit(partial(_summarise, listing), self._present)
        self._measures.border_title = Content(listing.title)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    @on(Grid.Moved, "#measures")
    def _measure_changed(self) -> None:
        self._histogram.place_cursor(0)
        self._standouts.place_cursor(0)
        self._fill()

    @on(Grid.Chosen, "#measures")
    def _enter_measure(self) -> None:
        (self._standouts if len(self._standouts.rows) else self._histogram).focus()

    @on(Grid.Chosen, "#histogram")
    def _list_bin(self, event: Grid.Chosen) -> None:
        if self._current and (condition := self._current.bins[event.index].condition):
            self.post_message(self.BinChosen(condition))

    @on(Grid.Chosen, "#outliers")
    def _open_outlier(self, event: Grid.Chosen) -> None:
        if self._summary and self._current:
            listing = self._summary.listing
            rows = listing.order[self._current.outliers]
            self.app.push_screen(SampleScreen(self._session, listing.snapshot, rows, event.index))
        elif self._summary and (names := list(self._summary.defects)[event.index :]):
            condition = "defects is not null" if names[0] == _ANY_DEFECT else f"defects contains {names[0]!r}"
            self.post_message(self.BinChosen(condition, as_pictures=True))

    @property
    def _current(self) -> Distribution | None:
        """None for the first line, which stands for the contents."""
        cursor = self._measures.cursor
        return self._summary.distributions[cursor - 1] if self._summary and cursor else None

    def _present(self, summary: _Summary) -> None:
        chosen = self._current.name if self._current else None
        self._summary, names = summary, [each.name for each in summary.distributions]
        self._measures.place_cursor(0)
        self._measures.cursor = names.index(chosen) + 1 if chosen in names else 0
        self._fill()

    def _fill(self) -> None:
        if (summary := self._summary) is None:
            return
        self._measures.show(_measure_rows(summary, roomy=self._measures.size.width >= 40))
        self._measures.place_cursor(self._measures.cursor)
        self._measures.border_subtitle = counted(len(summary.listing), "sample")
        if current := self._current:
            self._show_distribution(summary, current)
        else:
            self._show_contents(summary)
        self._histogram.styles.height = max(len(self._histogram.rows), 2) + _FRAME_AND_HEADER

    def _show_contents(self, summary: _Summary) -> None:
        self._histogram.border_title = "Members"
        self._histogram.border_subtitle = format_size(sum(member.size for member in summary.members))
        rows = _member_rows(summary.members, len(summary.listing), roomy=self._histogram.size.width >= 60)
        self._histogram.show(rows, empty_note="No samples.")
        listing = summary.listing
        is_searched = all(shard.is_searched or not shard.rows for shard in listing.snapshot.shards)
        has_shapes = listing.table["extent"].null_count < len(listing.table)
        self._standouts.border_title = "Quality"
        self._standouts.border_subtitle = "Q: more defects · " * (not is_searched) + "D: duplicates"
        note = "✓ No defect." if is_searched else "No defect so far."
        rows = _defect_rows(summary.defects, len(listing))
        self._standouts.show(rows, empty_note=note if has_shapes else "No shape has been measured.")

    def _show_distribution(self, summary: _Summary, current: Distribution) -> None:
        self._histogram.border_title = Content(shown(current.name))
        self._histogram.border_subtitle = Content(current.summary)
        self._histogram.show(_histogram_rows(current, summary.splits, self._histogram.size.width - 3))
        count, listed = current.outlier_count, len(current.outliers)
        furthest = f"the furthest {listed} of " if listed < count else ""
        self._standouts.border_title = "Outliers"
        self._standouts.border_subtitle = furthest + counted(count, "outlier")
        self._standouts.show(_OutlierRows(summary.listing, current), empty_note="Nothing stands out.")


class _OutlierRows:
    def __init__(self, listing: Listing, distribution: Distribution) -> None:
        self._rows: Array = listing.order[distribution.outliers]
        self._values = [listing.table[name] for name in ("id", distribution.name, "split")]
        self.columns = [Column("id", 0, stretches=True), Column("value", 12, right=True), Column("split", 8)]

    def __len__(self) -> int:
        return len(self._rows)

    def cell(self, row: int, column: int) -> Cell:
        return Cell(
            shown(self._values[column][int(self._rows[row])].as_py()), ("", "warning", "muted")[column]
        )


def _member_rows(members: list[MemberSummary], samples: int, *, roomy: bool) -> FixedRows:
    cells = []
    for member in members:
        shape = "×".join("n" if length is None else str(length) for length in member.shape)
        presence = (
            Cell("all", "muted") if member.samples == samples else Cell(shown(member.samples), "warning")
        )
        what, size = shown(f"{member.dtype} {shape}".strip()), format_size(member.size / member.samples)
        cells.append([Cell(shown(member.suffix)), presence, Cell(what, "label"), Cell(size, "muted")])
    columns = [
        Column("member", min(max((cell_len(row[0].text) for row in cells), default=0), 32) + 1),
        Column("held by", 7, right=True),
        Column("type and shape", min(max((cell_len(row[2].text) for row in cells), default=0), 30) + 2),
        Column("mean size", 9, right=True),
    ]
    return FixedRows(columns if roomy else columns[:3], cells)


def _defect_rows(defects: dict[str, int], samples: int) -> FixedRows:
    columns = [
        Column("defect", 18),
        Column("samples", 9, right=True),
        Column("share", 6, right=True),
    ]
    cells = [
        [
            Cell(name, "strong" if name == _ANY_DEFECT else "warning"),
            Cell(shown(count)),
            Cell(f"{count / samples:.1%}", "muted"),
        ]
        for name, count in defects.items()
    ]
    return FixedRows(columns if cells else (), cells)


def _measure_rows(summary: _Summary, *, roomy: bool) -> FixedRows:
    columns = [
        Column("column", 0, stretches=True),
        Column("spread", _SPARKLINE),
        Column("gap", 4, right=True),
        Column("odd", 4, right=True),
    ]
    cells = [[Cell("contents", "strong"), *[Cell("")] * 3]] + [
        [
            Cell(shown(each.name), "label" if each.name.startswith(LABEL_PREFIX) else ""),
            Cell(sparkline(each.counts.sum(axis=0)[:_SPARKLINE].tolist()), "muted"),
            Cell(f"{each.gap:.0%}" if each.gap >= LEAST_GAP else "", "third"),
            Cell(_brief(each.outlier_count), "warning"),
        ]
        for each in summary.distributions
    ]
    kept = [n for n, fits in enumerate([True, roomy, len(summary.splits) > 1, True]) if fits]
    return FixedRows([columns[n] for n in kept], [[row[n] for n in kept] for row in cells])


def _brief(count: int) -> str:
    return f"{count // 1000}k" if count > 999 else shown(count or "")


def _histogram_rows(distribution: Distribution, splits: list[str], width: int) -> FixedRows:
    """Bars are shares of their own split, so that a small split can be compared with a large one."""
    totals = distribution.counts.sum(axis=1, keepdims=True)
    shares = distribution.counts / totals
    shares /= shares.max()
    titles = [each.title for each in distribution.bins]
    first = min(max(5, *map(cell_len, titles)), max(width // 3, 5))
    room = max((width - first) // len(splits) - 2, _NARROWEST_SPLIT)
    columns, cells = [Column("value", first, right=True)], [[Cell(title)] for title in titles]
    for index, split in enumerate(splits):
        tone, counts = _SPLIT_TONES[index % len(_SPLIT_TONES)], distribution.counts[index].tolist()
        digits = len(shown(max(counts)))
        columns.append(Column(f"{printable(split) or 'samples'} ({totals[index, 0]:,})", room, tone=tone))
        for row, count, share in zip(cells, counts, shares[index].tolist(), strict=True):
            row.append(Cell(f"{bar(share, room - digits - 1)} {count:,}", tone) if count else Cell(""))
    return FixedRows(columns, cells)
