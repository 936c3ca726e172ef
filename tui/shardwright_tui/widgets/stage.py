"""Shows one view of a sample at a time, with tabs for the others."""

from __future__ import annotations

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from shardwright_tui.drawing.subjects import Subject
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.views import View
from shardwright_tui.widgets.picture import Picture
from shardwright_tui.widgets.tab_bar import TabBar


class Pager(VerticalScroll):
    """Text that scrolls by the same keys as a table."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
        Binding("ctrl+f,ctrl+d", "page_down", show=False),
        Binding("ctrl+b,ctrl+u", "page_up", show=False),
    ]

    def __init__(self, content: Content | str = "", *, id: str | None = None, classes: str = "") -> None:
        self._text = Static(content, markup=False)
        super().__init__(self._text, id=id, classes=classes)

    def show(self, content: Content) -> None:
        self._text.update(content)


class Stage(Vertical):
    def __init__(self, *, id: str, takes_keys: bool = True) -> None:
        super().__init__(id=id, classes="pane")
        self.picture = Picture()
        self._pager = Pager()
        self.picture.can_focus = self._pager.can_focus = takes_keys
        self._tabs = TabBar()
        self._lane = Lane(self)
        self._views: list[View] = []
        self._open = 0
        self._preferred = ""

    def compose(self) -> ComposeResult:
        self._pager.display = False
        yield from (self._tabs, self.picture, self._pager)

    def take_focus(self) -> None:
        (self.picture if self.picture.display else self._pager).focus()

    def show(self, views: list[View], *, otherwise: Content) -> None:
        """The next sample opens on the view that was last chosen, if it has it."""
        self._views = views or [View("", lambda: otherwise)]
        titles = [view.title for view in self._views]
        self._tabs.display = bool(views)
        self._switch(titles.index(self._preferred) if self._preferred in titles else 0)

    def step(self, step: int) -> None:
        if self._views:
            self._choose((self._open + step) % len(self._views))

    @on(TabBar.Clicked)
    def _tab_clicked(self, event: TabBar.Clicked) -> None:
        event.stop()
        self._choose(event.index)

    def _choose(self, index: int) -> None:
        self._preferred = self._views[index].title
        self._switch(index)

    def _switch(self, index: int) -> None:
        self._open = index
        self._tabs.show([view.title for view in self._views], index)
        self._lane.submit(
            self._views[index].prepare, self._present, lambda e: self._present(Content(explain(e)))
        )

    def _present(self, subject: Subject | Content) -> None:
        had_focus = self.has_focus_within
        self.picture.display = not isinstance(subject, Content)
        self._pager.display = not self.picture.display
        if isinstance(subject, Content):
            self.picture.show(None)
            self._pager.show(subject)
            self._pager.scroll_home(animate=False)
        else:
            self.picture.show(subject)
        if had_focus:
            self.take_focus()
