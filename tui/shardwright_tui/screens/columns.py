"""The dialog that chooses the table's columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from shardwright_tui.widgets.grid import Cell, Column, FixedRows, Grid
from shardwright_tui.wording import shown


class ColumnsScreen(ModalScreen[set[str]]):
    """Is dismissed with the names of the columns to show."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "flip", show=False),
        Binding("a", "flip_all", show=False),
        Binding("escape,c,q", "close", show=False),
    ]

    def __init__(self, names: Sequence[str], chosen: Collection[str]) -> None:
        super().__init__()
        self._names, self._chosen = names, set(chosen)
        self._list = Grid(id="columns")

    def compose(self) -> ComposeResult:
        self._list.border_title, self._list.border_subtitle = "Columns", "space show or hide · a all · ⏎ done"
        self._list.styles.height = len(self._names) + 3
        yield self._list

    def on_mount(self) -> None:
        self._fill()

    def action_flip(self) -> None:
        self._chosen ^= set(self._names[self._list.cursor :][:1])
        self._fill()

    def action_flip_all(self) -> None:
        self._chosen = set() if self._chosen.issuperset(self._names) else set(self._names)
        self._fill()

    @on(Grid.Chosen)
    def action_close(self) -> None:
        self.dismiss(self._chosen)

    def _fill(self) -> None:
        cells = [
            [Cell(f"✓ {shown(name)}") if name in self._chosen else Cell(f"  {shown(name)}", "muted")]
            for name in self._names
        ]
        self._list.show(FixedRows([Column("  after the id", 0, stretches=True)], cells))
