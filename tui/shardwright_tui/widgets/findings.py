"""The Findings tab: every problem known so far, grouped by code. Each leads to its sample."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input

from shardwright import Finding, Snapshot, counted
from shardwright_tui.details import finding_content
from shardwright_tui.listing import Scope
from shardwright_tui.screens.export import ExportScreen
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.widgets.grid import Cell, Column, Grid
from shardwright_tui.widgets.prompt import Prompt
from shardwright_tui.widgets.stage import Pager
from shardwright_tui.wording import MARKED, SYMBOLS, shown, tally

_OPEN_UP_TO = 3
"""A group with more findings than this begins folded."""


class _Line(NamedTuple):
    findings: Sequence[Finding]
    is_heading: bool = False
    is_open: bool = False


class Findings(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "Filter", key_display="/"),
        Binding("space", "mark", "Mark", key_display="␣"),
        Binding("a", "mark_all", show=False),
        Binding("n", "next_flagged", show=False),
        Binding("s", "next_code", show=False),
        Binding("e", "export", "Export"),
        Binding("escape", "back", show=False),
    ]

    @dataclass
    class ShardChosen(Message):
        scope: Scope

    def __init__(self, session: Session) -> None:
        super().__init__(id="findings")
        self._session = session
        self._list, self._prompt = Grid(id="finding-list"), Prompt()
        self._detail = Pager(id="finding", classes="pane")
        self._snapshot: Snapshot | None = None
        self._filter = ""
        self._flipped: set[str] = set()
        """The codes whose groups the user has opened or folded."""
        self._lines: list[_Line] = []

    def compose(self) -> ComposeResult:
        yield from (self._list, self._detail, self._prompt)

    def on_mount(self) -> None:
        self._session.marking.changed.subscribe(self, lambda _: self._list.refresh())

    def take_focus(self) -> None:
        self.screen.set_focus(self._list)

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._fill()

    def on_resize(self) -> None:
        self._fill()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Without a filter to clear, Escape is left to the screen."""
        return action != "back" or bool(self._filter)

    def action_back(self) -> None:
        self._filter = ""
        self._fill()

    def action_filter(self) -> None:
        codes = sorted({line.findings[0].code for line in self._lines})
        self._prompt.open(
            "filter", self._filter, example="words of a severity, code, id, file or cause", words=codes
        )

    def action_next_code(self) -> None:
        later = range(self._list.cursor + 1, len(self._lines))
        self._list.move_to(next((row for row in later if self._lines[row].is_heading), 0))

    def action_next_flagged(self) -> None:
        """Open the first sample from the cursor on."""
        lines = self._lines[self._list.cursor :] + self._lines
        if rows := self._rows([finding for line in lines for finding in line.findings]):
            self._open(rows[0])

    def action_mark(self) -> None:
        if self._lines:
            self._mark(self._lines[self._list.cursor].findings)

    def action_mark_all(self) -> None:
        self._mark(self._listed)

    def action_export(self) -> None:
        if self._snapshot and (findings := self._listed):
            what, write = counted(len(findings), "finding"), partial(self._snapshot.export_findings, findings)
            self.app.push_screen(ExportScreen(what, self._session.output, "findings", {".csv": "CSV"}, write))
        else:
            self.notify("There are no findings to export.", severity="warning")

    @on(Input.Changed)
    def _filter_changed(self, event: Input.Changed) -> None:
        self._filter = event.value.strip()
        self._fill()

    @on(Input.Submitted)
    def _close_prompt(self) -> None:
        self.take_focus()
        self._prompt.close()

    @on(Prompt.Cancelled)
    def _cancel_prompt(self) -> None:
        self.action_back()
        self._close_prompt()

    @on(Grid.Moved)
    def _describe(self) -> None:
        self._detail.display = bool(self._lines)
        if self._lines:
            line = self._lines[self._list.cursor]
            self._detail.border_title = f"The first of {len(line.findings):,}" * (len(line.findings) > 1)
            self._detail.show(finding_content(line.findings[0]))

    @on(Grid.Chosen)
    def _follow(self, event: Grid.Chosen) -> None:
        line, shards = self._lines[event.index], self._snapshot.shards if self._snapshot else ()
        if line.is_heading:
            self._flipped ^= {line.findings[0].code}
            self._fill()
        elif rows := self._rows(line.findings):
            self._open(rows[0])
        elif shard := next((shard for shard in shards if shard.path == line.findings[0].file), None):
            self.post_message(self.ShardChosen(Scope(shard.split, shard.path)))
        else:
            self.notify("This finding is about no sample that is in the dataset.")

    @property
    def _listed(self) -> list[Finding]:
        return [finding for line in self._lines if line.is_heading for finding in line.findings]

    def _rows(self, findings: Sequence[Finding]) -> list[int]:
        rows = map(self._snapshot.row_of, findings) if self._snapshot else ()
        return [row for row in dict.fromkeys(rows) if row is not None]

    def _open(self, row: int) -> None:
        """From there, `n` and `p` go through the samples of all listed findings."""
        if self._snapshot:
            rows = self._rows(self._listed)
            self.app.push_screen(SampleScreen(self._session, self._snapshot, rows, rows.index(row)))

    def _mark(self, findings: Sequence[Finding]) -> None:
        if self._snapshot and (rows := self._rows(findings)):
            self._session.marking.toggle(self._snapshot.mark_names(rows))
        else:
            self.notify("There is no sample in the dataset to mark here.")

    def _fill(self) -> None:
        if (snapshot := self._snapshot) is None:
            return
        before = self._lines[self._list.cursor] if self._list.cursor and self._lines else None
        self._lines = _lines(snapshot.findings, self._filter, self._flipped)
        # New findings may arrive above the one that is being read.
        same = (n for n, line in enumerate(self._lines) if before and _identity(line) == _identity(before))
        rows = _FindingRows(self._lines, self.app.size.width, self._session, snapshot)
        self._list.show(rows, cursor=next(same, 0), empty_note=self._why_empty(snapshot))
        self._list.border_title = Content("Findings" + (self._filter and f" · {shown(self._filter)}"))
        self._list.border_subtitle = tally(self._listed)
        self._describe()

    def _why_empty(self, snapshot: Snapshot) -> str:
        unchecked = sum(shard.state == "unchecked" for shard in snapshot.shards)
        if snapshot.findings:
            return "No finding matches. Esc clears the filter."
        if self._session.working:
            return "Nothing so far."
        if unchecked:
            return f"Nothing so far. V validates the {counted(unchecked, 'unchecked shard')}."
        return "✓ No problem was found."


