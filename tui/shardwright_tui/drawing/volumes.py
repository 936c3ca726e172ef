"""Data that fills a volume: voxels as a shape, and fields as slices."""

from __future__ import annotations

import numpy as np

from shardwright_tui.drawing import palette
from shardwright_tui.drawing.camera import Array, Pose
from shardwright_tui.drawing.images import Images, Layer
from shardwright_tui.drawing.mesh import Mesh
from shardwright_tui.drawing.subject import LegendEntry, NothingToDraw
from shardwright_tui.wording import shown

_MOST_VOXELS = 200_000
_WIDEST_GRID = 1 << 20
_MOST_POINTS = 500_000
_SLICE_PIXELS = 128
_SLICES_EACH_WAY = 16
_NEIGHBOURS = 6
_BANDS = 10
_INSIDE = {0.0: 0xFFD9A8, 1.0: 0xD2500A}
_OUTSIDE = {0.0: 0x78B4E6, 1.0: 0x14284B}
_PLANES = ((2, 0, 1), (1, 0, 2), (0, 2, 1))
"""The axis that a slice cuts, the one that points right, and the one that points up."""


def voxel_mesh(cells: Array, like: Pose | None = None) -> Mesh:
    """The outer faces of the cubes at these (count, 3) indices. A large grid is drawn coarser."""
    if not len(cells):
        raise NothingToDraw("No voxel is set.")
    cells = cells.astype(np.int64) - cells.min(axis=0).astype(np.int64)
    cells = _distinct(cells.clip(0) // (int(cells.max()) // (_WIDEST_GRID - 2) + 1))
    while len(cells) > _MOST_VOXELS:
        cells = _distinct(cells // 2)
    keys, squares, steps = _keys(cells), [], np.eye(3, dtype=np.int64)
    for axis, (out, right, up) in enumerate(np.roll(steps, -axis, axis=0) for axis in range(3)):
        for side in (0, 1):
            exposed = cells[~np.isin(keys + (2 * side - 1) * _WIDEST_GRID ** (2 - axis), keys)]
            squares.append(exposed[:, None] + side * out + [0 * up, right, right + up, up])
    corners = np.concatenate(squares).reshape(-1, 3).astype(np.float32)
    faces = np.arange(0, len(corners), 4)[:, None, None] + [[0, 1, 2], [0, 2, 3]]
    return Mesh(corners, faces.reshape(-1, 3), like)


def grid_slices(grid: Array) -> Images:
    """Signed distances on a grid whose axes are x, y and z."""
    reach = _reach(grid)

    def layer(number: int, plane: int) -> Layer:
        cut, right, up = _PLANES[plane]
        index = min(max(grid.shape[cut] // 2 + number * stride, 0), grid.shape[cut] - 1)
        return _slice(grid.transpose(cut, up, right)[index], reach, plane, f"[{index}]")

    stride = max(max(grid.shape) // (2 * _SLICES_EACH_WAY), 1)
    each_way = -(-max(grid.shape) // (2 * stride))
    return Images(layer, range(-each_way, each_way + 1), len(_PLANES))


def scattered_slices(points: Array, values: Array) -> Images:
    """Signed distances or occupancy at scattered points. Each pixel is a blend of its nearest points."""
    from scipy.spatial import KDTree

    stride = len(points) // _MOST_POINTS + 1
    points, values = points[::stride].astype(np.float64), values[::stride]
    is_usable = (np.abs(points) < 1e100).all(axis=1) & np.isfinite(values)
    if not is_usable.any():
        raise NothingToDraw("It has no point that can be drawn.")
    points, values = points[is_usable], values[is_usable]
    low, high = np.quantile(points, [0.001, 0.999], axis=0)
    centre, half = (low + high) / 2, (high - low).max() / 2
    tree = KDTree(points, balanced_tree=False)
    reach = None if values.dtype == bool else _reach(values)
    levels = np.where(values, -1.0, 1.0) if reach is None else values.astype(np.float64)

    def layer(number: int, plane: int) -> Layer:
        cut, right, up = _PLANES[plane]
        pixels, line = np.zeros((_SLICE_PIXELS, _SLICE_PIXELS, 3)), np.linspace(-half, half, _SLICE_PIXELS)
        pixels[..., right], pixels[..., up] = line, line[:, None]
        pixels[..., cut] = offset = half * number / _SLICES_EACH_WAY
        gaps, nearest = tree.query(pixels + centre, range(1, min(_NEIGHBOURS, len(points)) + 1), eps=0.5)
        blend = np.average(levels[nearest], axis=-1, weights=1 / (gaps**2 + 1e-30))
        return _slice(blend, reach, plane, f" = {shown(round(float(centre[cut] + offset), 9))}")

    return Images(layer, range(-_SLICES_EACH_WAY, _SLICES_EACH_WAY + 1), len(_PLANES))


def _slice(values: Array, reach: float | None, plane: int, place: str) -> Layer:
    """`values` has its lowest row first. Without a `reach`, only their signs count."""
    values = np.nan_to_num(values[::-1].astype(np.float64))
    levels = np.abs(values) / reach if reach else np.full(values.shape, 0.6)
    colours = np.where(values < 0, palette.on_scale(levels, _INSIDE), palette.on_scale(levels, _OUTSIDE))
    bands = np.floor(levels.clip(0, 1) * _BANDS) % 2
    cut, right, up = ("xyz"[axis] for axis in _PLANES[plane])
    legend = [
        LegendEntry(f"{cut}{place}"),
        LegendEntry(f"→{right} ↑{up}"),
        LegendEntry("inside", 0xE89459),
        LegendEntry("outside", 0x466E98),
    ]
    if reach:
        legend.append(LegendEntry(f"a band is {reach / _BANDS:.2g}"))
    return palette.unpacked(palette.dimmed(colours, 1 - 0.1 * bands)).astype(np.uint8), legend


def _reach(distances: Array) -> float:
    return float(np.abs(distances.astype(np.float32)).max(initial=0, where=np.isfinite(distances))) or 1.0


def _keys(cells: Array) -> Array:
    keys: Array = (cells + 1) @ _WIDEST_GRID ** np.arange(2, -1, -1)
    return keys


def _distinct(cells: Array) -> Array:
    distinct: Array = cells[np.unique(_keys(cells), return_index=True)[1]]
    return distinct
