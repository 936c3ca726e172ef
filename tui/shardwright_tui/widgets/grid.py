"""A table that asks only for the cells in view, so that a million rows cost what twenty do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from shardwright_tui.wording import abridged, fitted

_TONES = (
    "muted",
    "strong",
    "good",
    "warning",
    "error",
    "note",
    "marked",
    "label",
    "first",
    "second",
    "third",
)
_GAP = 2


class Column(NamedTuple):
    title: str
    width: int
    right: bool = False
    stretches: bool = False
    """Takes whatever width the others leave."""
    tone: str = ""


class Cell(NamedTuple):
    text: str
    tone: str = ""
    """Names a `grid--` class in the style sheet."""


class Rows(Protocol):
    @property
    def columns(self) -> Sequence[Column]: ...

    def __len__(self) -> int: ...

    def cell(self, row: int, column: int) -> Cell: ...


@dataclass(frozen=True)
class FixedRows:
    columns: Sequence[Column] = ()
    cells: Sequence[Sequence[Cell]] = ()

    def __len__(self) -> int:
        return len(self.cells)

    def cell(self, row: int, column: int) -> Cell:
        return self.cells[row][column]


class Grid(ScrollView, can_focus=True, inherit_bindings=False):
    """The header and the first column stay in place. Sideways, it moves a whole column at a time."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {
        f"grid--{part}" for part in (*_TONES, "header", "cursor", "chosen-column")
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "step(1)", show=False),
        Binding("up,k", "step(-1)", show=False),
        Binding("pagedown,ctrl+f", "page(1)", show=False),
        Binding("pageup,ctrl+b", "page(-1)", show=False),
        Binding("ctrl+d", "page(0.5)", show=False),
        Binding("ctrl+u", "page(-0.5)", show=False),
        Binding("home,g", "first", show=False),
        Binding("end,G", "last", show=False),
        Binding("right,l", "sideways(1)", show=False),
        Binding("left,h", "sideways(-1)", show=False),
        Binding("enter", "choose", "Open", key_display="⏎"),
    ]

    @dataclass
    class Event(Message):
        grid: Grid
        index: int

        @property
        def control(self) -> Grid:
            return self.grid

    class Moved(Event):
        """The user put the cursor on this row."""

    class Chosen(Event):
        """Enter, or a click on the row that has the cursor."""

    class HeaderClicked(Event):
        """A click on this column's title."""

    def __init__(self, *, id: str, picks_columns: bool = False) -> None:
        super().__init__(id=id, classes="pane")
        self.rows: Rows = FixedRows()
        self.cursor = 0
        self.column = 0
        self._picks_columns = picks_columns
        self._first_scrolled = 1
        self._empty_note = ""

    def show(self, rows: Rows, *, cursor: int | None = None, empty_note: str = "") -> None:
        self.rows, self._empty_note = rows, empty_note
        self.virtual_size = Size(0, len(rows) + 1)
        self.column = max(0, min(self.column, len(rows.columns) - 1))
        self._reveal_column()
        if (cursor is not None and cursor != self.cursor) or self.cursor >= len(rows):
            self.place_cursor(self.cursor if cursor is None else cursor)
            self.call_after_refresh(self._reveal_cursor)
        self.refresh()

    def place_cursor(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.rows) - 1))
        self._reveal_cursor()
        self.refresh()

    def move_to(self, row: int) -> None:
        before = self.cursor
        self.place_cursor(row)
        if self.cursor != before:
            self.post_message(self.Moved(self, self.cursor))

    def action_step(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: float) -> None:
        rows = int(pages * self._page)
        self.scroll_to(y=self.scroll_y + rows, animate=False, immediate=True)
        self.action_step(rows)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(len(self.rows) - 1)

    def action_sideways(self, step: int) -> None:
        if self._picks_columns and 0 <= self.column + step < len(self.rows.columns):
            self.column += step
            self._reveal_column()
            self.refresh()
        elif step < 0:
            self.screen.focus_previous()
        elif not self._picks_columns:
            self.screen.focus_next()

    def action_choose(self) -> None:
        if len(self.rows):
            self.post_message(self.Chosen(self, self.cursor))

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None:
            return
        if self._picks_columns:
            edge = 1
            for index, width in self._layout_columns():
                if edge - 1 <= at.x:
                    self.column = index
                edge += width + _GAP
            self.refresh()
        row = at.y - 1 + self.scroll_offset.y
        if at.y == 0:
            self.post_message(self.HeaderClicked(self, self.column))
        elif row == self.cursor:
            self.action_choose()
        elif row < len(self.rows):
            self.move_to(row)

    @property
    def rows_in_view(self) -> range:
        return range(self.scroll_offset.y, min(self.scroll_offset.y + self._page, len(self.rows)))

    def on_resize(self) -> None:
        self._reveal_column()
        self._reveal_cursor()

    def render_line(self, y: int) -> Strip:
        base, row = self.rich_style, y - 1 + self.scroll_offset.y
        width = self.scrollable_content_region.width
        if y == 0:
            return self._header(base + self._style("header"), width)
        if row >= len(self.rows):
            note = self._empty_note if y == 2 and not len(self.rows) else ""
            return Strip([Segment(fitted(note.center(width), width), base + self._style("muted"))], width)
        is_cursor = row == self.cursor
        cursor = self._style("cursor") if is_cursor else Style()
        # A gap takes its cell's style, since each change of style sends some 40 bytes to the terminal.
        segments, style = [], base + cursor
        for index, cells in self._layout_columns():
            text, tone = self.rows.cell(row, index)
            text = fitted(
                text if index else abridged(text, cells), cells, right=self.rows.columns[index].right
            )
            style = base + self._style(tone) + cursor
            segments.append(Segment((" " * _GAP if index else "▸" if is_cursor else " ") + text, style))
        return Strip(segments).adjust_cell_length(width, style).simplify()

    def _header(self, style: Style, width: int) -> Strip:
        layout = self._layout_columns()
        segments = [Segment("‹" if self._first_scrolled > 1 else " ", style)]
        for index, cells in layout:
            column = self.rows.columns[index]
            tone = "chosen-column" if self._picks_columns and index == self.column else column.tone
            title = fitted(column.title, cells, right=column.right)
            segments += [Segment(title, style + self._style(tone)), Segment(" " * _GAP, style)]
        more = "›" if layout and layout[-1][0] < len(self.rows.columns) - 1 else " "
        return Strip([*Strip(segments).adjust_cell_length(max(width - 1, 0), style), Segment(more, style)])

    def _layout_columns(self) -> list[tuple[int, int]]:
        """The index and width of each column in view. A number is shown whole or not at all."""
        columns, room = self.rows.columns, self.scrollable_content_region.width - 2
        spare = room - sum(column.width + _GAP for column in columns) + _GAP
        layout: list[tuple[int, int]] = []
        for index in [0, *range(self._first_scrolled, len(columns))] if columns else []:
            column = columns[index]
            width = max(column.width + spare, 6) if column.stretches else column.width
            if index == 0 and self._picks_columns:
                width = min(width, max(room // 2, 6))
            if width > room and len(layout) > 1 and (column.right or room < 6):
                break
            layout.append((index, max(min(width, room), 0)))
            room -= width + _GAP
        return layout

    def _reveal_column(self) -> None:
        self._first_scrolled = max(1, min(self._first_scrolled, self.column))
        while self._first_scrolled < self.column and self._layout_columns()[-1][0] < self.column:
            self._first_scrolled += 1

    def _reveal_cursor(self) -> None:
        top = min(max(self.scroll_offset.y, self.cursor - self._page + 1), self.cursor)
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, force=True, immediate=True)

    @property
    def _page(self) -> int:
        return max(self.scrollable_content_region.height - 1, 1)

    def _style(self, part: str) -> Style:
        return self.get_component_rich_style(f"grid--{part}", partial=True) if part else Style()
