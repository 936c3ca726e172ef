"""The dialogs that export rows, findings or marks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from shardwright import printable
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.widgets.tab_bar import TabBar


class ExportScreen(ModalScreen[str | None]):
    """Asks for a path, and is dismissed with it once `write` has written the file.

    The file's ending decides the format, so that what is typed and what is chosen cannot differ.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,shift+tab,up,down", "next_kind", show=False, priority=True),
        Binding("escape", "dismiss", show=False),
    ]

    def __init__(
        self, what: str, folder: str, name: str, kinds: Mapping[str, str], write: Callable[[str], None]
    ) -> None:
        """`kinds` describes each ending. The last one stands for any other."""
        super().__init__()
        self._what, self._kinds, self._write = what, kinds, write
        self._tabs, self._message = TabBar(), Static(id="message")
        name += next(iter(kinds))
        self._path = Input(name if folder == "." else f"{folder.rstrip('/')}/{name}", select_on_focus=False)
        self._is_writing = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = f"Export {self._what}"
            dialog.border_subtitle = "tab format · " * (len(self._kinds) > 1) + "⏎ write · esc close"
            yield from (self._tabs, self._path, self._message)

    def action_next_kind(self) -> None:
        self._choose((self._kind + 1) % len(self._kinds))

    @on(TabBar.Clicked)
    def _kind_clicked(self, event: TabBar.Clicked) -> None:
        self._choose(event.index)

    @on(Input.Changed)
    def _show_kind(self) -> None:
        self._tabs.show(list(self._kinds.values()), self._kind)
        self._message.update("")

    @on(Input.Submitted)
    def _submit(self) -> None:
        if not self._is_writing and (path := self._path.value.strip()):
            self._is_writing = True
            self._message.update("Writing…")
            # The app's lane, so that the file is finished even if the dialog is closed.
            Lane(self.app).submit(partial(self._write, path), lambda _: self._written(path), self._failed)

    @property
    def _kind(self) -> int:
        path = self._path.value.strip().lower()
        return next(
            (n for n, ending in enumerate(self._kinds) if path.endswith(ending)), len(self._kinds) - 1
        )

    def _choose(self, index: int) -> None:
        endings = list(self._kinds)
        self._path.value = self._path.value.removesuffix(endings[self._kind]) + endings[index]
        self._path.cursor_position = len(self._path.value)

    def _written(self, path: str) -> None:
        self.app.notify(printable(path), title=f"Exported {self._what}", markup=False)
        if self.is_current:
            self.dismiss(path)

    def _failed(self, error: Exception) -> None:
        self._is_writing = False
        if self.is_current:
            self._message.update(Content.styled(explain(error), "$error"))
        else:
            self.app.notify(explain(error), title="Nothing was exported", severity="error", markup=False)


class CommandScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter", "dismiss", show=False),
        Binding("q", "app.quit", show=False),
    ]

    def __init__(self, what: str, command: str) -> None:
        super().__init__()
        self._what, self._command = what, command

    def compose(self) -> ComposeResult:
        text = Content.assemble(
            "This command copies the dataset without them:\n\n",
            (printable(self._command), "bold $secondary"),
            ("\n\nIt is printed again when you quit.\n", "$foreground-muted"),
        )
        dialog = Static(text, classes="dialog")
        dialog.border_title, dialog.border_subtitle = f"Exported {self._what}", "q quit · esc close"
        yield dialog
