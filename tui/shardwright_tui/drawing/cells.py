"""Pixels as terminal cells, in the colours that the terminal has."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import cache, lru_cache

import numpy as np
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from shardwright_tui.drawing.camera import Array

CLEAR = -1
"""A pixel through which the background shows."""

_SHADES = 40
_GLAZE = {
    0.0: (30, 22, 30),
    0.3: (122, 62, 48),
    0.6: (216, 134, 66),
    0.85: (248, 196, 120),
    1.0: (255, 246, 222),
}
_ICE = {0.0: (38, 62, 92), 0.5: (66, 160, 200), 1.0: (214, 250, 255)}
_BLOCKS = np.array([ord(block) for block in " ░▒▓█"])
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
_INDEXED = 1 << 24


class Colours(Enum):
    FULL = "truecolor"
    INDEXED = "256"
    NONE = "none"


def shaded(light: Array, covered: Array, colours: Colours, base: Style) -> list[Strip]:
    """A surface from its light, 0 to 1, with two pixels to a cell."""
    if colours is Colours.NONE:
        return _shade_blocks(light, covered, base)
    return _half_blocks(np.where(covered, _tint(light, colours, "surface"), CLEAR), base)


def photograph(rgb: Array, colours: Colours, base: Style) -> list[Strip]:
    """An image of bytes (rows, columns, 3), with two pixels to a cell. Negative pixels are clear."""
    covered = rgb[..., 0] >= 0
    if colours is Colours.NONE:
        return _shade_blocks(rgb @ np.array([0.299, 0.587, 0.114]) / 255, covered, base)
    return _half_blocks(np.where(covered, rgb @ np.array([1 << 16, 1 << 8, 1]), CLEAR), base)


def braille(light: Array, colours: Colours, base: Style) -> list[Strip]:
    """A dot for each pixel whose light is not negative, with two by four to a cell."""
    blocks = light.reshape(light.shape[0] // 4, 4, light.shape[1] // 2, 2).swapaxes(1, 2)
    dots = ((blocks >= 0) * _BRAILLE_BITS).sum(axis=(2, 3))
    tint = _tint(np.round(blocks.max(axis=(2, 3)) * 12) / 12, colours, "dots")
    inks = np.where((dots > 0) & (colours is not Colours.NONE), tint, CLEAR)
    return _strips(np.where(dots > 0, 0x2800 + dots, ord(" ")), inks, CLEAR, base)


def _tint(light: Array, colours: Colours, material: str) -> Array:
    tinted: Array = _ramp(colours, material)[(np.clip(light, 0, 1) * (_SHADES - 1) + 0.5).astype(np.intp)]
    return tinted


@cache
def _ramp(colours: Colours, material: str) -> Array:
    levels = np.linspace(0, 1, _SHADES)
    if colours is not Colours.FULL:
        # Of the 256 colours, only the greys come in steps fine enough for shading.
        greys: Array = np.linspace(235 if material == "surface" else 239, 255, _SHADES).round().astype(int)
        return _INDEXED + greys
    stops = _GLAZE if material == "surface" else _ICE
    red, green, blue = (
        np.interp(levels, list(stops), each).astype(int) for each in zip(*stops.values(), strict=True)
    )
    packed: Array = red << 16 | green << 8 | blue
    return packed


def _half_blocks(pixels: Array, base: Style) -> list[Strip]:
    upper, lower = pixels[0::2].astype(np.int64), pixels[1::2].astype(np.int64)
    glyphs = np.select([upper != CLEAR, lower != CLEAR], [ord("▀"), ord("▄")], ord(" "))
    ink, paper = np.where(upper != CLEAR, upper, lower), np.where(upper != CLEAR, lower, CLEAR)
    return _strips(glyphs, ink, paper, base)


def _shade_blocks(light: Array, covered: Array, base: Style) -> list[Strip]:
    count = covered[0::2].astype(int) + covered[1::2]
    lit = np.where(covered, light, 0)
    mean = (lit[0::2] + lit[1::2]) / np.maximum(count, 1)
    level = np.clip((mean * 5 - 0.25).astype(int), 1, 4)
    level = np.where(count == 2, level, np.minimum(count, 1))
    return _strips(_BLOCKS[level], np.full_like(level, CLEAR), CLEAR, base)


def _strips(glyphs: Array, ink: Array, paper: Array | int, base: Style) -> list[Strip]:
    """A strip for each row, with one segment for each run of the same colours."""
    pairs, style_of = (ink + 1) << 32 | (paper + 1), _styles(base)
    height, width = glyphs.shape
    text = glyphs.astype("<u4").tobytes().decode("utf-32-le")
    changes = np.ones(pairs.shape, bool)
    changes[:, 1:] = pairs[:, 1:] != pairs[:, :-1]
    starts = np.flatnonzero(changes).tolist()
    rows: list[list[Segment]] = [[] for _ in range(height)]
    for start, end, pair in zip(starts, [*starts[1:], len(text)], pairs[changes].tolist(), strict=True):
        rows[start // width].append(Segment(text[start:end], style_of(pair)))
    return [Strip(row, width) for row in rows]


@cache
def _styles(base: Style) -> Callable[[int], Style]:
    @lru_cache(maxsize=8192)
    def style_of(pair: int) -> Style:
        ink, paper = divmod(pair, 1 << 32)
        return base + Style.from_color(_colour(ink - 1), _colour(paper - 1))

    return style_of


def _colour(code: int) -> Color | None:
    if code == CLEAR:
        return None
    return Color.from_ansi(code - _INDEXED) if code >= _INDEXED else Color.from_rgb(*code.to_bytes(3))
