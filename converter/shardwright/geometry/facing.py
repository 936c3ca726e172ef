"""Which side of each face is the outer one, whatever its winding says.

Faces are judged in patches, joined by edges that have exactly two. A closed patch faces away from its volume,
unless it is a cavity. An open one faces the side from which more lines escape.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Connectivity, Mask, Rows
from shardwright.geometry.copies import copied_components
from shardwright.geometry.enclosure import Probes, spread
from shardwright.geometry.interior import FLAT
from shardwright.geometry.repair import duplicate_faces
from shardwright.geometry.sightlines import PROBES, Sightlines
from shardwright.geometry.tree import DIRECTIONS, TriangleTree
from shardwright.geometry.weld import weld

_DIRECTIONS = DIRECTIONS[:13]
_BENEATH = 1e-4
_ENOUGH_ESCAPES = 4
_HIDDEN = 0.2
"""Up to this share of the lines from a hidden face escape, through holes or the mouth of a hollow."""
_CLEAR = 10
"""A hidden patch shows one side if so many times more lines escape from that than from the other."""
_HELD = 0.99
"""So much of a hollow's wall lies within the outer surface. The rest may be its lip."""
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
    has_solid: bool
    """Whether any closed surface has a volume."""
    beneath_each: Callable[[], NDArray[np.float32]]
    """More such points, for every patch that bounds something, however small it is."""


