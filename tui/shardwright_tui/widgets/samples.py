"""The Samples tab: the shards, the table of samples, and a preview of the one under the cursor."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input

from shardwright import Snapshot, counted, parse_filter
from shardwright_tui.keyboard import HOLDS_KEYS
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.listing import Listing, Query, Scope
from shardwright_tui.screens.export import ExportScreen
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.widgets.grid import FixedRows, Grid
from shardwright_tui.widgets.preview import Preview
from shardwright_tui.widgets.prompt import Prompt
from shardwright_tui.widgets.shards import ShardList
from shardwright_tui.wording import shown

_FILTER, _JUMP = "filter", "go to key"


class Samples(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "Filter", key_display="/"),
        Binding("colon", "jump", "Key", key_display=":"),
        Binding("s", "sort", "Sort"),
        Binding("e", "export", "Export"),
        Binding("w", "save", show=False),
        Binding("m", "view(1)", show=False),
        Binding("M", "view(-1)", show=False),
        Binding("b", "toggle_shards", show=False),
        Binding("p", "toggle_preview", show=False),
        Binding("escape", "back", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(id="samples")
        self.shards = ShardList()
        self.listing: Listing | None = None
        self._session = session
        self._table = Grid(id="table", picks_columns=True)
        self._preview, self._prompt = Preview(), Prompt()
        self._lister, self._finder = Lane(self, HOLDS_KEYS), Lane(self, HOLDS_KEYS)
        self._query = Query()
        self._filter_before_prompt = ""
        self._wanted: tuple[Snapshot, int] | None = None
        """A sample on which the cursor is to land, once it is listed."""

    def compose(self) -> ComposeResult:
        self._table.border_title = "Samples"
        self._table.show(FixedRows(), empty_note="Reading…")
        yield Horizontal(self.shards, self._table, self._preview)
        yield self._prompt

    def take_focus(self) -> None:
        self.screen.set_focus(self._table)

    def show(self, snapshot: Snapshot) -> None:
        self.shards.list_shards(snapshot)
        self._ask(replace(self._query, scope=self.shards.scope))

    def show_filtered(self, condition: str) -> None:
        self.shards.go_to(Scope())
        self._ask(replace(self._query, scope=Scope(), filter=condition))

    def show_scope(self, scope: Scope) -> None:
        self.shards.go_to(scope)
        self._ask(replace(self._query, scope=self.shards.scope, filter=""))

    def reveal(self, snapshot: Snapshot, row: int | None) -> None:
        """Put the cursor on a sample, and leave the scope and the filter if they hide it."""
        if self.listing is None or row is None:
            return
        position = self.listing.position_of(self.listing.snapshot.row_like(snapshot, row))
        if position is None:
            shard, self._wanted = snapshot.shard_of(row), (snapshot, row)
            stays = self._query.scope.holds(shard.split, shard.path)
            self.show_scope(self._query.scope if stays else Scope(shard.split, shard.path))
        else:
            self._table.move_to(position)

    def action_filter(self) -> None:
        self._filter_before_prompt = self._query.filter
        names = self.listing.names if self.listing else []
        self._prompt.open(_FILTER, self._query.filter, example="genus >= 3 and not watertight", words=names)

    def action_jump(self) -> None:
        self._prompt.open(_JUMP, "", example="a key or an id, or part of one")

    def action_sort(self) -> None:
        if self.listing and self.listing.names:
            name, query = self.listing.names[self._table.column], self._query
            sort = None if query.sort == name and query.descending else name
            self._ask(replace(query, sort=sort, descending=query.sort == name and not query.descending))

    def action_export(self) -> None:
        if self.listing:
            self.app.push_screen(ExportScreen(self.listing, self._session.output))
        else:
            self.notify("There are no rows to export.", severity="warning")

    def action_save(self) -> None:
        if self.listing:
            self._session.save_mesh(partial(self.listing.snapshot.sample, self._row(self.listing)))

    def action_view(self, step: int) -> None:
        self._preview.step(step)

    def action_toggle_shards(self) -> None:
        self.shards.display = not self.shards.display
        self.take_focus()

    def action_toggle_preview(self) -> None:
        self._preview.display = not self._preview.display

    def action_back(self) -> None:
        if self._query.filter:
            self._ask(replace(self._query, filter=""))
        elif self._query.scope != Scope():
            self.show_scope(Scope())

    @on(Grid.Moved, "#shards")
    def _scope_changed(self) -> None:
        self._session.inspection.prefer(self.shards.scope.shard)
        self._ask(replace(self._query, scope=self.shards.scope))

    @on(Grid.Chosen, "#shards")
    def _enter_scope(self) -> None:
        self.take_focus()

    @on(Grid.Moved, "#table")
    def _follow_cursor(self) -> None:
        if (listing := self.listing) is not None:
            count = f"{len(listing):,} of {listing.in_scope:,} match" if listing.query.filter else ""
            place = f"{self._table.cursor + 1:,} / " if listing else ""
            self._table.border_subtitle = place + (count or counted(len(listing), "sample"))
            self._preview.follow(listing.snapshot, self._row(listing) if listing else None)

    @on(Grid.Chosen, "#table")
    def _open_sample(self, event: Grid.Chosen) -> None:
        if listing := self.listing:
            screen = SampleScreen(
                self._session, listing.snapshot, listing.order, min(event.index, len(listing) - 1)
            )
            self.app.push_screen(screen, partial(self.reveal, listing.snapshot))

    @on(Grid.HeaderClicked, "#table")
    def _sort_by_click(self) -> None:
        self.action_sort()

    @on(Input.Changed)
    def _try_filter(self, event: Input.Changed) -> None:
        """The table follows the typing for as long as it makes sense."""
        self._prompt.complain("")
        if self._prompt.purpose == _FILTER:
            self._test_filter(event.value.strip(), is_final=False)

    @on(Input.Submitted)
    def _submit(self, event: Input.Submitted) -> None:
        text, listing = event.value.strip(), self.listing
        if self._prompt.purpose == _FILTER:
            self._test_filter(text, is_final=True)
        elif text and listing is not None:
            self._finder.submit(
                partial(listing.search, text, self._table.cursor), partial(self._found, listing)
            )
        else:
            self._close_prompt()

    @on(Prompt.Cancelled)
    def _cancel_prompt(self) -> None:
        if self._prompt.purpose == _FILTER:
            self._ask(replace(self._query, filter=self._filter_before_prompt))
        self._close_prompt()

    def _close_prompt(self) -> None:
        self.take_focus()
        self._prompt.close()

    def _test_filter(self, text: str, *, is_final: bool) -> None:
        def test() -> None:
            if text and (snapshot := self._session.snapshot):
                parse_filter(text).mask(snapshot.table)

        def accept(_: None) -> None:
            if self._prompt.purpose == _FILTER:
                self._ask(replace(self._query, filter=text))
                if is_final:
                    self._close_prompt()

        self._finder.submit(
            test, accept, lambda error: self._prompt.complain(explain(error) if is_final else "")
        )

    def _found(self, listing: Listing, row: int | None) -> None:
        if row is None:
            self._prompt.complain("No key holds this text.")
        else:
            self._close_prompt()
            self.reveal(listing.snapshot, row)

    def _ask(self, query: Query) -> None:
        self._query = query
        if snapshot := self._session.snapshot:
            self._lister.submit(
                partial(Listing, snapshot, query, self.listing), self._present, self._drop_filter
            )

    def _drop_filter(self, error: Exception) -> None:
        """Shards that arrive may give a label another type, which the filter no longer fits."""
        self.notify(explain(error), severity="error", markup=False)
        if self._query.filter:
            self._ask(replace(self._query, filter=""))

    def _present(self, listing: Listing) -> None:
        before, table, kept = self.listing, self._table, self._wanted
        if kept is None and before and before.query == listing.query and table.cursor:
            kept = before.snapshot, self._row(before)
        if not self._lister.is_behind:
            self._wanted = None
        cursor = listing.position_of(listing.snapshot.row_like(*kept)) if kept else None
        if before and before.names[table.column] in listing.names:
            table.column = listing.names.index(before.names[table.column])
        self.listing = listing
        table.show(listing, cursor=cursor or 0, empty_note=self._why_empty(listing))
        title = Content(f"Samples · {listing.query.scope}")
        table.border_title = title + Content.styled(
            listing.query.filter and f" · {shown(listing.query.filter)}", "italic"
        )
        self._follow_cursor()

    def _why_empty(self, listing: Listing) -> str:
        if listing.in_scope:
            return "No sample matches. Esc clears the filter."
        shards = [s for s in listing.snapshot.shards if listing.query.scope.holds(s.split, s.path)]
        if any(shard.state == "damaged" for shard in shards):
            return "Damaged. Press 3 for the findings."
        if listing.snapshot.unfinished and not shards:
            return "Waiting for the first shard…"
        return "No samples." if all(shard.is_listed for shard in shards) else "Reading…"

    def _row(self, listing: Listing) -> int:
        return int(listing.order[self._table.cursor])
