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

from shardwright_tui.drawing import palette
from shardwright_tui.drawing.camera import Array
from shardwright_tui.drawing.palette import CLEAR

_OUTLINE = "×"
_BLOCKS = np.array([ord(block) for block in " ░▒▓█"])
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
_INDEXED = 1 << 24


class Colours(Enum):
    FULL = "truecolor"
    INDEXED = "256"
    NONE = "none"


def shaded(
    light: Array, covered: Array, colour: Array, outlined: Array, colours: Colours, base: Style
) -> list[Strip]:
    """A surface from its light, 0 to 1, with two pixels to a cell."""
    if colours is Colours.NONE:
        glyphs = np.where(outlined[0::2] | outlined[1::2], ord(_OUTLINE), _shade_blocks(light, covered))
        return _strips(glyphs, np.full_like(glyphs, CLEAR), CLEAR, base)
    return _half_blocks(surface_pixels(light, covered, colour, colours), base)


def surface_pixels(light: Array, covered: Array, colour: Array, colours: Colours) -> Array:
    pixels, own = np.full(light.shape, CLEAR), colour != CLEAR
    lit = light[covered]
    pixels[covered] = (
        palette.on_scale(lit, palette.GLAZE) if colours is Colours.FULL else _greys(lit, 235, 255)
    )
    pixels[own] = palette.dimmed(colour[own], 0.2 + 0.8 * light[own])
    return pixels


def depth_inks(glow: Array, colours: Colours, base: Style) -> Array:
    """The nearest dots, whose glow is 1, differ most from the background."""
    is_light = palette.is_light(base)
    if colours is Colours.FULL:
        return palette.on_scale(glow, palette.INK if is_light else palette.ICE, 13)
    return _greys(glow, 250, 232) if is_light else _greys(glow, 239, 255)


def photograph(pixels: Array, colours: Colours, base: Style) -> list[Strip]:
    """Two pixels to a cell."""
    if colours is Colours.NONE:
        glyphs = _shade_blocks(
            palette.unpacked(pixels) @ np.array([0.299, 0.587, 0.114]) / 255, pixels != CLEAR
        )
        return _strips(glyphs, np.full_like(glyphs, CLEAR), CLEAR, base)
    return _half_blocks(pixels, base)


def braille(dots: Array, inks: Array, base: Style) -> list[Strip]:
    """`dots` says for each cell which of its four rows of two dots are set."""
    bits = (dots * _BRAILLE_BITS).sum(axis=(2, 3))
    return _strips(np.where(bits > 0, 0x2800 + bits, ord(" ")), inks, CLEAR, base)


def _greys(levels: Array, first: int, last: int) -> Array:
    """Of the 256 colours, only the greys come in steps fine enough for shading."""
    greys: Array = _INDEXED + np.round(first + np.clip(levels, 0, 1) * (last - first)).astype(np.int64)
    return greys


def _half_blocks(pixels: Array, base: Style) -> list[Strip]:
    upper, lower = pixels[0::2].astype(np.int64), pixels[1::2].astype(np.int64)
    glyphs = np.select([upper != CLEAR, lower != CLEAR], [ord("▀"), ord("▄")], ord(" "))
    ink, paper = np.where(upper != CLEAR, upper, lower), np.where(upper != CLEAR, lower, CLEAR)
    return _strips(glyphs, ink, paper, base)


def _shade_blocks(light: Array, covered: Array) -> Array:
    count = covered[0::2].astype(int) + covered[1::2]
    lit = np.where(covered, light, 0)
    mean = (lit[0::2] + lit[1::2]) / np.maximum(count, 1)
    level = np.clip((mean * 5 - 0.25).astype(int), 1, 4)
    level = np.where(count == 2, level, np.minimum(count, 1))
    glyphs: Array = _BLOCKS[level]
    return glyphs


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
