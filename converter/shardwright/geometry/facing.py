"""Which side of each face is the outer one, whatever its winding says.

Faces are judged in patches, joined by edges that have exactly two. A closed patch faces away from its volume,
unless it is a cavity. An open one faces the side from which more lines escape.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Connectivity, Rows
from shardwright.geometry.interior import FLAT
from shardwright.geometry.repair import duplicate_faces
from shardwright.geometry.tree import DIRECTIONS, TriangleTree
from shardwright.geometry.weld import weld

_DIRECTIONS = DIRECTIONS[:13]
_GAP = 2e-5
"""A line from a face ignores what it hits within this: the face itself, and copies of it."""
_BENEATH = 1e-4
_GRAZING = 0.1
_PROBES = 4096
"""Lines start from about so many faces, and from at least one of each patch."""
_EVEN_STEPS = np.array([[0.7548776662], [0.5698402910]])
"""Their multiples, less whole numbers, cover a square evenly."""
_ENOUGH_ESCAPES = 4
_HIDDEN = 0.2
"""Up to this share of the lines from a hidden face escape, through holes or the mouth of a hollow."""
_LEAD = 0.8
"""The file's winding means something if one way leads the other by this share of the area."""

Signs = NDArray[np.int64]


class Facing(NamedTuple):
    signs: Signs
    """1 for a face that is wound outwards, -1 for inwards, and 0 for one that bounds nothing."""
    is_closed: bool
    """Whether all faces, but for copies, form closed surfaces."""
    beneath: NDArray[np.float32]
    """Points just beneath the visible surface, in the tree's coordinates. NaN where it is a mere sheet."""


