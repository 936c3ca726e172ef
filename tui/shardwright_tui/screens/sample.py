"""One sample: what it holds on the left, and a picture on the right."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static

from shardwright import InspectedSample, Snapshot, counted
from shardwright_tui.defects import highlights_of
from shardwright_tui.details import describe
from shardwright_tui.drawing.camera import Array
from shardwright_tui.drawing.highlights import Highlight
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.session import Session
from shardwright_tui.views import views_of
from shardwright_tui.widgets.stage import Pager, Stage
from shardwright_tui.wording import MARKED, shown, tally


class SampleScreen(Screen[int]):
    """Steps through some rows of a snapshot, and is dismissed with the row that it shows last."""

    AUTO_FOCUS = "Picture"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Mark", key_display="␣"),
        Binding("m", "view(1)", "View"),
        Binding("M", "view(-1)", show=False),
        Binding("n", "step(1)", "Next"),
        Binding("p,N", "step(-1)", show=False),
        Binding("g", "end(False)", show=False),
        Binding("G", "end(True)", show=False),
        Binding("right_square_bracket", "shard(1)", show=False),
        Binding("left_square_bracket", "shard(-1)", show=False),
        Binding("pagedown", "scroll_details(1)", show=False),
        Binding("pageup", "scroll_details(-1)", show=False),
        Binding("f", "enlarge", show=False),
        Binding("S", "similar", show=False),
        Binding("w", "save", show=False),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, session: Session, snapshot: Snapshot, rows: Sequence[int] | Array, index: int) -> None:
        super().__init__()
        self._session, self._snapshot, self._rows, self._index = session, snapshot, rows, index
        self._heading, self._place = Static(id="heading"), Static(id="totals")
        self._details = Pager(id="details", classes="pane")
        self._stage = Stage(id="stage")
        self._reader, self._checker = Lane(self), Lane(self)

    def compose(self) -> ComposeResult:
        self._details.border_title = "Sample"
        yield Horizontal(self._heading, self._place, classes="top-bar")
        yield Horizontal(self._details, self._stage)
        yield Footer()

    def on_mount(self) -> None:
        self._session.marking.changed.subscribe(self, lambda _: self._show_heading())
        self._read()

    def action_mark(self) -> None:
        self._session.marking.toggle(self._snapshot.mark_names([self._row]))

    def action_view(self, step: int) -> None:
        self._stage.step(step)

    def action_step(self, step: int) -> None:
        if 0 <= self._index + step < len(self._rows):
            self._index += step
            self._read()

    def action_end(self, last: bool) -> None:
        self._index = len(self._rows) - 1 if last else 0
        self._read()

    def action_shard(self, step: int) -> None:
        shards = [shard for shard in self._snapshot.shards if shard.rows]
        index = shards.index(self._snapshot.shard_of(self._row)) + step
        if 0 <= index < len(shards):
            self._rows, self._index = shards[index].rows, 0
            self._read()

    def action_scroll_details(self, pages: int) -> None:
        self._details.scroll_relative(y=pages * self._details.size.height, animate=False)

    def action_enlarge(self) -> None:
        self._details.display = not self._details.display
        self._stage.take_focus()

    def action_save(self) -> None:
        self._session.save_mesh(partial(self._snapshot.sample, self._row))

    def action_similar(self) -> None:
        self._session.find_similar(self._sample_id, self._snapshot.shard_of(self._row).split)
        self.dismiss(self._row)

    def action_back(self) -> None:
        if self._details.display:
            self.dismiss(self._row)
        else:
            self.action_enlarge()

    @property
    def _row(self) -> int:
        return int(self._rows[self._index])

    @property
    def _sample_id(self) -> str:
        return str(self._snapshot.table["id"][self._row].as_py())

    def _show_heading(self) -> None:
        is_marked = self._session.inspection.marks.has(self._snapshot, self._row)
        heading = Content.assemble(
            (shown(self._sample_id), "bold $primary"),
            (f"  {MARKED} marked" * is_marked, "bold $accent"),
            (f"  {shown(self._snapshot.shard_of(self._row).path)}", "$foreground-muted"),
        )
        self._heading.update(heading)

    def _read(self) -> None:
        self._show_heading()
        self._place.update(f"{self._index + 1:,} of {len(self._rows):,}")
        self._details.border_subtitle = "reading…"
        self._reader.submit(
            partial(self._snapshot.sample, self._row), partial(self._present, self._row), self._fail
        )

    def _present(self, row: int, sample: InspectedSample) -> None:
        """The picture does not wait for the checks, whose kernels may have to be compiled first."""
        if row == self._row:
            self._details.show(describe(sample))
            self._details.border_subtitle = "checking…"
            self._stage.show(views_of(sample), otherwise=Content("Nothing of this sample can be shown."))
            self._checker.submit(
                lambda: (sample.checked(), highlights_of(sample)),
                lambda result: self._present_checked(row, *result),
                self._check_failed,
            )

    def _present_checked(self, row: int, sample: InspectedSample, defects: Sequence[Highlight]) -> None:
        if row == self._row:
            self._details.show(describe(sample, defects))
            problems = [tally(sample.findings), counted(len(defects), "defect") if defects else ""]
            self._details.border_subtitle = ", ".join(filter(None, problems)) or "✓ no findings"

    def _check_failed(self, error: Exception) -> None:
        self._details.border_subtitle = "not checked"
        self.notify(explain(error), severity="error", markup=False)

    def _fail(self, error: Exception) -> None:
        self._details.show(Content.styled(explain(error), "$error"))
        self._details.border_subtitle = ""
        self._stage.show([], otherwise=Content())