def facing_of(tree: TriangleTree, *, watertight: bool) -> Facing:
    # A watertight mesh is not welded, because that would tangle parts that touch.
    if not watertight or not (surface := _Surface(tree, tree.faces)).is_closed.all():
        surface = _Surface(tree, weld(tree.vertices, tree.faces)[1])
    # Copies matter only if there may be a cavity.
    elif _is_mixed(surface.solids * surface.as_wound):
        copies = copied_components(tree.vertices, tree.faces)
        surface = _Surface(tree, tree.faces * ~copies[:, None]) if copies.any() else surface
    outward, hidden = surface.solids, np.zeros(len(surface.is_closed), bool)
    if not surface.is_closed.all():
        outward, hidden = surface.open_patches()
    outward = np.where(surface.cavities(outward), -outward, outward)
    signs = outward[surface.patches] * surface.turns

    def beneath(rows: Rows) -> NDArray[np.float32]:
        depths = np.where(signs[rows], _BENEATH * signs[rows], np.nan)
        return (surface.points_on(rows) - depths[:, None] * surface.normals[rows]).astype(np.float32)

    return Facing(
        signs,
        bool(surface.is_closed.all() and signs.any()),
        beneath(spread(surface.areas * ~hidden[surface.patches], PROBES // 4)),
        bool(surface.solids.any()),
        lambda: beneath(surface.probes(outward != 0)),
    )


class _Surface(Sightlines):
    """Its methods give a value for each patch."""

    def __init__(self, tree: TriangleTree, faces: NDArray[np.int32]) -> None:
        mesh = Connectivity(tree.vertices, faces)
        kept = mesh.is_whole & ~duplicate_faces(mesh)
        if not kept.all():
            mesh = Connectivity(tree.vertices, faces * kept[:, None])
        patches, turns = mesh.patches()
        super().__init__(tree, patches, np.where(turns, turns, 1) * kept)
        heights = (self.corners[:, 0].T * self.normals).sum(axis=1)
        volumes = self.total(heights * self.areas * self.turns) / 3
        has_rim = self.total(kept & ((mesh.uses != 2).reshape(-1, 3).any(axis=1) | (turns == 0))) > 0
        has_volume = np.abs(volumes) > FLAT * self.patch_areas * np.sqrt(self.patch_areas)
        self.is_closed = ~has_rim & has_volume | (self.patch_areas == 0)
        # The sign that makes a closed patch face away from its volume, and 0 for an open one.
        self.solids: Signs = np.sign(volumes).astype(np.int64) * self.is_closed
        # The sign that keeps a patch as the file winds it, or 0 if the file is of two minds.
        lead = self.total(self.areas * self.turns)
        self.as_wound = np.sign(lead).astype(np.int64) * (np.abs(lead) >= _LEAD * self.patch_areas)

    def cavities(self, outward: Signs) -> Mask:
        """A cavity is wound against a surface that holds all of it. Other parts are solid, however wound."""
        senses = outward * self.as_wound
        is_cavity: Mask = (senses != 0) & self.is_closed
        if not (_is_mixed(senses) and is_cavity.any()):
            return np.zeros_like(is_cavity)
        facing = self.tree.by_slot((self.as_wound * self.is_closed)[self.patches] * self.turns)
        by_open = self._windings(is_cavity, self.as_wound * (outward != 0) * ~self.is_closed)
        rows = np.flatnonzero(is_cavity[self.patches] * self.areas)
        for direction in _DIRECTIONS[:3]:
            rows = rows[is_cavity[self.patches[rows]]]
            patches, fronts, backs = self.look(rows, direction, facing)
            around = np.where(outward[patches] > 0, fronts[:, 0], backs[:, 0]) + by_open[patches]
            is_cavity[patches[around * senses[patches] >= 0]] = False
        # Those lines start amid the faces, and miss a corner that sticks out.
        for sense in np.unique(senses[is_cavity]):
            asked = is_cavity & (senses == sense)
            probes = Probes(self.tree.vertices, self.tree.faces, self.patches, asked)
            walls = (outward * (senses == -sense))[self.patches] * self.turns
            is_cavity[asked] = probes.all_of(probes.inside(walls, or_on=True))[asked]
        return is_cavity

    def _windings(self, chosen: Mask, walls: Signs) -> Signs:
        """1 or -1 where most lines from a chosen patch find the walls wound round it, both ways."""
        lines, votes = np.zeros((2, len(walls)))
        if walls.any():
            rows, facing = self.probes(chosen), self.tree.by_slot(walls[self.patches] * self.turns)
            for direction in _DIRECTIONS[:7]:
                patches, fronts, backs = self.look(rows, direction, facing)
                ahead, behind = np.sign(fronts[:, 0]), np.sign(backs[:, 0])
                lines += np.bincount(patches, minlength=len(walls))
                votes += np.bincount(patches, ahead * (ahead == behind), len(walls))
        return np.asarray(np.sign(votes) * (2 * abs(votes) > lines), np.int64)

    def open_patches(self) -> tuple[Signs, Mask]:
        """The signs of all patches, with the closed ones as solids, and which patches are hidden."""
        probes = self.probes(self.patch_areas > 0)
        lines, front, back = self._escapes(probes)
        most, least = np.maximum(front, back), np.minimum(front, back)
        is_visible = most > _HIDDEN * lines
        is_hidden = ~is_visible & ~self.is_closed
        # A sheet that is seen about as well from both sides bounds nothing.
        signs = np.where(self.is_closed, self.solids, np.sign(front - back) * (2 * most > 3 * least))
        # If the file winds the visible patches all one way, it is the best guess about the hidden ones.
        weights = self.patch_areas * signs * is_visible
        if abs(lead := (weights * self.as_wound).sum()) > _LEAD * abs(weights).sum():
            signs[is_hidden] = np.sign(lead) * self.as_wound[is_hidden]
        # One that sticks out of all that is visible is no wall of a hollow, and faces the side that shows.
        shown = np.sign(front - back) * (most > _CLEAR * least)
        if (asked := is_hidden & (shown * signs < 0) & (self.total(self.areas > 0) > 2)).any():
            points = Probes(self.tree.vertices, self.tree.faces, self.patches, asked)
            held = points.inside((signs * ~is_hidden)[self.patches] * self.turns, or_on=True)
            signs[asked & (points.share_of(held) < _HELD)] *= -1
        self._balance(signs, probes[is_hidden[self.patches[probes]]])
        return signs, is_hidden

    def _escapes(self, rows: Rows) -> NDArray[np.int64]:
        """For each patch: how many lines start from it, and how many escape on its front and on its back."""
        everything = self.tree.by_slot(np.ones(len(self.patches)))
        lines, front, back = counts = np.zeros((3, len(self.is_closed)), np.int64)
        for direction in _DIRECTIONS:
            patches, fronts, backs = self.look(rows, direction, everything)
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
                patches, fronts, backs = self.look(rows, direction, facing)
                lines += np.bincount(patches, minlength=len(signs))
                lacking += np.bincount(patches, np.sign(backs[:, 0] - fronts[:, 0]), len(signs))
            signs[lines > 0] = (np.sign(lacking) * (3 * abs(lacking) > lines))[lines > 0]


def _is_mixed(senses: Signs) -> bool:
    return bool(senses.min() < 0 < senses.max())
