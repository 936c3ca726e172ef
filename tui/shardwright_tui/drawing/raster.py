"""A depth-buffer rasteriser in NumPy: all triangles become rows at once, and all rows pixels."""

import numpy as np

from shardwright_tui.drawing.camera import FARTHEST, Array

# Faces whose indices are scrambled each cover much of the picture. Past these counts, some are left out.
MAX_SPANS = 1_000_000
MAX_FRAGMENTS = 3_000_000

_DEPTH_STEPS = 2**18
_BEHIND_ALL = 2 * FARTHEST + 1


def rasterise(projected: Array, corners: Array, width: int, height: int) -> tuple[Array, Array]:
    """For each pixel, the nearest face at its centre (-1 for none) and that face's nearness.

    `projected` is (3, vertices), as `Pose.project` gives it, and `corners` is (3, faces).
    """
    faces, top, rows = _faces_in_view(projected, corners, width, height)
    # `take` keeps rows contiguous, where indexing would make every later step several times slower.
    x, y, z = projected.take(corners.take(faces, axis=1), axis=1)
    owner, row = _expand(top, rows, MAX_SPANS)
    left, right = _crossings(x.take(owner, axis=1), y.take(owner, axis=1), row.astype(np.float32) + 0.5)
    start = _next_centre(left, width)
    span, column = _expand(start, np.maximum(_next_centre(right, width) - start, 0), MAX_FRAGMENTS)
    owner, row = owner[span], row[span]

    slope_x, slope_y = _slopes(x, y, z)
    nearness = z[0][owner] + slope_x[owner] * (column + 0.5 - x[0][owner])
    nearness += slope_y[owner] * (row + 0.5 - y[0][owner])
    nearness = np.clip(nearness, z.min(axis=0)[owner], z.max(axis=0)[owner])

    # With the depth in the high bits, one maximum finds the nearest fragment and keeps its face.
    buffer = np.full(width * height, -1, np.int64)
    depth = ((nearness + _BEHIND_ALL) * _DEPTH_STEPS).astype(np.int64)
    np.maximum.at(buffer, row * width + column, depth << 32 | faces[owner])
    image = buffer.reshape(height, width)
    return image.astype(np.int32), ((image >> 32) / _DEPTH_STEPS - _BEHIND_ALL).astype(np.float32)


def _faces_in_view(projected: Array, corners: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """The faces whose box holds a pixel's centre, with their first row and their count of rows."""
    columns = _next_centre(projected[0], width).astype(np.int16).take(corners)
    rows = _next_centre(projected[1], height).astype(np.int16).take(corners)
    top, bottom = rows.min(axis=0), rows.max(axis=0)
    faces = np.flatnonzero((bottom > top) & (columns.max(axis=0) > columns.min(axis=0)))
    return faces, top[faces].astype(np.intp), (bottom - top)[faces].astype(np.intp)


def _next_centre(position: Array, size: int) -> Array:
    index: Array = np.clip(np.ceil(position - 0.5), 0, size).astype(np.intp)
    return index


def _expand(starts: Array, counts: Array, limit: int) -> tuple[Array, Array]:
    """Every number of the ranges `start .. start + count`, after the index of its range."""
    kept = np.arange(0, len(counts), int(counts.sum()) // limit + 1)
    starts, counts = starts[kept], counts[kept]
    offsets = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.repeat(kept, counts), np.arange(len(offsets)) + offsets


def _crossings(x: Array, y: Array, level: Array) -> tuple[Array, Array]:
    """Where a level line enters and leaves each triangle."""
    left, right = np.full_like(level, np.inf), np.full_like(level, -np.inf)
    below = y > level
    for a, b in ((0, 1), (1, 2), (2, 0)):
        # Symmetric in a and b, so that two faces agree on their common edge and leave no crack.
        with np.errstate(all="ignore"):
            at = (x[a] * (y[b] - level) - x[b] * (y[a] - level)) / (y[b] - y[a])
        at = np.where(below[a] == below[b], np.float32(np.nan), at)
        left, right = np.fmin(left, at), np.fmax(right, at)
    return left, right


def _slopes(x: Array, y: Array, z: Array) -> tuple[Array, Array]:
    (x1, x2), (y1, y2), (z1, z2) = x[1:] - x[0], y[1:] - y[0], z[1:] - z[0]
    area = x1 * y2 - x2 * y1
    area[np.abs(area) < 1e-12] = np.inf
    return (z1 * y2 - z2 * y1) / area, (x1 * z2 - x2 * z1) / area
