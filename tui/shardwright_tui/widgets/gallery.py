"""The rows in view as pages of thumbnails."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

import numpy as np
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from shardwright_tui.drawing.camera import Array
from shardwright_tui.drawing.subject import Frame
from shardwright_tui.listing import Listing
from shardwright_tui.thumbnails import Request, Thumbnails
from shardwright_tui.widgets.canvas import Canvas
from shardwright_tui.wording import MARKED, SEVERITY_COLOURS, SYMBOLS, abridged, fitted, shown

_TILE_WIDTHS = (14, 19, 25, 32, 48, 64, 96)
_BLANK: Frame = []


class Tile(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.position: int | None = None
        """Its row of the listing."""
        self.request: Request | None = None
        self._labels: tuple[str, Content] | None = None

    def label(self, title: str, note: Content) -> None:
        """Setting a border's text redraws the tile, even if the text is the same."""
        if (title, note) != self._labels:
            self._labels, self.border_title, self.border_subtitle = (title, note), Content(title), note

    def on_resize(self) -> None:
        self.post_message(Gallery.TileResized())


class Gallery(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "step(1)", show=False),
        Binding("left,h", "step(-1)", show=False),
        Binding("down,j", "lines(1)", show=False),
        Binding("up,k", "lines(-1)", show=False),
        Binding("pagedown,ctrl+f,ctrl+d", "page(1)", show=False),
        Binding("pageup,ctrl+b,ctrl+u", "page(-1)", show=False),
        Binding("home,g", "end(False)", show=False),
        Binding("end,G", "end(True)", show=False),
        Binding("enter", "choose", "Open", key_display="⏎"),
        Binding("plus,equals_sign", "enlarge(1)", "Size", key_display="+-"),
        Binding("minus,underscore", "enlarge(-1)", show=False),
    ]

    @dataclass
    class Moved(Message):
        index: int

    class Chosen(Message):
        pass

    class TileResized(Message):
        pass

    def __init__(self) -> None:
        super().__init__(id="gallery", classes="pane")
        self._listing: Listing | None = None
        self._cursor = 0
        self._columns = self._lines = 1
        self._zoom = 0
        self._tiles: list[Tile] = []
        self._slots: Array = np.arange(0)
        """For each row of the listing, the number of its tile, counted across all pages."""
        self._thumbnails = Thumbnails(self, self._arrived)
        self._note = ""

    def show(self, listing: Listing, cursor: int, empty_note: str) -> None:
        if listing is not self._listing:
            self._slots = _slots(listing, self._columns)
        self._listing, self._cursor, self._note = listing, cursor, empty_note
        self._fill()

    def render(self) -> Content:
        return Content.styled(f"\n{self._note}" if not self._listing else "", "$foreground-muted")

    def action_step(self, step: int) -> None:
        self._move(self._cursor + step)

    def action_lines(self, lines: int) -> None:
        if self._listing:
            slot = self._slots[self._cursor] + lines * self._columns
            self._move(int(np.searchsorted(self._slots, slot, side="right")) - 1)

    def action_page(self, pages: int) -> None:
        self.action_lines(pages * self._lines)

    def action_end(self, last: bool) -> None:
        self._move(len(self._slots) if last else 0)

    def action_choose(self) -> None:
        self.post_message(self.Chosen())

    def action_enlarge(self, step: int) -> None:
        if 0 <= self._usual_size + self._zoom + step < len(_TILE_WIDTHS):
            self._zoom += step
            self.on_resize()

    def on_resize(self) -> None:
        width, height = self.size
        if not width * height:
            return
        tile_width = _TILE_WIDTHS[min(max(self._usual_size + self._zoom, 0), len(_TILE_WIDTHS) - 1)]
        self._columns = max(width // tile_width, 1)
        self._lines = max(round(height / (tile_width * 0.36 + 2)), 1)
        self.styles.grid_size_columns, self.styles.grid_size_rows = self._columns, self._lines
        count = self._columns * self._lines
        new = [Tile() for _ in range(count - len(self._tiles))]
        self.remove_children(self._tiles[count:])
        self._tiles = self._tiles[:count] + new
        self.mount_all(new)
        if self._listing is not None:
            self._slots = _slots(self._listing, self._columns)
        self._fill()

    def on_show(self) -> None:
        self._fill()

    def on_hide(self) -> None:
        self._fill()

    def on_gallery_tile_resized(self, event: TileResized) -> None:
        event.stop()
        if any(t.position is not None and (not t.request or t.request.size != t.size) for t in self._tiles):
            self._fill()

    def on_click(self, event: events.Click) -> None:
        for tile in self._tiles:
            if tile.position is not None and tile.region.contains(*event.screen_offset):
                if tile.position == self._cursor:
                    self.action_choose()
                self._move(tile.position)
                return

    def on_mouse_scroll_down(self) -> None:
        self.action_lines(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_lines(-1)

    @property
    def _usual_size(self) -> int:
        return 1 if self.size.width < 110 else 2 if self.size.width < 170 else 3

    def _move(self, position: int) -> None:
        if self._listing:
            self._cursor = min(max(position, 0), len(self._listing) - 1)
            self.post_message(self.Moved(self._cursor))

    def _fill(self) -> None:
        if (listing := self._listing) is None or not self._tiles:
            return
        count = len(self._tiles)
        first = int(self._slots[self._cursor]) // count * count if listing else 0
        start, stop = np.searchsorted(self._slots, [first, first + count]).tolist()
        positions = {int(self._slots[position]) - first: position for position in range(start, stop)}
        requests, look, is_seen = [], self._tiles[0].look, self.is_on_screen
        for index, tile in enumerate(self._tiles):
            tile.position, tile.request, size = positions.get(index), None, tile.size
            tile.visible = tile.position is not None
            if tile.position is not None and size.area and is_seen:
                row = int(listing.order[tile.position])
                shard = listing.snapshot.shard_of(row)
                tile.request = Request(
                    (shard.path, shard.stamp), listing.value(tile.position, "key"), size, look
                )
                requests.append((row, tile.request))
            self._show_tile(tile)
        self._thumbnails.want(listing.snapshot, requests)

    def _arrived(self, request: Request) -> None:
        for tile in self._tiles:
            if tile.request == request:
                self._show_tile(tile)

    def _show_tile(self, tile: Tile) -> None:
        thumbnail = tile.request and self._thumbnails.get(tile.request)
        tile.present(thumbnail.frame if thumbnail else _BLANK)
        if self._listing and tile.request and tile.position is not None:
            self._label(tile, self._listing, tile.position, thumbnail.defect if thumbnail else "")

    def _label(self, tile: Tile, listing: Listing, position: int, defect: str) -> None:
        room, is_marked = tile.size.width - 4, listing.is_marked(position)
        title = f"{MARKED} " * is_marked + abridged(
            shown(listing.value(position, "id")), room - 2 * is_marked
        )
        note, colour = listing.note(position), "$foreground-muted"
        if findings := listing.findings(position):
            severity = findings[0].severity
            note = note or f"{SYMBOLS[severity]} {shown(findings[0].code)}"
            colour = SEVERITY_COLOURS[severity]
        elif defect := listing.value(position, "defects") or defect:
            note, colour = note or shown(defect), "$warning"
        if len(note) > room:
            note = note.partition(" · ")[0]
        tile.label(title, Content.styled(fitted(note, room).rstrip(), colour))
        tile.set_class(is_marked, "marked")
        tile.set_class(position == self._cursor, "cursor")


def _slots(listing: Listing, columns: int) -> Array:
    """Groups of duplicates are set apart by an empty tile, and none begins on a line that is too short."""
    if listing.groups is None:
        return np.arange(len(listing))
    slots: list[int] = []
    for _, group in groupby(listing.groups.tolist()):
        size, start = len(list(group)), slots[-1] + 1 if slots else 0
        if room := -start % columns:
            start += 1 if size < room else room
        slots += range(start, start + size)
    return np.array(slots, np.intp)
