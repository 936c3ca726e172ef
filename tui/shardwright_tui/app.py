"""The application."""

from __future__ import annotations

import os
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.events import Event, Key, Paste

from shardwright import Inspection
from shardwright_tui.keyboard import Keyboard
from shardwright_tui.screens.dataset import DatasetScreen
from shardwright_tui.screens.help import HelpScreen
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.terminal import PLAIN_TERMINAL, Terminal
from shardwright_tui.themes import GLAZE, PAPER, PAPER_16, PLAIN


class Browser(App[None]):
    """Shows an open dataset. Meshes and exports are written to `output`, a folder."""

    TITLE = "shardwright"
    CSS_PATH = "browser.tcss"
    ENABLE_COMMAND_PALETTE = False
    NOTIFICATION_TIMEOUT = 4
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (100, "medium"), (120, "wide"), (170, "vast")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "Help", key_display="?"),
        Binding("u", "undo", show=False),
        Binding("U", "clear_marks", show=False),
        Binding("E", "export_marks", show=False),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
        Binding("ctrl+z", "suspend_process", show=False),
    ]

    def __init__(
        self,
        inspection: Inspection,
        *,
        output: str = ".",
        mesh_format: str = "ply",
        terminal: Terminal = PLAIN_TERMINAL,
    ) -> None:
        # Under NO_COLOR, Textual would still draw in greys unless told to use the terminal's own colours.
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.animation_level = "none"
        light = PAPER_16 if self.console.color_system == "standard" else PAPER
        theme = PLAIN if self.ansi_color else light if terminal.is_light else GLAZE
        self.register_theme(theme)
        self.theme, self.pixels = theme.name, terminal.pixels
        self.colour_system = None if self.no_color else self.console.color_system
        """Rich's name for the colours in which pictures are drawn."""
        self.session = Session(self, inspection, output, mesh_format)
        self._keyboard = Keyboard(self, super().on_event)

    def get_default_screen(self) -> DatasetScreen:
        return DatasetScreen(self.session)

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            self._keyboard.add(event)
        else:
            await super().on_event(event)

    def on_unmount(self) -> None:
        self.session.stop()

    def action_help(self) -> None:
        self.push_screen(HelpScreen(in_sample=isinstance(self.screen, SampleScreen)))

    def action_undo(self) -> None:
        self.session.marking.undo()

    def action_clear_marks(self) -> None:
        self.session.marking.clear()

    def action_export_marks(self) -> None:
        self.session.marking.export()
