"""For each vertex, the first kept vertex within a tolerance, found in a hashed grid."""

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, routine

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@routine
def _bucket(x: int, y: int, z: int, count: int) -> int:
    mixed = np.uint64(0)
    for cell in (x, y, z):
        mixed = (mixed ^ np.uint64(cell)) * _SCRAMBLE
        mixed ^= mixed >> np.uint64(29)
    return int(np.int64(mixed >> np.uint64(8))) & (count - 1)


@routine
def main(
    vertices: Floats,
    own: Indices,
    low: Indices,
    high: Indices,
    tolerance: Doubles,
    buckets: Indices,
    chain: Indices,
    leaders: Indices,
) -> int:
    """Fill `leaders`. `own`, `low` and `high` name the cell of each coordinate, and those within reach."""
    for bucket in range(len(buckets)):
        buckets[bucket] = len(leaders)
    # Only kept vertices enter the grid. They lie apart, so a cell holds few however dense the input is.
    for vertex in range(len(leaders)):
        leader = vertex
        straddled = 0
        for axis in range(3):
            straddled |= (low[3 * vertex + axis] != high[3 * vertex + axis]) << axis
        for corner in range(straddled + 1):
            if corner & ~straddled:
                continue
            x = high[3 * vertex] if corner & 1 else low[3 * vertex]
            y = high[3 * vertex + 1] if corner & 2 else low[3 * vertex + 1]
            z = high[3 * vertex + 2] if corner & 4 else low[3 * vertex + 2]
            other = buckets[_bucket(x, y, z, len(buckets))]
            while other < vertex:
                squared = np.float64(0)
                for axis in range(3):
                    gap = np.float64(vertices[3 * vertex + axis]) - np.float64(vertices[3 * other + axis])
                    squared += gap * gap
                if squared <= tolerance[0] * tolerance[0] and other < leader:
                    leader = other
                other = chain[other]
        leaders[vertex] = leader
        if leader == vertex:
            bucket = _bucket(own[3 * vertex], own[3 * vertex + 1], own[3 * vertex + 2], len(buckets))
            chain[vertex] = buckets[bucket]
            buckets[bucket] = vertex
    return 0
