"""The vertices, edges and faces of a mesh that are drawn in colour, and where to look to see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shardwright_tui.drawing.camera import Array, Camera, facing
from shardwright_tui.drawing.raster import rasterise

_MOST_DRAWN = 20_000
_MOST_STEPS = 1_000_000
_MOST_PLACES = 12
_PLACE_RADIUS = 0.5
_CLOSEST_ZOOM = 3.0
_FARTHEST_SHOWN = 3.0
_OTHER_SIDES = np.concatenate([np.eye(3)[::-1], -np.eye(3), np.indices((2, 2, 2)).reshape(3, -1).T - 0.5])


class Highlight(NamedTuple):
    text: str
    colour: int
    corners: Array
    """A row of vertex numbers for each item: one for a vertex, two for an edge, three for a face."""
    faces: Array = np.arange(0)
    """The faces to fill with the colour."""


class Sight(NamedTuple):
    text: str
    camera: Camera


def outline(highlight: Highlight, projected: Array, nearness: Array) -> tuple[Array, Array]:
    """The pixels where it is in front of `nearness`, and those where it is behind. Each item gets one."""
    height, width = nearness.shape
    corners = _thinned(highlight.corners)
    start, end = (projected[:, each.ravel()] for each in (corners, np.roll(corners, 1, axis=1)))
    longest = max(_MOST_STEPS // start.shape[1], 2)
    steps = np.clip(np.abs(end - start)[:2].max(axis=0), 0, longest).astype(np.intp) + 2
    line = np.repeat(np.arange(len(steps)), steps)
    along = (np.arange(len(line)) - (np.cumsum(steps) - steps)[line]) / (steps - 1)[line]
    x, y, z = start[:, line] + (end - start)[:, line] * along
    is_vertex = corners.shape[1] == 1
    if is_vertex:
        # One that is out of the picture is shown on its border.
        x, y = x - width / 2, y - height / 2
        beyond = np.maximum(
            np.maximum(np.abs(x) / max(width / 2 - 1, 0.4), np.abs(y) / max(height / 2 - 1, 0.4)), 1
        )
        x, y = x / beyond + width / 2, y / beyond + height / 2
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    rows, columns = y[inside].astype(np.intp), x[inside].astype(np.intp)
    in_front = z[inside] >= nearness[rows, columns]
    visible, hidden = np.zeros((2, height, width), bool)
    reach = (min(width, height) // 60 + 1) if is_vertex else min(width, height) // 250
    for down, right in np.ndindex(reach + 1, reach + 1):
        at = np.abs(rows - down), np.abs(columns - right)
        visible[at[0][in_front], at[1][in_front]] = hidden[at] = True
    return visible, hidden


def sights_of(highlights: Sequence[Highlight], placed: Array, vertices: Array, corners: Array) -> list[Sight]:
    """The highlights index `placed`. `vertices` and `corners` are the mesh as drawn, maybe coarsened."""
    a, b, c = vertices.T[corners]
    middles, normals = (a + b + c) / 3, np.cross(b - a, c - a)
    sights = []
    for highlight in highlights:
        for points in _places(placed.T[_thinned(highlight.corners)]):
            centre = points.mean(axis=0)
            radius = float(np.linalg.norm(points - centre, axis=1).max())
            if (distance := float(np.linalg.norm(centre))) > 1.5:
                # It is seen from the side. If it is too far off to fit, its marker shows on the border.
                side, reach = np.cross(centre, [0.1, 1, 0.01]), min(distance, _FARTHEST_SHOWN)
                camera = Camera(
                    facing(side), zoom=1.8 / (reach + 1), target=centre / distance * (reach - 1) / 2
                )
            else:
                gaps = np.linalg.norm(middles - centre, axis=1)
                normal = normals[gaps <= gaps.min() + radius + 0.02].sum(axis=0)
                turn = _clear_view(vertices - centre[:, None], corners, normal, max(radius / 2, 0.03))
                camera = Camera(turn, zoom=min(max(0.3 / (radius + 1e-9), 1), _CLOSEST_ZOOM), target=centre)
            sights.append(Sight(highlight.text, camera))
    return sights


def _thinned(corners: Array) -> Array:
    return corners[:: len(corners) // _MOST_DRAWN + 1]


def _places(items: Array) -> Iterator[Array]:
    """The corners of items that lie close together. `items` is (count, corners, 3)."""
    for _ in range(_MOST_PLACES):
        if not len(items):
            return
        middles = items.mean(axis=1)
        is_near = np.linalg.norm(middles - middles[0], axis=1) <= _PLACE_RADIUS
        yield items[is_near].reshape(-1, 3)
        items = items[~is_near]


def _clear_view(vertices: Array, corners: Array, normal: Array, slack: float) -> Array:
    """A turn from which nothing lies in front of the origin, along the normal if that will do."""
    turns = [facing(side) for side in (normal, -normal, *_OTHER_SIDES)]
    for turn in turns:
        projected = (turn @ vertices + [[0.5], [0.5], [0]]).astype(np.float32)
        if rasterise(projected, corners, 1, 1)[1][0, 0] <= slack:
            return turn
    return turns[0]
