"""A LiDAR sweep as KITTI and nuScenes store it: rows of float32, with no header to say how wide."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import COLUMNS_GUESSED
from shardwright.codecs.meshes.mesh import UNSUPPORTED_MESH, Mesh, ReadOptions, cloud

_FARTHEST = 1e7
_BRIGHTEST = 65535
_MOST_RINGS = 256
_WIDTHS = range(3, 12)
_FEWEST_TO_COMPARE = 256


def read(data: bytes, options: ReadOptions) -> Mesh:
    numbers = np.frombuffer(data, "<f4", len(data) // 4)
    # The size alone cannot tell four columns from five, but only the right width lines the values up.
    for names in (("intensity", "ring"), ("intensity",)):
        width = 3 + len(names)
        if len(data) % (4 * width) or _has_other_width(numbers, width):
            continue
        if _is_sweep(table := numbers.reshape(-1, width)):
            mesh = cloud(table[:, :3], options, columns=dict(zip(names, table.T[3:], strict=True)))
            return mesh.noting(COLUMNS_GUESSED.finding(
                f"read rows of float32 as x, y, z, {', '.join(names)}",
                remedy="Nothing, if that is right. Otherwise save the scans as .npy, which states its shape.",
            ))  # fmt: skip
    raise UNSUPPORTED_MESH.error(
        "the file is not rows of float32 x, y, z and intensity, with or without a ring number",
        remedy="Save the scan as .npy, which states its shape, or move the file out of the source.",
    )


def _has_other_width(numbers: NDArray[np.float32], width: int) -> bool:
    """A number is most like those in its own column, which are whole rows away."""
    start = np.nan_to_num(numbers[: 1 << 14].astype(np.float64), posinf=0, neginf=0)
    if len(start) < _FEWEST_TO_COMPARE:
        return False
    gaps = {step: np.abs(start[step:] - start[:-step]).mean() for step in _WIDTHS}
    return any(gap < 0.7 * gaps[width] for step, gap in gaps.items() if step % width)


def _is_sweep(table: NDArray[np.float32]) -> bool:
    rows = table[:: max(1, len(table) // 4096) | 1]
    rows = rows[np.isfinite(rows[:, :3]).all(axis=1)]
    sizes, intensity, ring = np.abs(rows[:, :3]), rows[:, 3], rows[:, 4:]
    # Integers, read as float32, are far smaller than any coordinate.
    if not len(rows) or not 1e-6 < sizes.max() < _FARTHEST:
        return False
    are_rings = (ring == np.floor(ring)) & (ring >= 0) & (ring < _MOST_RINGS)
    return bool(((intensity >= 0) & (intensity <= _BRIGHTEST)).all() and are_rings.all())
