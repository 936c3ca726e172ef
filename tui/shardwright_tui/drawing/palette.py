"""Colours as integers of the form 0xRRGGBB, and the scales that values are shown in."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from rich.style import Style

from shardwright_tui.drawing.camera import Array

CLEAR = -1
"""A pixel through which the background shows."""

GLAZE = {0.0: 0x1E161E, 0.3: 0x7A3E30, 0.6: 0xD88642, 0.85: 0xF8C478, 1.0: 0xFFF6DE}
ICE = {0.0: 0x263E5C, 0.5: 0x42A0C8, 1.0: 0xD6FAFF}
INK = {0.0: 0xA8C4DC, 0.5: 0x2F78B4, 1.0: 0x0A2850}
"""In place of `ICE` on a light background."""
LOW_TO_HIGH = {0.0: 0x5A3C9B, 0.35: 0x2D82B4, 0.7: 0x46BE78, 1.0: 0xF0D728}
_CLASSES = np.array(
    [0x4E9FE5, 0xF28E2B, 0x59B84F, 0xE15759, 0xB07AD1, 0xEDC948, 0x4FC9C0, 0xFF9DC7, 0xA8795A, 0xA0A0A0]
)


def packed(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb.astype(np.int64), -1, 0)
    colours: Array = red << 16 | green << 8 | blue
    return colours


def unpacked(colours: Array) -> Array:
    rgb: Array = np.stack([colours >> shift & 255 for shift in (16, 8, 0)], axis=-1)
    return rgb


def on_scale(levels: Array, stops: Mapping[float, int], steps: int = 40) -> Array:
    """Levels from 0 to 1 as colours. Few steps keep the runs of one colour long, and a frame small."""
    channels = unpacked(np.array(list(stops.values()))).T
    ramp = packed(np.stack([np.interp(np.linspace(0, 1, steps), list(stops), c) for c in channels], axis=-1))
    colours: Array = ramp[(np.clip(levels, 0, 1) * (steps - 1) + 0.5).astype(np.intp)]
    return colours


def of_classes(numbers: Array) -> Array:
    """Ten hues, in three brightnesses for the numbers beyond ten."""
    numbers = numbers.astype(np.int64)
    return dimmed(_CLASSES[numbers % len(_CLASSES)], 1 - 0.25 * (numbers // len(_CLASSES) % 3))


def dimmed(colours: Array, brightness: Array) -> Array:
    return packed(unpacked(colours) * (np.round(np.clip(brightness, 0, 1) * 24) / 24)[..., None])


def background(base: Style) -> int:
    return int.from_bytes(bytes(base.bgcolor.get_truecolor(foreground=False))) if base.bgcolor else 0


def is_light(base: Style) -> bool:
    return bool(unpacked(np.array(background(base))).mean() > 128)


def on_background(pixels: Array, base: Style) -> Array:
    """Bytes of the shape (height, width, 3)."""
    return unpacked(np.where(pixels == CLEAR, background(base), pixels)).astype(np.uint8)
