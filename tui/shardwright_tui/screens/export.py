"""The dialog that exports the rows in view."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from shardwright import counted, printable
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.listing import Listing
from shardwright_tui.widgets.tab_bar import TabBar

_KINDS = {".csv": "CSV with every column", ".txt": "List of ids"}


class ExportScreen(ModalScreen[None]):
    """The file's ending decides the format, so that what is typed and what is chosen cannot differ."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,shift+tab,up,down", "other_kind", show=False, priority=True),
        Binding("escape", "dismiss", show=False),
    ]

    def __init__(self, listing: Listing, folder: str) -> None:
        super().__init__()
        self._listing = listing
        self._kinds, self._message = TabBar(), Static(id="message")
        self._path = Input(
            "samples.csv" if folder == "." else f"{folder.rstrip('/')}/samples.csv", select_on_focus=False
        )
        self._is_writing = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = f"Export {counted(len(self._listing), 'row')}"
            dialog.border_subtitle = "tab format · ⏎ write · esc close"
            yield from (self._kinds, self._path, self._message)

    def action_other_kind(self) -> None:
        self._choose(self._is_csv)

    @on(TabBar.Clicked)
    def _kind_clicked(self, event: TabBar.Clicked) -> None:
        self._choose(event.index)

    @on(Input.Changed)
    def _show_kind(self) -> None:
        self._kinds.show(list(_KINDS.values()), 0 if self._is_csv else 1)
        self._message.update("")

    @on(Input.Submitted)
    def _write(self) -> None:
        if not self._is_writing and (path := self._path.value.strip()):
            self._is_writing = True
            self._message.update("Writing…")
            export = partial(self._listing.snapshot.export, self._listing.order, path, ids=not self._is_csv)
            # The app's lane, so that the file is finished even if the dialog is closed.
            Lane(self.app).submit(export, lambda _: self._written(path), self._failed)

    @property
    def _is_csv(self) -> bool:
        return self._path.value.strip().lower().endswith(".csv")

    def _choose(self, index: int) -> None:
        self._path.value = self._path.value.removesuffix(".csv").removesuffix(".txt") + list(_KINDS)[index]
        self._path.cursor_position = len(self._path.value)

    def _written(self, path: str) -> None:
        self.app.notify(printable(path), title=f"Exported {counted(len(self._listing), 'row')}", markup=False)
        if self.is_current:
            self.dismiss()

    def _failed(self, error: Exception) -> None:
        self._is_writing = False
        if self.is_current:
            self._message.update(Content.styled(explain(error), "$error"))
        else:
            self.app.notify(explain(error), title="Nothing was exported", severity="error", markup=False)
