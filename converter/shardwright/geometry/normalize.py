"""Centring and scaling positions, into the unit sphere or the cube from -1 to 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHAPES = ("sphere", "cube")


class Normalization(NamedTuple):
    """A position becomes `(position - center) * scale`."""

    center: list[float]
    scale: float

    def apply(self, positions: NDArray[np.float32]) -> NDArray[np.float32]:
        columns = (_columns(positions) - np.array(self.center)[:, None]) * self.scale
        return np.stack(list(columns), axis=1, dtype=np.float32)

    def after(self, earlier: "Normalization") -> "Normalization":
        """The one move that does `earlier` and then this."""
        center = np.array(earlier.center) + np.array(self.center) / earlier.scale
        return Normalization(center.tolist(), earlier.scale * self.scale)


def without_far_strays(vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> NDArray[np.float32]:
    """Only the vertices that faces use, if the others would more than double the box. Otherwise all."""
    used = np.zeros(len(vertices), bool)
    used[faces[faces >= 0] if faces.shape[1:] != (3,) else faces] = True
    if used.all() or not used.any():
        return vertices
    extents = [np.ptp(_columns(positions), axis=1).max() for positions in (vertices, vertices[used])]
    return vertices[used] if extents[0] > 2 * extents[1] else vertices


def fit(arrays: Sequence[NDArray[np.float32]], shape: str, radius: float = 1.0) -> Normalization:
    """Move the middle of the arrays' common bounding box to 0, and the outermost position onto the shape."""
    if not any(map(len, arrays)):
        return Normalization([0.0, 0.0, 0.0], 1.0)
    columns = _columns(np.concatenate(arrays))
    low, high = columns.min(axis=1), columns.max(axis=1)
    center = (low + high) / 2 + 0.0  # Adding zero turns -0.0 into 0.0.
    if shape == "cube":
        reach = (high - low).max() / 2
    else:
        x, y, z = columns - center[:, None]
        reach = np.sqrt((x * x + y * y + z * z).max())
    return Normalization(center.tolist(), float(radius / reach) if reach else 1.0)


def _columns(positions: NDArray[np.float32]) -> NDArray[np.float64]:
    """NumPy is many times faster along three long rows than along many short ones."""
    return positions.T.astype(np.float64, order="C")