def facing_of(tree: TriangleTree, *, watertight: bool) -> Facing:
    # A watertight mesh is not welded, because that would tangle parts that touch.
    if not watertight or not (surface := _Surface(tree, tree.faces)).is_closed.all():
        surface = _Surface(tree, weld(tree.vertices, tree.faces)[1])
    outward, hidden = surface.closed_patches(), np.zeros(len(surface.is_closed), bool)
    if not surface.is_closed.all():
        outward, hidden = surface.open_patches(outward)
    signs = outward[surface.patches] * surface.turns
    rows = _spread(surface.areas * ~hidden[surface.patches], _PROBES // 4)
    depths = np.where(signs[rows], _BENEATH * signs[rows], np.nan)
    beneath = (surface.points_on(rows) - depths[:, None] * surface.normals[rows]).astype(np.float32)
    return Facing(signs, bool(surface.is_closed.all() and signs.any()), beneath)


class _Surface:
    """`turns` winds each face like the rest of its patch, and the methods give a sign for each patch."""

    def __init__(self, tree: TriangleTree, faces: NDArray[np.int32]) -> None:
        self.tree = tree
        # By axis, corner and face, because NumPy is much faster along long rows.
        self._corners = tree.local(tree.vertices).T.astype(np.float64).take(tree.faces.T, axis=1)
        a, b, c = self._corners.transpose(1, 0, 2)
        normals = np.cross(b - a, c - a, axis=0)
        lengths = np.sqrt((normals * normals).sum(axis=0))
        self.normals = (normals / np.where(lengths, lengths, 1)).T

        mesh = Connectivity(tree.vertices, faces)
        kept = mesh.is_whole & ~duplicate_faces(mesh)
        if not kept.all():
            mesh = Connectivity(tree.vertices, faces * kept[:, None])
        self.patches, turns = mesh.patches()
        self.turns, self.areas = np.where(turns, turns, 1) * kept, lengths / 2 * kept
        self.patch_areas = self._total(self.areas)
        heights = (a.T * self.normals).sum(axis=1)
        self.volumes = self._total(heights * self.areas * self.turns) / 3
        has_rim = self._total(kept & ((mesh.uses != 2).reshape(-1, 3).any(axis=1) | (turns == 0))) > 0
        has_volume = np.abs(self.volumes) > FLAT * self.patch_areas * np.sqrt(self.patch_areas)
        self.is_closed = ~has_rim & has_volume | (self.patch_areas == 0)
        # The sign that keeps a patch as the file winds it, or 0 if the file is of two minds.
        lead = self._total(self.areas * self.turns)
        self.as_wound = np.sign(lead).astype(np.int64) * (np.abs(lead) >= _LEAD * self.patch_areas)

    def closed_patches(self) -> Signs:
        """A cavity is wound against a surface that holds all of it. Other parts are solid, however wound."""
        outward: Signs = np.sign(self.volumes).astype(np.int64) * self.is_closed
        senses = outward * self.as_wound
        if senses.min() >= 0 or senses.max() <= 0:
            return outward
        facing = self.tree.by_slot((self.as_wound * self.is_closed)[self.patches] * self.turns)
        rows = np.flatnonzero(senses[self.patches] * self.areas)
        is_cavity = senses != 0
        for direction in _DIRECTIONS[:3]:
            rows = rows[is_cavity[self.patches[rows]]]
            patches, fronts, backs = self._look(rows, direction, facing)
            around = np.where(outward[patches] > 0, fronts[:, 0], backs[:, 0])
            is_cavity[patches[around * senses[patches] >= 0]] = False
        return np.where(is_cavity, -outward, outward)

    def open_patches(self, closed: Signs) -> tuple[Signs, NDArray[np.bool_]]:
        """The signs of all patches, given those of the closed ones, and which patches are hidden."""
        faces = np.flatnonzero(self.areas)
        firsts = faces[np.unique(self.patches[faces], return_index=True)[1]]
        probes = np.sort(np.append(firsts, _spread(self.areas, _PROBES)))
        probes = probes[~self.is_closed[self.patches[probes]]]
        lines, front, back = self._escapes(probes)
        most, least = np.maximum(front, back), np.minimum(front, back)
        is_hidden = (most <= _HIDDEN * lines) & ~self.is_closed
        # A sheet that is seen about as well from both sides bounds nothing.
        signs = np.where(self.is_closed, closed, np.sign(front - back) * (2 * most > 3 * least))
        # If the file winds the visible patches all one way, it is the best guess about the hidden ones.
        weights = self.patch_areas * signs * ~is_hidden
        if abs(lead := (weights * self.as_wound).sum()) > _LEAD * abs(weights).sum():
            signs[is_hidden] = np.sign(lead) * self.as_wound[is_hidden]
        self._balance(signs, probes[is_hidden[self.patches[probes]]])
        return signs, is_hidden

    def _escapes(self, rows: Rows) -> NDArray[np.int64]:
        """For each patch: how many lines start from it, and how many escape on its front and on its back."""
        everything = self.tree.by_slot(np.ones(len(self.patches)))
        lines, front, back = counts = np.zeros((3, len(self.is_closed)), np.int64)
        for direction in _DIRECTIONS:
            patches, fronts, backs = self._look(rows, direction, everything)
            for count, chosen in (lines, ...), (front, fronts[:, 1] == 0), (back, backs[:, 1] == 0):
                count += np.bincount(patches[chosen], minlength=len(count))
            is_clear = (front * back == 0) & (front + back >= np.maximum(_ENOUGH_ESCAPES, lines / 2))
            rows = rows[~is_clear[self.patches[rows]]]
        return counts

    def _balance(self, signs: Signs, rows: Rows) -> None:
        """Sign the patches of these faces so that lines through them leave as often as they enter.

        So the wall of a hollow counts, and a partition does not.
        """
        for directions in np.array_split(_DIRECTIONS, 3) if len(rows) else []:
            facing = self.tree.by_slot(signs[self.patches] * self.turns)
            lines, lacking = np.zeros((2, len(signs)))
            for direction in directions:
                patches, fronts, backs = self._look(rows, direction, facing)
                lines += np.bincount(patches, minlength=len(signs))
                lacking += np.bincount(patches, np.sign(backs[:, 0] - fronts[:, 0]), len(signs))
            signs[lines > 0] = (np.sign(lacking) * (3 * abs(lacking) > lines))[lines > 0]

    def points_on(self, rows: Rows) -> NDArray[np.float64]:
        """A point on each of these faces, and another each time that a face is repeated."""
        steps = np.arange(len(rows)) * _EVEN_STEPS + 0.5
        u, v = (steps - np.floor(steps)) * 0.9 + 0.03
        u, v = np.where(u + v > 0.97, [0.97 - u, 0.97 - v], [u, v])
        a, b, c = self._corners.take(rows, axis=2).transpose(1, 0, 2)
        return np.asarray(a + u * (b - a) + v * (c - a)).T.copy()

    def _look(
        self, rows: Rows, direction: NDArray[Any], facing: NDArray[np.float32]
    ) -> tuple[Rows, Any, Any]:
        """For each face that its line does not graze: the patch, and what `crossings` finds on each side."""
        slopes = (self.normals[rows] * direction).sum(axis=1) * self.turns[rows]
        rows, slopes = rows[abs(slopes) > _GRAZING], slopes[abs(slopes) > _GRAZING, None]
        found = self.tree.crossings(self.points_on(rows).astype(np.float32), direction, facing, _GAP)
        ahead, behind = found[..., 0], found[..., 1]
        return self.patches[rows], np.where(slopes > 0, ahead, behind), np.where(slopes > 0, behind, ahead)

    def _total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.patches, values), np.float64)


def _spread(areas: NDArray[np.float64], count: int) -> Rows:
    """So many faces, spread evenly by area, with repeats. None if there is no area."""
    totals = areas.cumsum()
    rows = totals.searchsorted((np.arange(count) + 0.5) * (totals[-1] / count), "right")
    return np.asarray(rows[rows < len(areas)])
