"""A tree of boxes over a mesh's triangles, which finds the nearest one and those that a line crosses.

Every node has 16 children and every leaf 16 triangles, so that one vector instruction handles them all.
The children of node n are 16n + 1 to 16n + 16, and the leaves are numbered after the nodes. A triangle's
place among the leaves is its slot. The arrays hold, in rows of 16 values:

- `boxes`, 6 rows a node: the lowest and the highest coordinates of each child.
- `corners`, 9 rows a leaf: the corners of each triangle.
- `frames`, 17 rows a leaf: each triangle in axes of its own.

They are in the tree's own coordinates, in which the mesh is centred and lies within -1 and 1.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.geometry.checks import as_coordinates, as_faces

_WIDTH = 16
# Boxes are this much larger, so that rounding never lets a line miss the box of a triangle that it hits.
_MARGIN = 1e-6


def _directions() -> NDArray[np.float64]:
    steps = (
        one for one in itertools.product(range(-2, 3), repeat=3) if one > (0, 0, 0) and math.gcd(*one) == 1
    )
    axes = np.array(sorted(steps, key=lambda one: np.dot(one, one)))
    turned = axes + np.cross([0.131, 0.213, 0.083], axes)
    return np.asarray(turned / np.sqrt((turned * turned).sum(axis=1, keepdims=True)))


DIRECTIONS = _directions()
"""49 lines for `crossings`, of which the first 3 and the first 13 are evenly spread too.

They join points of a lattice, and are turned so that none lies in the planes that models favour.
"""


class Nearest(NamedTuple):
    """For each point, the distance to the mesh and the row of the nearest face."""

    distances: NDArray[np.float32]
    faces: NDArray[np.int32]


class Fit(NamedTuple):
    """A rotation or reflection with a scale, a shift, and the share of points still out of reach."""

    matrix: NDArray[np.float64]
    shift: NDArray[np.float64]
    missed: float


class Queries(NamedTuple):
    """Points in a tree's coordinates, sorted so that neighbours follow each other, and their former rows."""

    points: NDArray[np.float32]
    rows: NDArray[np.int64]

    def unsorted(self, values: NDArray[Any]) -> NDArray[Any]:
        result = np.empty_like(values)
        result[self.rows] = values
        return result


