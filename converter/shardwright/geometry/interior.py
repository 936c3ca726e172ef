"""Which points are inside a mesh, however untidy it is. docs/targets.md explains the method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.geometry.describe import describe
from shardwright.geometry.tree import DIRECTIONS, TriangleTree

if TYPE_CHECKING:
    from shardwright.geometry.facing import Facing

FLAT = 1e-7
"""A closed surface encloses nothing if its volume is less than this times its area to the power of 1.5."""

# A line nearly along an axis passes through the fewest boxes.
_STEEP = np.array([0.0113, 0.0171, 1.0])
_NEARLY_CLOSED = 0.95


class Interior:
    """`trust` is 1 if the answers are exact, 0 if nothing is inside, and in between if they are votes."""

    def __init__(self, tree: TriangleTree) -> None:
        self.tree, self.trust = tree, 1.0
        facts = describe(tree.vertices, tree.faces, None)
        volume = facts["volume"] or 0
        self.is_exact = (
            facts["components"] == 1 and facts["manifold"] and abs(volume) > FLAT * facts["area"] ** 1.5
        )
        if self.is_exact:
            self._facing = tree.by_slot(np.ones(len(tree.faces)))
            return
        from shardwright.geometry.facing import facing_of

        facing = facing_of(tree, watertight=facts["watertight"])
        self._facing, self.is_exact = tree.by_slot(facing.signs), facing.is_closed
        if not self.is_exact:
            self.trust = self._estimate_trust(facing)

    def contains(self, points: NDArray[Any]) -> NDArray[np.bool_]:
        queries = self.tree.queries(points)
        return queries.unsorted(self._inside(queries.points))

    def signed_distances(self, points: NDArray[Any]) -> NDArray[np.float32]:
        """The distance to the nearest triangle, negative inside."""
        queries = self.tree.queries(points)
        distances = self.tree.search(queries.points)[0]
        if self.is_exact:
            groups, leaders = np.empty((2, len(distances)), np.uint32)
            count = native.run("same_side", queries.points, distances, groups, leaders)
            inside = self._inside(queries.points.take(leaders[:count], axis=0)).take(groups)
        else:
            inside = self._inside(queries.points)
        distances *= 1 - 2 * inside.view(np.int8)
        return queries.unsorted(self.tree.to_mesh_units(distances))

    def _inside(self, points: NDArray[np.float32]) -> NDArray[np.bool_]:
        if self.is_exact:
            return np.logical_and(*self._enclosed(points, _STEEP))  # type: ignore[no-any-return]
        # A line votes only if both its halves agree, so one that leaves through a hole abstains.
        enough = 2 if _NEARLY_CLOSED <= self.trust < 1 else 4
        scores, reach = np.zeros(len(points), np.int8), (self.tree.high - self.tree.centre) * self.tree.scale
        x, y, z = np.abs(points.T, order="C") <= reach[:, None]
        rows = np.flatnonzero(x & y & z)
        for direction in DIRECTIONS:
            if not len(rows) or not self.trust:
                break
            ahead, behind = self._enclosed(points.take(rows, axis=0), direction)
            scores[rows] = sums = scores[rows] + ahead + behind - 1
            rows = rows[np.abs(sums) < enough]
        return scores > 0

    def _enclosed(self, points: NDArray[np.float32], direction: NDArray[Any]) -> NDArray[np.bool_]:
        """(2, n): whether the surface winds round each point, by the line ahead and by the line behind."""
        return np.not_equal(self.tree.crossings(points, direction, self._facing)[:, 0].T, 0, order="C")

    def _estimate_trust(self, facing: Facing) -> float:
        """How often a line from just beneath the surface finds itself enclosed both ways."""
        beneath = facing.beneath
        points = beneath[~np.isnan(beneath[:, 0])]
        points = points[self._inside(points)]
        # Those points are spread by area, so they may all miss a small part on a wide floor.
        if not (len(points) or facing.has_solid or self._inside(facing.beneath_each()).any()):
            return 0.0
        enclosed = sum(int(self._enclosed(points, one).all(axis=0).sum()) for one in DIRECTIONS[:4])
        return min(max(round(enclosed / (4 * len(beneath) or 1), 3), 0.001), 0.999)
