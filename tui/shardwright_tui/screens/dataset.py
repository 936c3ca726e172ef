"""The main screen: four tabs under a line that sums up the dataset."""

from __future__ import annotations

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static

from shardwright import Snapshot, counted, format_size
from shardwright_tui.listing import Scope
from shardwright_tui.matches import Matches
from shardwright_tui.session import Activity, Session
from shardwright_tui.widgets.findings import Findings
from shardwright_tui.widgets.overview import Overview
from shardwright_tui.widgets.samples import Samples
from shardwright_tui.widgets.tab_bar import TabBar
from shardwright_tui.wording import MARKED, abridged, shown

_OVERVIEW, _FINDINGS, _GALLERY = 1, 2, 3
_BAR_WIDTH = 20
_MUTED = "$foreground-muted"


class DatasetScreen(Screen[None]):
    AUTO_FOCUS = "#table"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(index + 1), f"open_tab({index})", show=False) for index in range(4)),
        Binding("right_square_bracket", "shard(1)", show=False),
        Binding("left_square_bracket", "shard(-1)", show=False),
        Binding("v", "validate(False)", "Validate"),
        Binding("V", "validate(True)", show=False),
        Binding("Q", "search_defects", show=False),
        Binding("D", "duplicates", show=False),
        Binding("x", "cancel", show=False),
        Binding("escape", "open_tab(0)", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._samples = Samples(session)
        self._overview, self._findings = Overview(session), Findings(session)
        self._pages: list[Samples | Overview | Findings] = [
            self._samples,
            self._overview,
            self._findings,
            self._samples,
        ]
        self._open = 0
        self._tabs, self._totals, self._activity = TabBar(), Static(id="totals"), Static(id="activity")

    def compose(self) -> ComposeResult:
        for widget in (self._overview, self._findings, self._activity):
            widget.display = False
        yield Horizontal(Static("◎ shardwright", id="brand"), self._tabs, self._totals, classes="top-bar")
        yield from (self._samples, self._overview, self._findings, self._activity, Footer())

    def on_mount(self) -> None:
        self._sum_up()
        self._session.changed.subscribe(self, self._show)
        self._session.marking.changed.subscribe(self, lambda _: self._sum_up())
        self._session.matched.subscribe(self, self._show_matches)
        self._session.start()
        self.set_interval(0.2, self._show_activity)

    def on_resize(self) -> None:
        self._sum_up()

    def action_open_tab(self, index: int) -> None:
        self._open = index
        for page in self._pages:
            page.display = page is self._pages[index]
        self._samples.show_gallery(index == _GALLERY)
        self._pages[index].take_focus()
        self._show_page()
        self._sum_up()

    def action_shard(self, step: int) -> None:
        self._samples.shards.step_shard(step)
        if self._open == _FINDINGS:
            self.action_open_tab(0)

    def action_validate(self, everything: bool) -> None:
        scope, snapshot = self._samples.shards.scope, self._session.snapshot
        if everything or self._open == _FINDINGS or snapshot is None or scope == Scope():
            self._session.validate(None)
        else:
            self._session.validate([s.path for s in snapshot.shards if scope.holds(s.split, s.path)])
        self._show_activity()

    def action_search_defects(self) -> None:
        self._session.search_defects()
        self._show_activity()

    def action_duplicates(self) -> None:
        self._session.find_duplicates()
        self._show_activity()

    def action_cancel(self) -> None:
        self._session.cancel()

    @on(TabBar.Clicked)
    def _tab_clicked(self, event: TabBar.Clicked) -> None:
        self.action_open_tab(event.index)

    @on(Overview.BinChosen)
    def _list_bin(self, event: Overview.BinChosen) -> None:
        self._samples.show_filtered(event.condition)
        self.action_open_tab(_GALLERY if event.as_pictures else 0)

    @on(Findings.ShardChosen)
    def _list_shard(self, event: Findings.ShardChosen) -> None:
        self._samples.show_scope(event.scope)
        self.action_open_tab(0)

    @on(Samples.Listed)
    def _show_page(self) -> None:
        if self._open == _OVERVIEW and self._samples.listing is not None:
            self._overview.show(self._samples.listing)
        elif self._open == _FINDINGS and self._session.snapshot:
            self._findings.show(self._session.snapshot)

    def _show(self, snapshot: Snapshot) -> None:
        self._samples.show(snapshot)
        self._sum_up()
        self._show_activity()

    def _show_matches(self, matches: Matches) -> None:
        self._samples.show_matches(matches)
        self.action_open_tab(_GALLERY)

    def _sum_up(self) -> None:
        snapshot = self._session.snapshot
        count = f" ({len(snapshot.findings):,})" if snapshot and snapshot.findings else ""
        self._tabs.show(["1 Samples", "2 Overview", f"3 Findings{count}", "4 Gallery"], self._open)
        facts = []
        if snapshot:
            facts = [
                counted(sum(shard.samples or 0 for shard in snapshot.shards), "sample"),
                counted(len(snapshot.shards), "shard" if self._session.inspection.holds_shards else "folder"),
                format_size(sum(shard.size for shard in snapshot.shards)),
            ]
        is_narrow = self.size.width < 130
        name = abridged(shown(self._session.inspection.name), 12 if is_narrow else self.size.width - 118)
        summary = "".join(f" · {fact}" for fact in facts[: 1 if is_narrow else 3])
        totals = Content.assemble((name, "bold"), (summary, _MUTED))
        if marked := len(self._session.marking.ids):
            marks = Content.styled(f"{MARKED} {marked:,} marked", "bold $accent")
            hint = Content.styled(" · E exports", _MUTED)
            totals = marks + hint if is_narrow else Content.assemble(marks, "  ", totals)
        self._totals.update(totals, layout=False)

    def _show_activity(self) -> None:
        session = self._session
        activity = session.working or session.loading
        line = Content()
        if activity and activity.stage:
            line = _progress(activity, cancellable=activity is session.cancellable)
        elif session.snapshot and session.snapshot.unfinished:
            line = Content.assemble(
                ("● unfinished", "$warning"), ("  new shards appear as they are written", _MUTED)
            )
        if line != self._activity.content:
            self._activity.update(line, layout=False)
            self._activity.display = bool(line)


def _progress(activity: Activity, *, cancellable: bool) -> Content:
    filled = round(activity.share * _BAR_WIDTH)
    done, total = activity.done, activity.total
    return Content.assemble(
        ("Cancelling " if activity.cancel.is_set() else f"{activity.stage.capitalize()} ", "bold"),
        ("━" * filled, "$primary"),
        ("─" * (_BAR_WIDTH - filled), _MUTED),
        f" {activity.share:4.0%}",
        (f"  {done.shards:,} of {counted(total.shards, 'shard')}" * (activity.stage != "aligning"), _MUTED),
        Content.assemble(("   x", "bold $primary"), " Cancel") if cancellable else "",
    )
