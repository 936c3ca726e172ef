"""A watertight shell around any triangles.

The cells near the surface form a wall. The space around it is flooded, and marching cubes draws the border
of the flood. So every part gets a shell, however thin, and what the flood cannot reach gets none.
"""

from __future__ import annotations

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.geometry.grid import Grid, filled_cells, touched_cells
from shardwright.geometry.interior import Interior
from shardwright.geometry.tree import TriangleTree

OFFSET = 0.9
"""The shell's distance from the surface, in cells. Every point is nearer than this to some cell's centre."""
_OUTSIDE = 2
_LAYERS_AT_ONCE = 16


def shell_of(
    tree: TriangleTree, cell: float, filled: Interior | None = None
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """A closed manifold that faces outwards. What is `filled` stops the flood too, which caps holes."""
    x, y, z = (np.ceil((tree.high - tree.low) / cell).astype(int) + 4).tolist()
    grid = Grid((tree.low + tree.high - cell * np.array([x, y, z])) / 2, cell, (x, y, z))
    # In the tree's coordinates, a mesh far from the origin is as precise as any other.
    local = Grid((grid.low - tree.centre) * tree.scale, cell * tree.scale, grid.shape)

    def distances(numbers: NDArray[np.int64]) -> NDArray[np.float32]:
        return tree.search(local.centres(numbers))[0] / np.float32(local.cell)

    cells = touched_cells(tree.vertices, tree.faces, grid, OFFSET).view(np.uint8).reshape(-1)
    near = np.flatnonzero(cells.view(bool))
    cells[near] = distances(near) < OFFSET
    if filled and not filled.is_exact:
        cells |= filled_cells(filled, grid).reshape(-1)
    runs = np.empty(2 * np.count_nonzero(cells) + 2, np.uint32)
    native.run("flood", cells, np.array(grid.shape), runs)
    faces, edges = _border(cells, grid.shape)

    starts, axes = np.divmod(edges, 3)
    before, after = distances(starts), distances(starts + np.array([y * z, z, 1])[axes])
    places = grid.indices(starts) + 0.5
    shares = np.full(len(edges), 0.5, np.float32)
    np.divide(OFFSET - before, after - before, out=shares, where=(before < OFFSET) != (after < OFFSET))
    # A vertex keeps off the ends of its edge, where it would coincide with others.
    places[np.arange(len(edges)), axes] += shares.clip(0.02, 0.98)
    return (grid.low + places * cell).astype(np.float32), faces


def _border(
    cells: NDArray[np.uint8], shape: tuple[int, int, int]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The faces between the flood and the rest, and the edge of the grid that each vertex lies on."""
    layer, found = shape[1] * shape[2], []
    for start in range(0, len(cells) - layer, _LAYERS_AT_ONCE * layer):
        case = (cells[start : start + (_LAYERS_AT_ONCE + 1) * layer + shape[2] + 1] != _OUTSIDE).view(
            np.uint8
        )
        for step, factor in (1, 2), (shape[2], 4), (layer, 16):
            case = case[:-step] + case[step:] * np.uint8(factor)
        rows = np.flatnonzero(case + np.uint8(1) > 1)  # Neither all corners nor none.
        found.append((rows + start, case[rows]))
    cubes, cases = (np.concatenate(column) for column in zip(*found, strict=True))
    table = _cube_table()
    faces = np.empty(table[cases, 0].sum(dtype=np.int64), np.uint32)
    edges, numbers = np.empty(len(faces) // 3, np.int64), np.zeros(6 * layer, np.uint32)
    count = native.run(
        "marching", cubes.astype(np.uint32), cases, table, np.array(shape), numbers, faces, edges
    )
    return faces.view(np.int32).reshape(-1, 3), edges[:count]


@functools.cache
def _cube_table() -> NDArray[np.uint8]:
    """For each set of inner corners of a cube, the count and the edges of its triangles' corners.

    Corner 4x + 2y + z is bit that of the set. An edge is 3 * its lower corner + its axis.
    """
    sides = []  # The corners of each side, anticlockwise as seen from outside the cube.
    for w, u, v in (4, 2, 1), (2, 1, 4), (1, 4, 2):
        sides += [[0, v, u + v, u], [w, w + u, w + u + v, w + v]]
    rims = [
        [3 * min(a, b) + (4, 2, 1).index(a ^ b) for a, b in itertools.pairwise([*s, s[0]])] for s in sides
    ]
    on_one_side = {pair for rim in rims for pair in itertools.permutations(rim, 2)}
    table = np.zeros((256, 16), np.uint8)
    for case in range(256):
        # On each side, a line cuts off each run of outer corners, so both cubes there draw the same lines.
        following = {}
        for side, rim in zip(sides, rims, strict=True):
            inner = [case >> corner & 1 for corner in side]
            for k in range(4):
                if inner[k] and not inner[k - 1]:
                    following[rim[k - 1]] = next(rim[k - back] for back in (2, 3, 4) if inner[k - back])
        corners: list[int] = []
        while following:
            loop = [min(following)]
            while (edge := following.pop(loop[-1])) != loop[0]:
                loop.append(edge)
            # A diagonal within a side could be drawn by the next cube too, and then have four faces.
            turns = (loop[k:] + loop[:k] for k in range(len(loop)))
            apex, *rest = next(t for t in turns if not any((t[0], far) in on_one_side for far in t[2:-1]))
            corners += [edge for pair in itertools.pairwise(rest) for edge in (apex, *pair)]
        table[case, : len(corners) + 1] = len(corners), *corners
    return table
