"""Grids of cubic cells, and the cells that a mesh touches or fills."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native

if TYPE_CHECKING:
    from shardwright.geometry.interior import Interior

MAX_RESOLUTION = 1024
"""Cells are numbered in 31 bits."""
_CELLS_AT_ONCE = 1 << 18


class Grid(NamedTuple):
    """Its axes are x, y and z, in that order. Cells are numbered as in a flattened array."""

    low: NDArray[np.float64]
    """The outer corner of the first cell."""
    cell: float
    shape: tuple[int, int, int]

    def frame(self) -> NDArray[np.float64]:
        """How a cube is stored: its lowest x, y and z, the side of a cell, and the cells along a side."""
        return np.array([*self.low, self.cell, self.shape[0]])

    @classmethod
    def from_frame(cls, frame: NDArray[Any] | None) -> Grid | None:
        """None if these values are no frame."""
        if frame is None or frame.dtype.kind != "f" or frame.shape != (5,) or not np.isfinite(frame).all():
            return None
        cell, count = float(frame[3]), int(frame[4])
        is_cube = cell > 0 and 0 < count <= MAX_RESOLUTION
        return cls(frame[:3].astype(float), cell, (count,) * 3) if is_cube else None

    def indices(self, numbers: NDArray[Any]) -> NDArray[np.int32]:
        rows, z = np.divmod(numbers.astype(np.int32), np.int32(self.shape[2]))
        return np.column_stack([*np.divmod(rows, np.int32(self.shape[1])), z])

    def centres(self, numbers: NDArray[Any]) -> NDArray[np.float32]:
        indices, centres = self.indices(numbers), np.empty((len(numbers), 3), np.float32)
        for axis, count in enumerate(self.shape):
            centres[:, axis] = (self.low[axis] + (np.arange(count) + 0.5) * self.cell)[indices[:, axis]]
        return centres

    def batches(self) -> Iterator[NDArray[np.int64]]:
        """The numbers of all cells, some whole layers at a time."""
        layer = self.shape[1] * self.shape[2]
        step, count = -(-_CELLS_AT_ONCE // layer) * layer, self.shape[0] * layer
        for start in range(0, count, step):
            yield np.arange(start, min(start + step, count))


def touched_cells(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], grid: Grid, reach: float = 0.5
) -> NDArray[np.bool_]:
    """Whether a triangle comes within `reach` cells of each cell's centre, along every axis at once."""
    cells = np.zeros(grid.shape, np.uint8)
    # The margin lets a face that lies exactly between two cells touch both, however it is rounded.
    placement = np.array([*grid.low + grid.cell / 2, 1 / grid.cell, reach + 1e-9])
    native.run("touched", vertices, faces.view(np.uint32), placement, np.array(grid.shape), cells)
    return cells.view(bool)


def filled_cells(interior: Interior, grid: Grid) -> NDArray[np.bool_]:
    """The cells that the surface touches, and those whose centres are inside."""
    filled = touched_cells(interior.tree.vertices, interior.tree.faces, grid)
    for numbers in grid.batches():
        cells = filled.reshape(-1)[numbers[0] : numbers[-1] + 1]
        asked = ~cells
        if interior.is_exact:
            # A run of free cells in a row lies on one side of a closed surface, so its first cell answers.
            asked.reshape(-1, grid.shape[2])[:, 1:] &= cells.reshape(-1, grid.shape[2])[:, :-1]
        inside = interior.contains(grid.centres(numbers[asked]))
        cells |= np.append(False, inside)[asked.cumsum()]
    return filled
