"""Keys that sort points along a Z-shaped curve, so that each query follows one nearby."""

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Masks, routine


@routine
def main(points: Floats, placement: Doubles, moved: Floats, keys: Masks) -> int:
    """Move the points by the tree's centre and scale. A key's lower half is the point's row."""
    for row in range(len(keys)):
        code = 0
        for axis in range(3):
            value = min(max((points[3 * row + axis] - placement[axis]) * placement[3], -1e18), 1e18)
            moved[3 * row + axis] = value
            cell = np.int64(min(max((value + 2) * 256, 0.0), 1023.0))
            cell = (cell | cell << 16) & 0x030000FF
            cell = (cell | cell << 8) & 0x0300F00F
            cell = (cell | cell << 4) & 0x030C30C3
            code |= ((cell | cell << 2) & 0x09249249) << axis  # type: ignore[assignment]
        keys[row] = code << 32 | row
    return 0
