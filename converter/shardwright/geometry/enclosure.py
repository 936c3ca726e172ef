"""Whether parts of a mesh lie within other parts of it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Mask, Rows
from shardwright.geometry.tree import DIRECTIONS, TriangleTree

_SPREAD = 2048
_EVEN_STEPS = np.array([[0.7548776662], [0.5698402910]])
"""Their multiples, less whole numbers, cover a square evenly."""
_TOUCH = 4e-6
"""In a tree's coordinates."""
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


class Probes:
    """Every vertex of the parts that are `asked` about, the middle of each of their faces, and more between.

    `parts` has a number for each face. So has `walls`: 1 or -1 to wind it like the rest, 0 to ignore it.
    """

    def __init__(
        self, vertices: NDArray[np.float32], faces: NDArray[np.int32], parts: Rows, asked: Mask
    ) -> None:
        self._vertices, self._faces, self._asked = vertices, faces, asked
        faces, parts = faces[asked[parts]], parts[asked[parts]]
        a, b, c = vertices[faces.T].astype(np.float64)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        keys = np.sort(parts[:, None].astype(np.int64) << 32 | faces, axis=None)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        rows = spread(areas, _SPREAD)
        u, v = even_weights(len(rows))[..., None]
        between = a[rows] + u * (b[rows] - a[rows]) + v * (c[rows] - a[rows])
        self._points = np.vstack([vertices[keys & 0xFFFFFFFF], (a + b + c) / 3, between], dtype=np.float32)
        self._parts = np.concatenate([keys >> 32, parts, parts[rows]])
        self._areas = np.concatenate([np.zeros(len(keys)), areas, np.zeros(len(rows))])
        self._is_vertex = np.arange(len(self._parts)) < len(keys)

    def inside(self, walls: NDArray[Any], *, or_on: bool) -> Mask:
        """The probes that the walls wind round, both ways along some line. So the walls may have holes."""
        return self._enclosed(walls, 0, or_on)

    def between(self, walls: Mask) -> Mask:
        """The probes that lie on a wall, or on some line that meets one both ways, however it is wound."""
        return self._enclosed(walls, 1, True)

    def all_of(self, chosen: Mask) -> Mask:
        """For each part, whether all its probes are among these."""
        return np.where(self._total(~chosen), False, self._asked)

    def share_of(self, chosen: Mask) -> NDArray[np.float64]:
        """For each part, the share of its area on which the probes are among these."""
        areas = self._total(self._areas)
        return self._total(self._areas * chosen) / np.where(areas, areas, 1)

    def _enclosed(self, walls: NDArray[Any], measure: int, or_on: bool) -> Mask:
        found = np.zeros(len(self._points), bool)
        if not walls.any() or not len(found):
            return found
        tree = TriangleTree(self._vertices, self._faces[walls != 0])
        queries, facing = tree.queries(self._points), tree.by_slot(walls[walls != 0])
        touch = _TOUCH + _ROUNDING * abs(tree.centre).max() * tree.scale
        reach = (tree.high - tree.centre) * tree.scale + touch
        rows = np.flatnonzero((abs(queries.points) <= reach).all(axis=1))
        is_on = np.zeros(len(found), bool)
        for number, direction in enumerate(DIRECTIONS[:13]):
            found[rows] = tree.crossings(queries.points[rows], direction, facing)[:, measure].all(axis=1)
            if not number:
                # Distances cost more than lines, so they are taken only where they can change the answer.
                near = rows[~found[rows] | self._is_vertex[queries.rows[rows]]] if or_on else rows
                is_on[near] = tree.search(queries.points[near])[0] <= touch
            rows = rows[~(found | is_on)[rows]]
        found, is_on = queries.unsorted(found), queries.unsorted(is_on)
        # A back side that cuts its quads along the other diagonal meets the front only at the vertices.
        is_back = self._total(self._is_vertex & ~is_on) == 0
        return found | is_on | is_back[self._parts] if or_on else found & ~is_on

    def _total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self._parts, values, len(self._asked)), np.float64)


def spread(areas: NDArray[np.float64], count: int) -> Rows:
    """So many faces, spread evenly by area, with repeats. None if there is no area."""
    totals = areas.cumsum()
    rows = totals.searchsorted((np.arange(count) + 0.5) * (totals[-1:].sum() / max(count, 1)), "right")
    return np.asarray(rows[rows < len(areas)])


def even_weights(count: int) -> NDArray[np.float64]:
    """(2, count): the weights of a second and a third corner. They cover a triangle, but for its edges."""
    steps = np.arange(count) * _EVEN_STEPS + 0.5
    u, v = (steps - np.floor(steps)) * 0.9 + 0.03
    return np.where(u + v > 0.97, [0.97 - u, 0.97 - v], [u, v])
