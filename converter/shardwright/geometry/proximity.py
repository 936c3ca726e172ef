"""Whether points lie on a mesh."""

import numpy as np
from numpy.typing import NDArray

MOST_POINTS = 64


def far_points(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], points: NDArray[np.float32], reach: float
) -> list[int]:
    """The rows of up to 64 points that have no face within `reach`. Give arrays as `checks` returns them."""
    from shardwright.geometry import native

    if len(points) > MOST_POINTS:
        raise ValueError(f"at most {MOST_POINTS} points can be tested at once")
    bins, far = np.empty(len(vertices), np.uint32), np.array([2 ** len(points) - 1], np.uint64)
    native.run("proximity", vertices, faces.view(np.uint32), points, np.array([reach], float), bins, far)
    bits = int(far[0])
    return [row for row in range(bits.bit_length()) if bits >> row & 1]
