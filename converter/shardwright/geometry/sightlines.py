"""What lines that start on the faces of a mesh meet, summed up for patches of faces."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Mask, Rows
from shardwright.geometry.enclosure import even_weights, spread
from shardwright.geometry.tree import TriangleTree

PROBES = 4096
"""Lines start from about so many faces, and from at least one of each patch."""
_A_PATCH = 16
"""A single face of a patch may look straight at a floor."""
_GAP = 2e-5
"""A line from a face ignores what it hits within this: the face itself, and copies of it."""
_GRAZING = 0.1


class Sightlines:
    """`turns` winds each face like the rest of its patch, or is 0 to leave it out.

    Lengths are in the tree's coordinates.
    """

    def __init__(self, tree: TriangleTree, patches: Rows, turns: Rows) -> None:
        self.tree, self.patches, self.turns = tree, patches, turns
        # By axis, corner and face, because NumPy is much faster along long rows.
        self.corners = tree.local(tree.vertices).T.astype(np.float64).take(tree.faces.T, axis=1)
        a, b, c = self.corners.transpose(1, 0, 2)
        normals = np.cross(b - a, c - a, axis=0)
        lengths = np.sqrt((normals * normals).sum(axis=0))
        self.normals = (normals / np.where(lengths, lengths, 1)).T
        self.areas = lengths / 2 * (turns != 0)
        self.patch_areas = self.total(self.areas)

    def probes(self, chosen: Mask) -> Rows:
        """Faces of the chosen patches, spread by area. A small patch gets some too."""
        areas = self.areas * chosen[self.patches]
        faces = np.flatnonzero(areas)
        firsts = faces[np.unique(self.patches[faces], return_index=True)[1]]
        rows = np.append(firsts, spread(self.areas, PROBES))
        rows = rows[chosen[self.patches[rows]]]
        wanted = np.minimum(self.total(areas > 0), _A_PATCH)
        lacking = (wanted - np.bincount(self.patches[rows], minlength=len(wanted))).clip(0)
        weights = areas * (lacking / np.where(lacking, self.patch_areas, 1))[self.patches]
        return np.sort(np.append(rows, spread(weights, min(int(lacking.sum()), PROBES))))

    def points_on(self, rows: Rows) -> NDArray[np.float64]:
        """A point on each of these faces, and another each time that a face is repeated."""
        u, v = even_weights(len(rows))
        a, b, c = self.corners.take(rows, axis=2).transpose(1, 0, 2)
        return np.asarray(a + u * (b - a) + v * (c - a)).T.copy()

    def look(self, rows: Rows, direction: NDArray[Any], facing: NDArray[np.float32]) -> tuple[Rows, Any, Any]:
        """For each face that its line does not graze: the patch, and what `crossings` finds on each side."""
        slopes = (self.normals[rows] * direction).sum(axis=1) * self.turns[rows]
        rows, slopes = rows[abs(slopes) > _GRAZING], slopes[abs(slopes) > _GRAZING, None]
        found = self.tree.crossings(self.points_on(rows).astype(np.float32), direction, facing, _GAP)
        ahead, behind = found[..., 0], found[..., 1]
        return self.patches[rows], np.where(slopes > 0, ahead, behind), np.where(slopes > 0, behind, ahead)

    def total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """For each patch, the sum of a value for each face."""
        return np.asarray(np.bincount(self.patches, values), np.float64)
