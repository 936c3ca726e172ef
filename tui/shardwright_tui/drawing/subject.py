"""What every picture's subject can do, and how it becomes a frame for the terminal at hand."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from rich.style import Style
from textual.strip import Strip

from shardwright_tui.drawing.camera import Array, Camera
from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.palette import on_background

if TYPE_CHECKING:
    from PIL.Image import Image

Frame: TypeAlias = "list[Strip] | Image"

_MOST_PIXELS = 400_000
"""A larger picture is drawn at this size and enlarged, so that it still turns smoothly."""


class NothingToDraw(ValueError):
    """Says why."""


class LegendEntry(NamedTuple):
    text: str
    colour: int | None = None
    """As 0xRRGGBB."""


class Look(NamedTuple):
    """What the terminal can show."""

    colours: Colours
    base: Style
    cell: tuple[int, int] | None = None
    """A cell's width and height in pixels, on a terminal that shows real ones."""


class Subject(ABC):
    is_flat = False
    """Whether it is panned where a shape would be turned."""
    colourings = 1
    layers = range(1)
    """The values of `Camera.layer` that it has."""

    @abstractmethod
    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        """In terminal cells."""

    @abstractmethod
    def paint(self, camera: Camera, width: int, height: int, base: Style) -> Array:
        """In pixels of 0xRRGGBB, or `CLEAR`."""

    def legend(self, camera: Camera) -> list[LegendEntry]:
        return []

    def frame(self, camera: Camera, columns: int, rows: int, look: Look) -> Frame:
        if look.cell is None:
            return self.draw(camera, columns, rows, look.colours, look.base)
        from PIL import Image

        width, height = columns * look.cell[0], rows * look.cell[1]
        scale = min(1, math.sqrt(_MOST_PIXELS / (width * height)))
        pixels = self.paint(camera, math.ceil(width * scale), math.ceil(height * scale), look.base)
        return Image.fromarray(on_background(pixels, look.base))