def _identity(line: _Line) -> object:
    return line.findings[0].code if line.is_heading else line.findings[0]


def _lines(findings: Sequence[Finding], words: str, flipped: set[str]) -> list[_Line]:
    groups, wanted = defaultdict(list), words.lower().split()
    for finding in sorted(findings, key=lambda finding: finding.severity.rank):
        if all(word in f"{finding.severity} {finding.code} {finding}".lower() for word in wanted):
            groups[finding.code].append(finding)
    lines = []
    for code, group in groups.items():
        is_open = (len(group) <= _OPEN_UP_TO) != (code in flipped)
        lines += [_Line(group, True, is_open), *(_Line([finding]) for finding in group if is_open)]
    return lines


class _FindingRows:
    def __init__(self, lines: Sequence[_Line], width: int, session: Session, snapshot: Snapshot) -> None:
        self._lines, self._marks, self._snapshot = lines, session.inspection.marks, snapshot
        self.columns = [
            Column("code, then sample or file", min(max(width // 4, 28), 48)),
            Column("count", 7, right=True),
            Column("cause", 0, stretches=True),
        ]

    def __len__(self) -> int:
        return len(self._lines)

    def cell(self, row: int, column: int) -> Cell:
        findings, is_heading, is_open = self._lines[row]
        first = findings[0]
        if column == 0 and is_heading:
            return Cell(
                f"{'−' if is_open else '+'} {SYMBOLS[first.severity]} {shown(first.code)}", first.severity
            )
        if column == 0:
            at = self._snapshot.row_of(first) if self._marks.ids else None
            is_marked = at is not None and self._marks.has(self._snapshot, at)
            name = shown(first.sample or first.file)
            return Cell(f"  {MARKED} {name}", "marked") if is_marked else Cell(f"    {name}")
        if column == 1:
            return Cell(shown(len(findings)) if is_heading else "", "strong")
        return Cell("" if is_open else shown(": ".join(filter(None, [first.member, first.cause]))), "muted")
