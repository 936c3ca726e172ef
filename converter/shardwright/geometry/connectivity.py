"""How the faces of a mesh hang together, face by face. `describe` only counts the same things."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


def linked_groups(one: NDArray[Any], other: NDArray[Any], count: int) -> Rows:
    """A number for each of `count` items, shared by all that a chain of these links joins."""
    graph = coo_array((np.ones(len(one), bool), (one, other)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def sided_groups(one: Rows, other: Rows, are_opposed: Mask, count: int) -> tuple[Rows, Rows]:
    """Linked groups of items with two sides, and signs that make them agree. They are 0 where none can."""
    # Each item has a front (2i) and a back (2i + 1). Those that agree join their fronts.
    left, right = one * 2, other * 2 + are_opposed
    sheets = linked_groups(np.append(left, left + 1), np.append(right, right ^ 1), 2 * count)
    front, back = sheets[0::2], sheets[1::2]
    return np.unique(np.minimum(front, back), return_inverse=True)[1], np.sign(back - front)


class Connectivity:
    """Side 3f + k of face f runs from its corner k to the next. Faces that name a vertex twice have none."""

    def __init__(self, vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> None:
        self.vertices, self.faces = vertices, faces
        self.starts, self.ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
        self.is_whole = (self.starts != self.ends).reshape(-1, 3).all(axis=1)
        sides = np.flatnonzero(self.is_whole.repeat(3))
        low, high = np.minimum(self.starts, self.ends)[sides], np.maximum(self.starts, self.ends)[sides]
        keys = low.astype(np.int64) << 32 | high
        order = keys.argsort()
        self._sides = sides[order]
        self._firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        self._uses = np.diff(self._firsts, append=len(sides))

    @cached_property
    def corners(self) -> NDArray[np.float64]:
        """(3, faces, 3): the first, second and third corner of each face."""
        return self.vertices.astype(np.float64)[self.faces.T]

    @cached_property
    def normals(self) -> NDArray[np.float64]:
        """Each as long as its face's area."""
        a, b, c = self.corners
        return np.asarray(np.cross(b - a, c - a) / 2)

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.norm(self.normals, axis=1))

    @cached_property
    def components(self) -> Rows:
        """For each face, the number of its group of faces joined by vertices. The largest by area is 0."""
        whole = self.faces[self.is_whole]
        groups = linked_groups(whole[:, :2].ravel(), whole[:, 1:].ravel(), len(self.vertices))
        numbers = np.unique(groups[self.faces[:, 0]], return_inverse=True)[1]
        return np.argsort(-np.bincount(numbers, self.areas), kind="stable").argsort()[numbers]

    @cached_property
    def uses(self) -> Rows:
        """For each side, how many faces have that edge."""
        uses = np.zeros(len(self.starts), np.intp)
        uses[self._sides] = self._uses.repeat(self._uses)
        return uses

    def edges(self, fewest: int, most: float) -> NDArray[np.int32]:
        """(n, 2): the vertices of each edge that so many faces have."""
        sides = self._sides[self._firsts[(self._uses >= fewest) & (self._uses <= most)]]
        return np.sort(np.column_stack([self.starts[sides], self.ends[sides]]), axis=1)

    def twins(self) -> tuple[Rows, Rows]:
        """The two sides of each edge that exactly two faces have."""
        firsts = self._firsts[self._uses == 2]
        return self._sides[firsts], self._sides[firsts + 1]

    def neighbours(self) -> tuple[Rows, Rows]:
        """Pairs of sides that share an edge. Where more than two do, each is paired with the next."""
        keys = np.sort(self._firsts.repeat(self._uses) << 32 | self._sides)
        pairs = np.flatnonzero(np.diff(keys >> 32) == 0)
        return keys[pairs] & 0xFFFFFFFF, keys[pairs + 1] & 0xFFFFFFFF

    def patches(self) -> tuple[Rows, Rows]:
        """For each face, the number of its group of faces joined by twins, and a sign.

        Faces with the same sign are wound alike. It is 0 in a patch with a single side, like a Möbius strip.
        """
        one, other = self.twins()
        return sided_groups(one // 3, other // 3, self.starts[one] == self.starts[other], len(self.faces))
