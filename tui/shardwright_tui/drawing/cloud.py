"""A point cloud, in its own colours, by an attribute, or by depth."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from rich.style import Style
from textual.strip import Strip

from shardwright_tui.drawing import cells, palette
from shardwright_tui.drawing.camera import Array, Camera, Pose
from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.palette import CLEAR
from shardwright_tui.drawing.subject import LegendEntry, NothingToDraw, Subject

MAX_POINTS = 250_000

Colouring = Callable[[Array], tuple[Array | None, list[LegendEntry]]]
"""Gives the colours of the points with these numbers, and their legend. None colours them by depth."""

_DOTS_PER_CELL = 1.6
_DEPTH_STEPS = 1 << 16


def by_depth(rows: Array) -> tuple[None, list[LegendEntry]]:
    return None, []


class Cloud(Subject):
    def __init__(
        self, points: Array, like: Pose | None = None, colourings: Sequence[Colouring] = (by_depth,)
    ) -> None:
        rows = np.random.default_rng(0).choice(len(points), min(len(points), MAX_POINTS), replace=False)
        rows = rows[np.isfinite(points[rows, :3]).all(axis=1)]
        if not len(rows):
            raise NothingToDraw("The cloud has no point that can be drawn.")
        self._pose = Pose(points[rows, :3], like)
        self._points = self._pose.place(points[rows, :3])
        self._coloured = cache(lambda index: colourings[index](rows))
        self.colourings = len(colourings)

    def legend(self, camera: Camera) -> list[LegendEntry]:
        return self._coloured(camera.colouring % self.colourings)[1]

    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        # With every dot set, a dense cloud would be a flat blot. Zooming in brings more of its points.
        count = int(_DOTS_PER_CELL * min(columns, rows * 2) ** 2 * max(camera.zoom, 1) ** 2) + 64
        is_coloured = self._coloured(camera.colouring % self.colourings)[0] is not None
        if is_coloured and colours is not Colours.NONE and self._points.shape[1] > count:
            # Dots are too faint to tell colours by, and there are enough points to fill blocks.
            return cells.photograph(self.paint(camera, columns, rows * 2, base), colours, base)
        dots = self._nearest(camera, columns * 2, rows * 4, count, 1)
        blocks = dots.reshape(rows, 4, columns, 2).swapaxes(1, 2)
        return cells.braille(blocks >= 0, self._inks(camera, blocks.max(axis=(2, 3)), colours, base), base)

    def paint(self, camera: Camera, width: int, height: int, base: Style) -> Array:
        spacing = min(width, height) * camera.zoom / math.sqrt(self._points.shape[1])
        dots = self._nearest(camera, width, height, MAX_POINTS, min(max(round(spacing / 2), 1), 4))
        return self._inks(camera, dots, Colours.FULL, base)

    def _nearest(self, camera: Camera, width: int, height: int, count: int, size: int) -> Array:
        """Each pixel's nearest point's number, with that point's nearness in the high bits. -1 for none."""
        x, y, nearness = self._pose.project(self._points[:, :count], camera, width, height)
        seen = np.flatnonzero((x >= 0) & (x < width) & (y >= 0) & (y < height))
        nearness = nearness.clip(-1, 1)
        glow = (nearness[seen] - nearness.min() + 1e-3) / (np.ptp(nearness) + 1e-3)
        dots = np.full((height + size, width + size), -1)
        codes = (glow * _DEPTH_STEPS).astype(np.int64) << 32 | seen
        for down, right in np.ndindex(size, size):
            np.maximum.at(dots, (y[seen].astype(np.intp) + down, x[seen].astype(np.intp) + right), codes)
        return dots[:height, :width]

    def _inks(self, camera: Camera, dots: Array, colours: Colours, base: Style) -> Array:
        inks, hit = np.full(dots.shape, CLEAR), dots >= 0
        if colours is not Colours.NONE:
            own, glow = (
                self._coloured(camera.colouring % self.colourings)[0],
                (dots[hit] >> 32) / _DEPTH_STEPS,
            )
            if own is None:
                inks[hit] = cells.depth_inks(glow, colours, base)
            else:
                inks[hit] = palette.dimmed(own[dots[hit] & 0xFFFFFFFF], 0.7 + 0.3 * glow)
        return inks
