"""Shows a frame in terminal cells or in real pixels, whichever the terminal has."""

from __future__ import annotations

from typing import Any

from textual.app import ComposeResult
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.subject import Frame, Look
from shardwright_tui.terminal import Pixels

_COLOURS = {"truecolor": Colours.FULL, "256": Colours.INDEXED}


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._frame: Frame = []
        self._image: Any = None
        self._blank = Strip.blank(0)

    def compose(self) -> ComposeResult:
        if self._pixels:
            self._image = self._pixels.widget()
            self._image.display = False
            yield self._image

    @property
    def look(self) -> Look:
        colours = _COLOURS.get(getattr(self.app, "colour_system", ""), Colours.NONE)
        return Look(colours, self.rich_style, self._pixels.cell if self._pixels else None)

    def present(self, frame: Frame) -> None:
        if frame is self._frame:
            return
        self._frame = frame
        if self._image is not None:
            self._image.image = None if isinstance(frame, list) else frame
            self._image.display = not isinstance(frame, list)
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._blank = Strip.blank(self.size.width, self.rich_style)  # Too slow to work out for each line.
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if not isinstance(self._frame, list) or y >= len(self._frame):
            return self._blank
        line, width = self._frame[y], self._blank.cell_length
        return line if line.cell_length == width else Strip.join([line, self._blank]).crop(0, width)

    @property
    def _pixels(self) -> Pixels | None:
        return getattr(self.app, "pixels", None)
