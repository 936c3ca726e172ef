"""One line of tabs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget


class TabBar(Widget):
    """Shows which tab is open and reports clicks. The keys belong to the screen."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"tab-bar--open"}

    @dataclass
    class Clicked(Message):
        index: int

    def __init__(self) -> None:
        super().__init__()
        self._titles: list[Content] = []
        self._open = 0

    def show(self, titles: Sequence[str], open_index: int) -> None:
        before = [title.cell_length for title in self._titles]
        self._titles, self._open = [Content(f" {title} ") for title in titles], open_index
        self.refresh(layout=before != [title.cell_length for title in self._titles])

    def get_content_width(self, container: object, viewport: object) -> int:
        return sum(title.cell_length for title in self._titles)

    def render(self) -> Content:
        style = "bold reverse" if self.app.no_color else self.get_visual_style("tab-bar--open")
        tabs = [
            title.stylize(style) if index == self._open else title for index, title in enumerate(self._titles)
        ]
        return Content().join(tabs[self._first() :])

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for index in range(self._first(), len(self._titles)):
            edge += self._titles[index].cell_length
            if event.x < edge:
                self.post_message(self.Clicked(index))
                return

    def _first(self) -> int:
        """The first tab that is shown, so that the open one is in view."""
        room = self.size.width
        for index in reversed(range(min(self._open + 1, len(self._titles)))):
            room -= self._titles[index].cell_length
            if room < 0:
                return min(index + 1, self._open)
        return 0
