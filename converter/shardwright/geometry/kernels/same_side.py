"""Find points that lie on the same side of a surface, without looking at the surface.

No triangle comes nearer to a point than its distance. So where the balls of two points overlap, no triangle
lies between them.
"""

import numpy as np

from shardwright.geometry.kernels.compiler import Floats, Indices, local_array, routine
from shardwright.geometry.kernels.lanes import WIDTH, first_lane, load, store, where

_RECENT = 4 * WIDTH
_ROUNDING = np.float32(1e-5)
_FAR = np.float32(4)
"""Beyond this, rounding could be greater than that."""


@routine
def main(points: Floats, distances: Floats, groups: Indices, leaders: Indices) -> int:
    """Put each point in a recent one's group, or start a group. `leaders` gets each group's first row."""
    recent, recent_groups = local_array(_RECENT, np.float32), local_array(WIDTH, np.uint32)
    for item in range(_RECENT):
        recent[item] = np.nan
    count = 0
    for row in range(len(distances)):
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        radius = distances[row] - _ROUNDING if distances[row] < _FAR else np.float32(np.nan)
        xs, ys, zs, radii = load(recent, 0), load(recent, 1), load(recent, 2), load(recent, 3)
        dx, dy, dz, reach = xs - x, ys - y, zs - z, radii + radius
        overlaps = (dx * dx + dy * dy + dz * dz < reach * reach) & (radii >= 0)
        if overlaps and radius >= 0:
            groups[row] = recent_groups[first_lane(overlaps)]
        else:
            groups[row], leaders[count] = count, row
            count += 1
        lane = row % WIDTH
        recent_groups[lane] = groups[row]
        store(recent, 0, where(1 << lane, x, xs))
        store(recent, 1, where(1 << lane, y, ys))
        store(recent, 2, where(1 << lane, z, zs))
        store(recent, 3, where(1 << lane, radius, radii))
    return count
