"""Upright boxes `[x, y, z, dx, dy, dz, heading, ...]`: which points they hold, and which of them overlap.

`x, y, z` is the centre, `dx` the length along the heading, and the heading turns from +x towards +y.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.jit import kernel

BOX_COLUMNS = 7
MARGIN = 0.01
"""How far beside a box a point still counts as inside, as in OpenPCDet. Height has no margin."""

_CELLS = 64


def points_in_boxes(points: NDArray[Any], boxes: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The row numbers of each box and point inside it, ordered by point. Tested in float32."""
    if points.ndim != 2 or points.shape[1] < 3:
        raise ValueError(f"points of shape {points.shape} have no x, y and z")
    boxes = _as_boxes(boxes)
    usable = np.flatnonzero(np.isfinite(boxes).all(axis=1))
    if not len(usable) or not len(points):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    pairs = _pairs(np.ascontiguousarray(points, np.float32), boxes[usable])
    return usable[pairs[1::2]], pairs[::2]


def overlap_from_above(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    """For each pair of boxes, whether their rectangles share any area. Height is ignored."""
    return _overlaps(_as_boxes(first), _as_boxes(second))


def from_fake_lidar(boxes: NDArray[Any]) -> NDArray[Any]:
    """Convert OpenPCDet's old form, `[x, y, z of the bottom, width, length, height, rotation]`."""
    x, y, bottom, width, length, height, rotation = boxes[:, :BOX_COLUMNS].T
    return np.stack([x, y, bottom + height / 2, length, width, height, -(rotation + np.pi / 2)], axis=1)


def _as_boxes(boxes: NDArray[Any]) -> NDArray[np.float32]:
    if boxes.ndim != 2 or boxes.shape[1] < BOX_COLUMNS:
        raise ValueError(f"boxes of shape {boxes.shape} have fewer than {BOX_COLUMNS} columns")
    return np.ascontiguousarray(boxes[:, :BOX_COLUMNS], np.float32)


@kernel
def _pairs(points: NDArray[np.float32], boxes: NDArray[np.float32]) -> NDArray[np.int64]:
    """Pairs of a point's row and its box's, in one flat list. A grid spares most points any test."""
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    x0, y0, per_x, per_y, newest, links = _grid(boxes)
    near, count = np.empty((len(points), 2), np.int64), 0
    # Without branches: whether a point is near a box is too random for the processor to guess.
    for point in range(len(points)):
        column, row = (points[point, 0] - x0) * per_x, (points[point, 1] - y0) * per_y
        on_grid = (column >= 0) & (column < _CELLS) & (row >= 0) & (row < _CELLS)
        link = newest[np.uint32(column if on_grid else 0.0), np.uint32(row if on_grid else 0.0)]
        near[np.uint64(count), 0], near[np.uint64(count), 1] = point, link
        count += on_grid & (link >= 0)
    found = []
    for point, link in near[:count]:
        x, y = points[point, 0], points[point, 1]
        while link >= 0:
            box, link = links[link, 0], links[link, 1]
            sx, sy = x - boxes[box, 0], y - boxes[box, 1]
            if (
                (abs(points[point, 2] - boxes[box, 2]) <= boxes[box, 5] / 2)
                & (abs(sx * cos[box] + sy * sin[box]) < boxes[box, 3] / 2 + MARGIN)
                & (abs(sy * cos[box] - sx * sin[box]) < boxes[box, 4] / 2 + MARGIN)
            ):
                found.append(point)
                found.append(box)
    return np.array(found, np.int64)


@kernel
def _grid(boxes: NDArray[np.float32]) -> tuple[float, float, float, float, NDArray[Any], NDArray[Any]]:
    """The grid's corner, its cells per metre, and for each cell a linked list of the boxes near it."""
    low, high = np.empty((2, len(boxes))), np.empty((2, len(boxes)))
    for box in range(len(boxes)):
        # The slack covers the margin, and float32 rounding in the exact test.
        reach = np.hypot(np.float64(boxes[box, 3]), np.float64(boxes[box, 4])) * 0.501 + 2 * MARGIN
        for axis in range(2):
            slack = abs(np.float64(boxes[box, axis])) * 1e-6
            low[axis, box] = boxes[box, axis] - reach - slack
            high[axis, box] = boxes[box, axis] + reach + slack
    x0, y0 = low[0].min(), low[1].min()
    # One more cell holds the far edge. If one box is very distant, rounding puts all the others there.
    per_x, per_y = (_CELLS - 1) / (high[0].max() - x0), (_CELLS - 1) / (high[1].max() - y0)
    newest = np.full((_CELLS, _CELLS), -1, np.int64)
    links = []
    for box in range(len(boxes)):
        for column in range(int((low[0, box] - x0) * per_x), int((high[0, box] - x0) * per_x) + 1):
            for row in range(int((low[1, box] - y0) * per_y), int((high[1, box] - y0) * per_y) + 1):
                links.append((box, newest[column, row]))
                newest[column, row] = len(links) - 1
    return x0, y0, per_x, per_y, newest, np.array(links)


@kernel
def _overlaps(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.bool_]:
    result = np.zeros((len(first), len(second)), np.bool_)
    for i in range(len(first)):
        for j in range(len(second)):
            a, b = first[i], second[j]
            near = 2 * max(abs(a[0] - b[0]), abs(a[1] - b[1])) < a[3] + a[4] + b[3] + b[4]
            result[i, j] = near and _reaches(a, b) and _reaches(b, a)
    return result


@kernel
def _reaches(a: NDArray[np.float32], b: NDArray[np.float32]) -> bool:
    """Whether `b` has an area, and neither of the axes of `a` separates the two."""
    heading, turn = np.float64(a[6]), np.float64(b[6]) - a[6]
    sx, sy = np.float64(b[0]) - a[0], np.float64(b[1]) - a[1]
    along, across = sx * np.cos(heading) + sy * np.sin(heading), sy * np.cos(heading) - sx * np.sin(heading)
    cos, sin = abs(np.cos(turn)), abs(np.sin(turn))
    return bool(
        min(b[3], b[4]) > 0
        and 2 * abs(along) < a[3] + b[3] * cos + b[4] * sin
        and 2 * abs(across) < a[4] + b[3] * sin + b[4] * cos
    )
