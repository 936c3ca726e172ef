"""The points of a scene, grouped by the cells of a grid. The work is done in batches, to save memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import FindingKind, Severity

MAX_TILES = 100_000

CELLS_TOO_SMALL = FindingKind(
    "cells-too-small",
    Severity.ERROR,
    f"A scene would have over {MAX_TILES:,} tiles, or more grid cells along one axis than can be numbered.",
    "Give the step a larger size. It is in the scene's own units.",
    skippable=True,
)

_BATCH = 1 << 20
_EXACT = 2**52

Rows = NDArray[Any]
"""Row numbers, in the narrowest type that holds them."""
Cells = NDArray[np.int64]
"""A row for each axis and a column for each point, which is the shape that NumPy is fast with."""


class Groups(NamedTuple):
    rows: Rows
    """All rows, cell after cell, and rising within a cell."""
    bounds: Rows
    """Where each cell begins in `rows`, and then where the last one ends."""

    def batches(self) -> Iterator[Groups]:
        """Whole cells, about a million points at a time."""
        firsts = np.searchsorted(self.bounds, np.arange(0, len(self.rows), _BATCH, dtype=self.bounds.dtype))
        for first, last in pairwise(np.unique([*firsts, len(self.bounds) - 1])):
            bounds = self.bounds[first : last + 1].astype(np.int64)
            yield Groups(self.rows[bounds[0] : bounds[-1]], bounds - bounds[0])


class Grid:
    """Cubes of one size, with a corner at 0. A point's true position is `points + origin`."""

    def __init__(self, points: NDArray[Any], size: float, origin: tuple[float, ...] = (0, 0, 0)) -> None:
        self._size, self._origin = size, np.array(origin, np.float64)[:, None]
        low, high = np.floor(self._scaled(_corners(points))).T
        if not max(-low.min(), high.max()) < _EXACT:
            raise CELLS_TOO_SMALL.error(f"cells of {size:g} are too small for its coordinates")
        self._groups = _grouped(
            lambda part: (np.floor(self._scaled(points[part])) - low[:, None]).astype(np.int64),
            len(points),
            [int(count) for count in high - low + 1],
        )

    def central_rows(self, points: NDArray[Any]) -> Rows:
        """For each cell that holds points, the one nearest to its centre, and the first of equals."""
        chosen = []
        for rows, bounds in self._groups.batches():
            scaled = self._scaled(points.take(rows, axis=0))
            x, y, z = scaled - np.floor(scaled) - 0.5
            chosen.append(rows[_first_minima(x * x + y * y + z * z, bounds)])
        return np.concatenate(chosen)

    def majorities(self, labels: NDArray[Any]) -> NDArray[Any]:
        """For each cell that holds points, their commonest label, and the lowest of equals."""
        return np.concatenate([_commonest(labels[rows], bounds) for rows, bounds in self._groups.batches()])

    def _scaled(self, points: NDArray[Any]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return (points.T.astype(np.float64, order="C") + self._origin) / self._size


def tile_rows(plane: NDArray[Any], size: float, overlap: float) -> dict[tuple[int, int], NDArray[Any]]:
    """The rows in each square that holds any, for points of two columns.

    Squares start at the lowest corner and lie `size - overlap` apart. The last ones include their far edge.
    """
    low, high = _corners(plane)
    stride = size - overlap
    with np.errstate(over="ignore"):
        last = np.maximum(np.ceil((high - low - size) / stride), 0)
    if not last.max() < _EXACT:
        raise CELLS_TOO_SMALL.error(f"tiles of {size:g} are too small for its coordinates")

    def offsets(rows: Any) -> NDArray[np.float64]:
        return np.asarray(plane[rows].T.astype(np.float64, order="C") - low[:, None])

    def last_tiles(rows: Any) -> Cells:
        return np.asarray(np.minimum(np.floor(offsets(rows) / stride), last[:, None]), np.int64)

    order, bounds = _grouped(last_tiles, len(plane), [int(number) + 1 for number in last])
    _require_few(len(bounds) - 1, size)
    steps_back = list(product(range(math.ceil(size / stride)), repeat=2))
    parts: dict[tuple[int, int], list[NDArray[Any]]] = {}
    for (i, j), rows in zip(
        last_tiles(order[bounds[:-1]]).T.tolist(), np.split(order, bounds[1:-1]), strict=True
    ):
        parts.setdefault((i, j), []).append(rows)
        if overlap:
            u, v = offsets(rows)
            for di, dj in steps_back[1:]:
                inside = ((u < (i - di) * stride + size) | (di == 0)) & (
                    (v < (j - dj) * stride + size) | (dj == 0)
                )
                if di <= i and dj <= j and inside.any():
                    parts.setdefault((i - di, j - dj), []).append(rows[inside])
            _require_few(len(parts), size)
    return {tile: np.sort(np.concatenate(parts.pop(tile))) for tile in sorted(parts)}


def _require_few(tiles: int, size: float) -> None:
    if tiles > MAX_TILES:
        raise CELLS_TOO_SMALL.error(f"it would have over {MAX_TILES:,} tiles of {size:g}")


def _corners(points: NDArray[Any]) -> NDArray[np.float64]:
    return np.array([[end(column) for column in points.T] for end in (np.min, np.max)], np.float64)


def _grouped(cells_of: Callable[[slice], Cells], count: int, shape: list[int]) -> Groups:
    """Each point's cell and row are packed into one number, so that one sort in place orders them."""
    if math.prod(shape) * count >= 2**63:
        # Far-apart points span more cells than that number can hold, so only those with points are numbered.
        keys = np.unique(cells_of(slice(None)), axis=1, return_inverse=True)[1].ravel() * count + np.arange(
            count
        )
    else:
        keys = np.arange(count, dtype=np.int64)
        for start in range(0, count, _BATCH):
            part = slice(start, start + _BATCH)
            keys[part] += np.ravel_multi_index(tuple(cells_of(part)), shape) * count
    keys.sort()
    narrow = np.min_scalar_type(count + _BATCH)
    bounds = [np.zeros(1, narrow)]
    for start in range(0, count, _BATCH):
        changes = np.flatnonzero(np.diff(keys[start : start + _BATCH + 1] // count))
        bounds.append((start + 1 + changes).astype(narrow))
    keys %= count
    return Groups(keys.astype(narrow), np.concatenate([*bounds, np.array([count], narrow)]))


def _first_minima(values: NDArray[Any], bounds: NDArray[np.int64]) -> Rows:
    """Where the lowest value of each run first stands."""
    lowest = np.minimum.reduceat(values, bounds[:-1])
    places = np.flatnonzero(values == np.repeat(lowest, np.diff(bounds)))
    return places[np.searchsorted(places, bounds[:-1])]


def _commonest(labels: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[Any]:
    """The commonest label of each run. Most runs have only one, and need no count."""
    commonest, sizes = np.minimum.reduceat(labels, bounds[:-1]), np.diff(bounds)
    is_mixed = commonest != np.maximum.reduceat(labels, bounds[:-1])
    if is_mixed.any():
        known, codes = np.unique(labels[np.repeat(is_mixed, sizes)], return_inverse=True)
        runs = np.repeat(np.arange(is_mixed.sum()), sizes[is_mixed])
        pairs, votes = np.unique(runs * len(known) + codes, return_counts=True)
        starts = np.searchsorted(pairs, np.arange(is_mixed.sum() + 1) * len(known))
        commonest[is_mixed] = known[pairs[_first_minima(-votes, starts)] % len(known)]
    return commonest
