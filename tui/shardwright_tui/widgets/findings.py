"""The Findings tab: every problem known so far, each of which leads to its sample."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message

from shardwright import Finding, Snapshot, counted
from shardwright_tui.details import finding_content
from shardwright_tui.keyboard import HOLDS_KEYS
from shardwright_tui.lanes import Lane
from shardwright_tui.listing import Scope
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.widgets.grid import Cell, Column, Grid
from shardwright_tui.widgets.stage import Pager
from shardwright_tui.wording import MARKS, abridged, shown


class Findings(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("s", "next_kind", "Next kind")]

    @dataclass
    class ShardChosen(Message):
        scope: Scope

    def __init__(self, session: Session) -> None:
        super().__init__(id="findings")
        self._session = session
        self._list = Grid(id="finding-list")
        self._detail = Pager(id="finding", classes="pane")
        self._finder = Lane(self, HOLDS_KEYS)
        self._snapshot: Snapshot | None = None

    def compose(self) -> ComposeResult:
        self._list.border_title = "Findings"
        yield from (self._list, self._detail)

    def take_focus(self) -> None:
        self.screen.set_focus(self._list)

    def show(self, snapshot: Snapshot) -> None:
        cursor, before = self._list.cursor, self._findings
        # New findings may arrive above the one that is being read.
        with suppress(ValueError):
            cursor = snapshot.findings.index(before[cursor], cursor) if cursor else 0
        self._snapshot = snapshot
        unchecked = sum(shard.state == "unchecked" for shard in snapshot.shards)
        note = f"Nothing so far. V validates the {counted(unchecked, 'unchecked shard')}."
        if self._session.validating:
            note = "Nothing so far."
        rows = _FindingRows(snapshot.findings, self.app.size.width)
        self._list.show(rows, cursor=cursor, empty_note=note if unchecked else "✓ No problem was found.")
        self._describe()

    def on_resize(self) -> None:
        if self._snapshot:
            self.show(self._snapshot)

    def action_next_kind(self) -> None:
        """Go past a run of findings with one code, which may be thousands long."""
        if findings := self._findings:
            start = self._list.cursor
            others = (
                row for row in range(start, len(findings)) if findings[row].code != findings[start].code
            )
            self._list.move_to(next(others, 0))

    @property
    def _findings(self) -> Sequence[Finding]:
        return self._snapshot.findings if self._snapshot else ()

    @on(Grid.Moved)
    def _describe(self) -> None:
        findings, cursor = self._findings, self._list.cursor
        self._detail.display = bool(findings)
        self._detail.show(finding_content(findings[cursor]) if findings else Content())
        self._list.border_subtitle = f"{cursor + 1:,} / {len(findings):,}" if findings else ""

    @on(Grid.Chosen)
    def _follow(self, event: Grid.Chosen) -> None:
        if snapshot := self._snapshot:
            finding = snapshot.findings[event.index]
            self._finder.submit(partial(snapshot.row_of, finding), partial(self._arrive, snapshot, finding))

    def _arrive(self, snapshot: Snapshot, finding: Finding, row: int | None) -> None:
        if row is not None:
            rows = snapshot.shard_of(row).rows
            self.app.push_screen(SampleScreen(self._session, snapshot, rows, row - rows.start))
        elif shard := next((shard for shard in snapshot.shards if shard.path == finding.file), None):
            self.post_message(self.ShardChosen(Scope(shard.split, shard.path)))
        else:
            self.notify("This finding is about no sample that can be shown.")


class _FindingRows:
    def __init__(self, findings: Sequence[Finding], width: int) -> None:
        self._findings = findings
        self._place_width = min(max(width // 5, 16), 36)
        self.columns = [
            Column("code", 22),
            Column("sample or file", self._place_width),
            Column("cause", 0, stretches=True),
        ]

    def __len__(self) -> int:
        return len(self._findings)

    def cell(self, row: int, column: int) -> Cell:
        finding = self._findings[row]
        if column == 0:
            return Cell(f"{MARKS[finding.severity]} {shown(finding.code)}", finding.severity.value)
        if column == 1:
            return Cell(abridged(shown(finding.sample or finding.file), self._place_width))
        return Cell(shown(": ".join(filter(None, [finding.member, finding.cause]))), "muted")