class TriangleTree:
    """Takes any triangles, also those without area. Distances err by about a millionth of its size.

    >>> tree = TriangleTree(vertices, faces)
    >>> distances, rows = tree.nearest(points)
    >>> weights = tree.barycentric(points, rows)
    >>> closest = np.einsum("nk,nkd->nd", weights, vertices[faces[rows]])
    """

    def __init__(self, vertices: NDArray[Any], faces: NDArray[Any]) -> None:
        self.vertices = as_coordinates(vertices, "vertices")
        self.faces = as_faces(faces, len(self.vertices))
        if not len(self.faces):
            raise ValueError("a tree needs at least one face")
        self.low, self.high = bounds_of(self.vertices, self.faces)
        self.scale = 2.0 ** -math.frexp((self.high - self.low).max() / 2)[1]
        self.centre = (self.low + self.high) / 2
        moved, indices = self.local(self.vertices), self.faces.view(np.uint32)

        count, leaves = len(self.faces), -(-len(self.faces) // _WIDTH)
        self._order = np.empty(leaves * _WIDTH, np.uint32)
        native.run("tree_order", moved, indices, np.empty(count, np.uint64), self._order[:count])
        self._order[count:] = self._order[count - 1]
        self._corners, self._frames = _aligned(leaves, 9), _aligned(leaves, 17)
        extents = np.empty((leaves, 6), np.float32)
        native.run("tree_leaves", moved, indices, self._order, self._corners, self._frames, extents)
        self._boxes = _boxes(extents)

    def nearest(self, points: NDArray[Any]) -> Nearest:
        queries = self.queries(points)
        distances, slots = self.search(queries.points)
        faces = self._order.view(np.int32)[slots]
        return Nearest(queries.unsorted(self.to_mesh_units(distances)), queries.unsorted(faces))

    def barycentric(self, points: NDArray[Any], faces: NDArray[Any]) -> NDArray[np.float64]:
        """The weights of the three corners at the place where each face comes closest to its point."""
        corners = self.vertices[self.faces[faces]] - np.asarray(points, np.float64)[:, None]
        following = np.roll(corners, -1, axis=1)
        edges = following - corners
        areas = (np.cross(corners, edges) * np.cross(edges[:, :1], edges[:, 1:2])).sum(axis=2)
        lengths = (edges * edges).sum(axis=2)
        shares = np.clip(-(corners * edges).sum(axis=2) / np.where(lengths, lengths, 1), 0, 1)
        edge = np.square(corners + shares[..., None] * edges).sum(axis=2).argmin(axis=1)
        weights, rows = np.zeros((len(corners), 3)), np.arange(len(corners))
        weights[rows, edge], weights[rows, (edge + 1) % 3] = 1 - shares[rows, edge], shares[rows, edge]
        within = (areas > 0).all(axis=1)
        weights[within] = np.roll(areas[within], -1, axis=1) / areas[within].sum(axis=1, keepdims=True)
        return weights

    def fit(self, points: NDArray[np.float32], turns: NDArray[np.float64], reach: float) -> list[Fit]:
        """Lay the points onto the mesh, from each of the few rotations among `turns` that start closest."""
        rows, arrays = np.empty((3, 13)), (np.append(self.centre, self.scale), self._boxes, self._frames)
        rows = rows[
            : native.run("fit", *arrays, points, np.ascontiguousarray(turns), np.array([reach]), rows)
        ]
        poses = rows[:, :12].reshape(-1, 3, 4) / self.scale
        fits = zip(poses[..., :3], poses[..., 3] + self.centre, rows[:, 12], strict=True)
        return [Fit(*fit) for fit in fits]

    # The methods below work in the tree's coordinates, for callers that ask several things of each point.

    def local(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._moved(points)[0]

    def queries(self, points: NDArray[Any]) -> Queries:
        moved, keys = self._moved(as_coordinates(points, "points"))
        keys.sort()
        rows = keys.view(np.int64) & 0xFFFFFFFF
        return Queries(moved.take(rows, axis=0), rows)

    def search(self, points: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
        """The distance and the slot of the nearest triangle."""
        distances, slots = np.empty(len(points), np.float32), np.empty(len(points), np.uint32)
        native.run("nearest", self._boxes, self._frames, points, distances, slots)
        return np.sqrt(distances, out=distances), slots

    def to_mesh_units(self, distances: NDArray[np.float32]) -> NDArray[np.float32]:
        scaled = distances / np.float64(self.scale)
        return np.minimum(scaled, np.finfo(np.float32).max).astype(np.float32)

    def by_slot(self, facing: NDArray[Any]) -> NDArray[np.float32]:
        """A value for each face as a value for each slot, with 0 in the slots that only fill a leaf."""
        values: NDArray[np.float32] = facing.astype(np.float32)[self._order]
        values[len(self.faces) :] = 0
        return values

    def crossings(
        self,
        points: NDArray[np.float32],
        direction: NDArray[Any],
        facing: NDArray[np.float32],
        gap: float = 0,
    ) -> NDArray[np.float32]:
        """Follow a line through each point, and give (n, 2, 2): winding numbers, then the farthest hits.

        Each pair is along `direction` and against it. No component of `direction` may be 0. `facing`
        comes from `by_slot`, and hits within `gap` of the point are ignored.
        """
        axes = np.roll(np.arange(3, dtype=np.uint32), 2 - np.abs(direction).argmax())
        u, v, w = direction[axes]
        found, line = np.empty((len(points), 2, 2), np.float32), np.array([u / w, v / w, gap], np.float32)
        native.run("crossings", self._boxes, self._corners, facing, points, line, axes, found)
        return found if w > 0 else found[..., ::-1]

    def _moved(self, points: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.uint64]]:
        moved, keys = np.empty_like(points), np.empty(len(points), np.uint64)
        native.run("morton", points, np.append(self.centre, self.scale), moved, keys)
        return moved, keys


def bounds_of(
    vertices: NDArray[np.float32], faces: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The lowest and the highest coordinates of the vertices that faces use."""
    used = np.zeros(len(vertices), bool)
    used[faces.ravel()] = True
    columns = np.ascontiguousarray((vertices if used.all() else vertices[used]).T)
    return columns.min(axis=1).astype(np.float64), columns.max(axis=1).astype(np.float64)


def _aligned(count: int, rows: int) -> NDArray[np.float32]:
    """An array in which no row straddles two cache lines."""
    memory = np.empty((count * rows + 1) * _WIDTH, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + count * rows * _WIDTH].reshape(count, rows, _WIDTH)


def _boxes(extents: NDArray[np.float32]) -> NDArray[np.float32]:
    """The nodes above leaves with these bounds. A child that does not exist has an empty box."""
    depth = max(1, -(-(len(extents) - 1).bit_length() // 4))
    boxes = _aligned((_WIDTH**depth - 1) // (_WIDTH - 1), 6)
    children = extents + np.repeat([-_MARGIN, _MARGIN], 3).astype(np.float32)
    for level in reversed(range(depth)):
        empty = np.tile(np.repeat([np.inf, -np.inf], 3), (-len(children) % _WIDTH, 1))
        nodes = np.vstack([children, empty], dtype=np.float32).reshape(-1, _WIDTH, 6)
        # The other nodes of this level stay unwritten, since no search enters an empty box.
        first = (_WIDTH**level - 1) // (_WIDTH - 1)
        boxes[first : first + len(nodes)] = nodes.transpose(0, 2, 1)
        children = np.hstack([nodes[..., :3].min(axis=1), nodes[..., 3:].max(axis=1)])
    return boxes
