"""The Samples and Gallery tabs: one listing with one cursor, as a table or as thumbnails."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from shardwright import Snapshot, counted
from shardwright_tui.keyboard import HOLDS_KEYS
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.listing import CAPTION, Listing, Query, Scope, select
from shardwright_tui.matches import Matches
from shardwright_tui.screens.columns import ColumnsScreen
from shardwright_tui.screens.export import ExportScreen
from shardwright_tui.screens.sample import SampleScreen
from shardwright_tui.session import Session
from shardwright_tui.widgets.gallery import Gallery
from shardwright_tui.widgets.grid import FixedRows, Grid
from shardwright_tui.widgets.preview import Preview
from shardwright_tui.widgets.prompt import Prompt
from shardwright_tui.widgets.shards import ShardList

_FILTER, _JUMP = "filter", "go to id"
_ROOM_FOR_SIDE = 120
_EXPORTS = {".csv": "CSV with every column", ".txt": "List of ids"}


class Samples(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "Filter", key_display="/"),
        Binding("colon", "jump", show=False),
        Binding("space", "mark", "Mark", key_display="␣"),
        Binding("a", "mark_all", show=False),
        Binding("n", "next_flagged(1)", show=False),
        Binding("N", "next_flagged(-1)", show=False),
        Binding("s", "sort", "Sort"),
        Binding("c", "columns", "Columns"),
        Binding("S", "similar", show=False),
        Binding("e", "export", show=False),
        Binding("w", "save", show=False),
        Binding("m", "view(1)", show=False),
        Binding("M", "view(-1)", show=False),
        Binding("b", "toggle_shards", show=False),
        Binding("p", "toggle_preview", show=False),
        Binding("escape", "back", show=False),
    ]

    class Listed(Message):
        """There is a new listing."""

    def __init__(self, session: Session) -> None:
        super().__init__(id="samples")
        self.shards = ShardList()
        self.listing: Listing | None = None
        self._session = session
        self._table = Grid(id="table", picks_columns=True)
        self._preview, self._prompt, self._gallery = Preview(), Prompt(), Gallery()
        self._side = Vertical(self.shards, self._preview, id="side")
        self._side_choices: dict[Widget, bool] = {}
        """The panes beside the table that the user has shown or hidden."""
        self._captioner = Lane(self)
        self._lister, self._finder = Lane(self, HOLDS_KEYS), Lane(self, HOLDS_KEYS)
        self._query = Query()
        self._filter_before_prompt = ""
        self._wanted: tuple[Snapshot, int] | None = None
        """A sample on which the cursor is to land, once it is listed."""

    def compose(self) -> ComposeResult:
        self._table.border_title = "Samples"
        self._table.show(FixedRows(), empty_note="Reading…")
        self._gallery.display = False
        yield Horizontal(self._table, self._side, self._gallery)
        yield self._prompt

    def on_mount(self) -> None:
        self._session.marking.changed.subscribe(self, lambda _: self._follow_cursor())
        self.watch(self._table, "scroll_y", self._read_captions)

    def on_resize(self) -> None:
        for pane in (self.shards, self._preview):
            pane.display = self._side_choices.get(pane, self.app.size.width >= _ROOM_FOR_SIDE)
        self._side.display = self._table.display and (self.shards.display or self._preview.display)
        self._side.set_class(not self._preview.display, "shards-alone")
        self.call_after_refresh(self._read_captions)

    def take_focus(self) -> None:
        self.screen.set_focus(self._table if self._table.display else self._gallery)

    def show_gallery(self, is_shown: bool) -> None:
        self._gallery.display, self._table.display = is_shown, not is_shown
        self.on_resize()
        self._follow_cursor()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._table.display or action not in ("sort", "columns", "toggle_shards", "toggle_preview")

    def show(self, snapshot: Snapshot) -> None:
        self.shards.list_shards(snapshot)
        self._ask(replace(self._query, scope=self.shards.scope))

    def show_filtered(self, condition: str) -> None:
        """Narrow the rows in view to those that also meet this condition."""
        if (before := self._query.filter) and before != condition:
            condition = f"({before}) and {condition}"
        self._ask(replace(self._query, filter=condition))

    def show_scope(self, scope: Scope) -> None:
        self.shards.go_to(scope)
        self._ask(replace(self._query, scope=self.shards.scope, filter="", matches=None))

    def show_matches(self, matches: Matches) -> None:
        self._prompt.close()
        self.shards.go_to(Scope())
        self._ask(Query(matches=matches, columns=self._query.columns))

    def reveal(self, snapshot: Snapshot, row: int | None) -> None:
        """Put the cursor on a sample. If the filter or the scope hides it, they are cleared."""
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
        names = [*self.listing.available, "marked"] if self.listing is not None else []
        self._prompt.open(_FILTER, self._query.filter, example="genus >= 3 and not watertight", words=names)

    def action_jump(self) -> None:
        self._prompt.open(_JUMP, "", example="an id, or part of one")

    def action_mark(self) -> None:
        if self.listing:
            self._session.marking.toggle(self.listing.snapshot.mark_names([self._row(self.listing)]))
            self._table.move_to(self._table.cursor + 1)

    def action_mark_all(self) -> None:
        if self.listing:
            self._finder.submit(self.listing.names_to_mark, self._session.marking.toggle)

    def action_next_flagged(self, step: int) -> None:
        position = self.listing.next_flagged(self._table.cursor, step) if self.listing else None
        if position is None:
            self.notify(
                "No listed sample has a finding or a defect so far. V validates, and Q finds defects."
            )
        else:
            self._table.move_to(position)

    def action_columns(self) -> None:
        def choose(chosen: set[str] | None) -> None:
            self._ask(replace(self._query, columns={name: name in (chosen or ()) for name in names}))

        if self.listing is not None and (names := self.listing.available[1:]):
            self.app.push_screen(ColumnsScreen(names, self.listing.names), choose)

    def action_sort(self) -> None:
        if self.listing and self.listing.names[self._table.column] in self.listing.table.column_names:
            name, query = self.listing.names[self._table.column], self._query
            sort = None if query.sort == name and query.descending else name
            self._ask(replace(query, sort=sort, descending=query.sort == name and not query.descending))

    def action_export(self) -> None:
        if listing := self.listing:

            def write(path: str) -> None:
                listing.snapshot.export(listing.order, path, ids=not path.lower().endswith(".csv"))

            what = counted(len(listing), "row")
            self.app.push_screen(ExportScreen(what, self._session.output, "samples", _EXPORTS, write))
        else:
            self.notify("There are no rows to export.", severity="warning")

    def action_save(self) -> None:
        if self.listing:
            self._session.save_mesh(partial(self.listing.snapshot.sample, self._row(self.listing)))

    def action_similar(self) -> None:
        if self.listing:
            self._session.find_similar(*(self.listing.value(self._table.cursor, n) for n in ("id", "split")))

    def action_view(self, step: int) -> None:
        self._preview.step(step)

    def action_toggle_shards(self) -> None:
        self._toggle(self.shards)

    def action_toggle_preview(self) -> None:
        self._toggle(self._preview)

    def action_back(self) -> None:
        if self._query.filter:
            self._ask(replace(self._query, filter=""))
        elif self._query.matches or self._query.scope != Scope():
            self.show_scope(Scope())

    def _toggle(self, pane: Widget) -> None:
        self._side_choices[pane] = not pane.display
        self.on_resize()
        self.take_focus()

    @on(Gallery.Moved)
    def _gallery_moved(self, event: Gallery.Moved) -> None:
        self._table.place_cursor(event.index)
        self._follow_cursor()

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
            pane = self._table if self._table.display else self._gallery
            pane.border_title = self._title(listing)
            pane.border_subtitle = place + (count or counted(len(listing), "sample"))
            self._table.refresh()
            self._preview.follow(listing.snapshot, self._row(listing) if listing else None)
            if self._gallery.display:
                self._gallery.show(listing, self._table.cursor, "" if listing else self._why_empty(listing))

    def _title(self, listing: Listing) -> Content:
        """With the shard list hidden, the title tells the state of the shards."""
        state = "" if self.shards.display and self._side.display else self.shards.state
        colour = {"✗": "$error", "!": "$warning", "✓": "$success"}.get(state[:1])
        return Content(listing.title) + (Content.styled(f" · {state}", colour) if colour else "")

    def _read_captions(self) -> None:
        def keep(captions: dict[int, str | None]) -> None:
            known.update(captions)
            self._table.refresh()

        if (listing := self.listing) and CAPTION in listing.names:
            known, rows = listing.captions, listing.order[self._table.rows_in_view].tolist()
            read = listing.snapshot.caption
            self._captioner.submit(lambda: {row: read(row) for row in rows if row not in known}, keep)

    @on(Grid.Chosen, "#table")
    @on(Gallery.Chosen)
    def _open_sample(self) -> None:
        if listing := self.listing:
            screen = SampleScreen(self._session, listing.snapshot, listing.order, self._table.cursor)
            self.app.push_screen(screen, partial(self.reveal, listing.snapshot))

    @on(Grid.HeaderClicked, "#table")
    def _sort_by_click(self) -> None:
        self.action_sort()

    @on(Input.Changed)
    def _try_filter(self, event: Input.Changed) -> None:
        """Apply the filter while it is typed, whenever it is valid."""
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
                select(snapshot, self._session.inspection.marks, text)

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
            self._prompt.complain("No id holds this text.")
        else:
            self._close_prompt()
            self.reveal(listing.snapshot, row)

    def _ask(self, query: Query) -> None:
        self._query = query
        if snapshot := self._session.snapshot:
            self._lister.submit(
                partial(Listing, snapshot, self._session.inspection.marks, query, self.listing),
                self._present,
                self._drop_filter,
            )

    def _drop_filter(self, error: Exception) -> None:
        """A new shard can change the type of a label, and so break a filter that worked before."""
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
        if before is not None and before.names and before.names[table.column] in listing.names:
            table.column = listing.names.index(before.names[table.column])
        self.listing = listing
        table.show(listing, cursor=cursor or 0, empty_note=self._why_empty(listing))
        self._follow_cursor()
        self._read_captions()
        self.post_message(self.Listed())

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
