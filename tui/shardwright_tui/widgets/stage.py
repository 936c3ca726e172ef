"""Shows one view of a sample at a time, with tabs for the others."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from shardwright_tui.drawing.subject import LegendEntry, Subject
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
        self._legend = Static(id="legend")
        self._lane, self._refiner = Lane(self), Lane(self)
        self._views: list[View] = []
        self._open = 0
        self._preferred = ""

    def compose(self) -> ComposeResult:
        self._pager.display = self._legend.display = False
        yield from (self._tabs, self.picture, self._pager, self._legend)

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

    @on(Picture.Drawn)
    def _drawn(self, event: Picture.Drawn) -> None:
        if self.picture.display:
            self._explain(event.legend)

    def _explain(self, legend: list[LegendEntry]) -> None:
        lines: list[Content] = []
        for words, colour in legend:
            entry = Content.assemble("" if colour is None else ("■ ", f"#{colour:06x}"), words)
            fits = lines and lines[-1].cell_length + entry.cell_length + 4 <= self.size.width
            lines.append(Content("  ").join([lines.pop(), entry]) if fits else entry)
        text = Content("\n").join(lines)
        if text != self._legend.content:
            self._legend.update(text)
        self._legend.display = bool(legend)

    def _choose(self, index: int) -> None:
        self.picture.forget_choices()
        self._preferred = self._views[index].title
        self._switch(index)

    def _switch(self, index: int) -> None:
        self._open = index
        self._tabs.show([view.title for view in self._views], index)
        view = self._views[index]
        self._lane.submit(
            view.prepare, partial(self._prepared, view), lambda e: self._present(Content(explain(e)))
        )

    def _prepared(self, view: View, subject: Subject | Content) -> None:
        def refined(subject: Subject | Content) -> None:
            if view is self._views[self._open]:
                self._present(subject)

        self._present(subject)
        if view.refine:
            self._refiner.submit(view.refine, refined)

    def _present(self, subject: Subject | Content) -> None:
        had_focus = self.has_focus_within
        self.picture.display = not isinstance(subject, Content)
        self._pager.display = not self.picture.display
        if isinstance(subject, Content):
            self.picture.show(None)
            self._explain([])
            self._pager.show(subject)
            self._pager.scroll_home(animate=False)
        else:
            self.picture.show(subject)
        if had_focus:
            self.take_focus()
