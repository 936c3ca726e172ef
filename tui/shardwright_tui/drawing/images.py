"""Flat pictures: one image, or a stack to leaf through."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from rich.style import Style
from textual.strip import Strip

from shardwright_tui.drawing import cells
from shardwright_tui.drawing.camera import Array, Camera
from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.palette import CLEAR, packed
from shardwright_tui.drawing.subject import LegendEntry, Subject

Layer = tuple[Array, list[LegendEntry]]
"""Bytes of the shape (height, width, 3), and their legend."""


class Images(Subject):
    is_flat = True

    def __init__(
        self, layer: Callable[[int, int], Layer], layers: range = range(1), colourings: int = 1
    ) -> None:
        """`layer` is given a number from `layers`, and one below `colourings`."""
        self._layer, self.layers, self.colourings = lru_cache(8)(layer), layers, colourings

    def legend(self, camera: Camera) -> list[LegendEntry]:
        return self._chosen(camera)[1]

    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        return cells.photograph(self.paint(camera, columns, rows * 2, base), colours, base)

    def paint(self, camera: Camera, width: int, height: int, base: Style) -> Array:
        from PIL import Image

        image = Image.fromarray(self._chosen(camera)[0])
        scale = min(width / image.width, height / image.height) * camera.zoom
        x0, x1, left, right = _window(image.width / 2 * (1 + camera.centre[0]), image.width, width, scale)
        y0, y1, top, bottom = _window(image.height / 2 * (1 - camera.centre[1]), image.height, height, scale)
        resampling = Image.Resampling.BOX if scale < 1 else Image.Resampling.NEAREST
        part = image.resize((right - left, bottom - top), resampling, (x0, y0, x1, y1))
        pixels = np.full((height, width), CLEAR)
        pixels[top:bottom, left:right] = packed(np.asarray(part))
        return pixels

    def _chosen(self, camera: Camera) -> Layer:
        layer = min(max(camera.layer, self.layers[0]), self.layers[-1])
        return self._layer(layer, camera.colouring % self.colourings)


def _window(centre: float, size: int, pixels: int, scale: float) -> tuple[float, float, int, int]:
    """Along one axis: the part of an image that is in view, and the pixels that it fills."""
    low, high = max(centre - pixels / 2 / scale, 0), min(centre + pixels / 2 / scale, size)
    first = min(max(round(pixels / 2 + (low - centre) * scale), 0), pixels - 1)
    return low, high, first, min(max(round(pixels / 2 + (high - centre) * scale), first + 1), pixels)
