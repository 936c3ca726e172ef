"""The Overview tab: a histogram of each column with the splits side by side, and its outliers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message

from shardwright import Snapshot, counted, printable
from shardwright_tui.distributions import Distribution, distributions
from shardwright_tui.lanes import Lane
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.widgets.grid import Cell, Column, FixedRows, Grid
from shardwright_tui.wording import LABEL_PREFIX, bar, shown, sparkline

_SPLIT_TONES = ("first", "second", "third", "good")
_NARROWEST_SPLIT = 12
_SPARKLINE = 14
_FRAME_AND_HEADER = 3


class Overview(Horizontal):
    @dataclass
    class BinChosen(Message):
        condition: str

    def __init__(self, session: Session) -> None:
        super().__init__(id="overview")
        self._session = session
        self._measures = Grid(id="measures")
        self._histogram = Grid(id="histogram")
        self._outliers = Grid(id="outliers")
        self._lane = Lane(self)
        self._wanted: Snapshot | None = None
        self._snapshot: Snapshot | None = None
        self._splits: list[str] = []
        self._distributions: list[Distribution] = []

    def compose(self) -> ComposeResult:
        self._measures.border_title = "Statistics and labels"
        self._outliers.border_title = "Outliers"
        yield self._measures
        with Vertical():
            yield self._histogram
            yield self._outliers

    def take_focus(self) -> None:
        self.screen.set_focus(self._measures)

    def show(self, snapshot: Snapshot) -> None:
        if self._wanted is None:
            self._measures.show(FixedRows(), empty_note="Counting…")
        if self._wanted is None or snapshot.table is not self._wanted.table:
            self._wanted = snapshot
            self._lane.submit(partial(distributions, snapshot.table), partial(self._present, snapshot))

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    @on(Grid.Moved, "#measures")
    def _measure_changed(self) -> None:
        self._histogram.place_cursor(0)
        self._outliers.place_cursor(0)
        self._fill()

    @on(Grid.Chosen, "#measures")
    def _enter_measure(self) -> None:
        (self._outliers if len(self._outliers.rows) else self._histogram).focus()

    @on(Grid.Chosen, "#histogram")
    def _list_bin(self, event: Grid.Chosen) -> None:
        if condition := self._current.bins[event.index].condition:
            self.post_message(self.BinChosen(condition))

    @on(Grid.Chosen, "#outliers")
    def _open_outlier(self, event: Grid.Chosen) -> None:
        if self._snapshot is not None:
            self.app.push_screen(
                SampleScreen(self._session, self._snapshot, self._current.outliers, event.index)
            )

    @property
    def _current(self) -> Distribution:
        return self._distributions[self._measures.cursor]

    def _present(self, snapshot: Snapshot, result: tuple[list[str], list[Distribution]]) -> None:
        chosen = self._current.name if self._distributions else None
        self._snapshot, (self._splits, self._distributions) = snapshot, result
        names = [each.name for each in self._distributions]
        self._measures.place_cursor(0)
        self._measures.cursor = names.index(chosen) if chosen in names else 0
        self._fill()

    def _fill(self) -> None:
        if self._snapshot is None:
            return
        rows = _measure_rows(self._distributions, roomy=self._measures.size.width >= 40)
        self._measures.show(rows, empty_note="No labels or geometry.")
        self._measures.place_cursor(self._measures.cursor)
        if not self._distributions:
            self._histogram.show(FixedRows())
            self._outliers.show(FixedRows())
            return
        current = self._current
        self._histogram.border_title = Content(shown(current.name))
        self._histogram.border_subtitle = Content(current.summary)
        self._histogram.styles.height = len(current.bins) + _FRAME_AND_HEADER
        self._histogram.show(_histogram_rows(current, self._splits, self._histogram.size.width - 3))
        count, listed = current.outlier_count, len(current.outliers)
        furthest = f"the furthest {listed} of " if listed < count else ""
        self._outliers.border_subtitle = furthest + counted(count, "outlier")
        self._outliers.show(_OutlierRows(self._snapshot, current), empty_note="Nothing stands out.")


class _OutlierRows:
    def __init__(self, snapshot: Snapshot, distribution: Distribution) -> None:
        self._rows = distribution.outliers
        self._values = [snapshot.table[name] for name in ("key", distribution.name, "split")]
        self.columns = [Column("key", 0, stretches=True), Column("value", 12, right=True), Column("split", 8)]

    def __len__(self) -> int:
        return len(self._rows)

    def cell(self, row: int, column: int) -> Cell:
        return Cell(
            shown(self._values[column][int(self._rows[row])].as_py()), ("", "warning", "muted")[column]
        )


def _measure_rows(all_: list[Distribution], *, roomy: bool) -> FixedRows:
    columns = [
        Column("column", 0, stretches=True),
        Column("spread", _SPARKLINE),
        Column("odd", 5, right=True),
    ]
    cells = [
        [
            Cell(shown(each.name), "label" if each.name.startswith(LABEL_PREFIX) else ""),
            Cell(sparkline(each.counts.sum(axis=0)[:_SPARKLINE].tolist()), "muted"),
            Cell(_brief(each.outlier_count), "warning"),
        ]
        for each in all_
    ]
    step = 1 if roomy else 2
    return FixedRows(columns[::step], [row[::step] for row in cells])


def _brief(count: int) -> str:
    return f"{count // 1000}k" if count > 9999 else shown(count or "")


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
