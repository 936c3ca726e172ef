"""Which faces to turn over, so that neighbours agree and closed surfaces face outwards.

A surface is turned only on evidence. If it could be the wall of a hollow, it stays as it is.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shardwright.geometry.connectivity import Connectivity, Mask, Rows, linked_groups, sided_groups
from shardwright.geometry.enclosure import Probes
from shardwright.geometry.sightlines import Sightlines
from shardwright.geometry.tree import DIRECTIONS, TriangleTree
from shardwright.geometry.weld import welded_rows

_FLAT, _FLAT_WITH_SEAMS = 1e-7, 1e-3
"""The least volume, over the area to the power of 1.5. A sheet and its back join, but hold little."""
_CLEAR = 10
"""A sheet shows one side if so many times more lines escape from that than from the other."""


class Orientation(NamedTuple):
    flipped: Mask
    """For each face, whether it faces the wrong way."""
    inside_out: bool | None
    """Whether most of the closed surface does. None if nothing is closed."""


def orientation_of(mesh: Connectivity) -> Orientation:
    """A sheet that is closed, or has only small holes, should face away from what it encloses.

    In an open one, each patch follows the greater part of its area. A patch with a single side, like a Möbius
    strip, is left as it is.
    """
    patches, signs = mesh.patches()
    signs = _by_majority(mesh, patches, signs)
    sheets = _Sheets(mesh, patches, signs)
    senses = sheets.senses()
    turn = _to_turn(sheets, senses) if (senses < 0).any() else senses < 0
    is_judged, areas = (senses != 0) | turn, sheets.areas
    signs = np.where(is_judged[sheets.numbers], np.where(turn, -1, 1)[sheets.numbers] * sheets.signs, signs)
    inside_out = bool(areas[turn].sum() > areas[is_judged].sum() / 2) if is_judged.any() else None
    return Orientation(signs < 0, inside_out)


class _Sheets:
    """Patches, joined across seams: edges that two faces have, each with vertices of its own.

    A sheet ends at a rim, or at a junction, where three faces or more meet. `numbers` and `signs` are for
    each face, and the signs wind a sheet as most of its area is wound.
    """

    def __init__(self, mesh: Connectivity, patches: Rows, signs: Rows) -> None:
        self.mesh = mesh
        has_area = np.bincount(patches, mesh.areas) > 0
        sides, edges, is_rising = _loose_sides(mesh, has_area[patches])
        faces, uses = sides // 3, np.bincount(edges)[edges]
        ways = np.where(is_rising, 1, -1) * signs[faces]
        (one, other), seam_ways = patches[faces[uses == 2]].reshape(-1, 2).T, ways[uses == 2]
        numbers, turns = sided_groups(one, other, seam_ways[0::2] == seam_ways[1::2], len(has_area))
        self.numbers = numbers[patches]
        self.signs = _by_majority(mesh, self.numbers, signs * turns[patches])
        self.areas, count = np.bincount(self.numbers, mesh.areas), numbers.max() + 1

        rim = sides[uses == 1]
        steps = mesh.vertices[mesh.starts[rim]].astype(float) - mesh.vertices[mesh.ends[rim]]
        self.rims = np.bincount(self.numbers[rim // 3], np.linalg.norm(steps, axis=1), count)
        self._has_seam = np.bincount(numbers[one], minlength=count) > 0
        meeting, junctions = self.numbers[faces[uses > 2]], edges[uses > 2]
        self.has_junction = np.bincount(meeting, minlength=count) > 0
        self._bodies = linked_groups(meeting, count + junctions, count + len(edges))[:count]

    def senses(self) -> Rows:
        """For each sheet, 1 if it faces away from what it encloses, -1 if towards it, and else 0."""
        numbers, middles = self.numbers, self.mesh.corners.mean(axis=0)
        centres = np.column_stack([np.bincount(numbers, axis) for axis in middles.T])
        offsets = middles - (centres / np.bincount(numbers)[:, None])[numbers]
        volumes = np.bincount(numbers, self.signs * (offsets * self.mesh.normals).sum(axis=1)) / 3
        is_closed = self.rims**2 < self.areas
        has_volume = abs(volumes) > np.where(self._has_seam, _FLAT_WITH_SEAMS, _FLAT) * self.areas**1.5
        senses: Rows = np.sign(volumes).astype(np.intp) * (is_closed & has_volume & ~self.has_junction)
        if (is_closed & self.has_junction).any():
            senses += self._senses_as_seen(is_closed & self.has_junction)
        return senses

    def _senses_as_seen(self, chosen: Mask) -> Rows:
        """A sheet that ends at junctions has no volume of its own, so the side that shows decides."""
        tree = TriangleTree(self.mesh.vertices, self.mesh.faces)
        lines = Sightlines(tree, self.numbers, self.signs)
        rows, everything = lines.probes(chosen), tree.by_slot(np.ones(len(self.numbers)))
        facing = tree.by_slot(self.signs * chosen[self.numbers])
        front, back, wrong = np.zeros((3, len(chosen)))
        for direction in DIRECTIONS[:13]:
            sheets, fronts, backs = lines.look(rows, direction, everything)
            # The back of a two-sided surface shows too, but no inverted solid lies before it.
            is_inverted = lines.look(rows, direction, facing)[1][:, 0] < 0
            front += np.bincount(sheets, fronts[:, 1] == 0, len(chosen))
            back += np.bincount(sheets, backs[:, 1] == 0, len(chosen))
            wrong += np.bincount(sheets, (backs[:, 1] == 0) & is_inverted, len(chosen))
        is_right, is_wrong = front > _CLEAR * back, (wrong > _CLEAR * front) & (2 * wrong > back)
        # Partitions and inner walls show no side, and turn if all the rest of their body does.
        follows = (np.bincount(self._bodies, is_wrong) > 0) & (np.bincount(self._bodies, is_right) == 0)
        # A bent quad and its back may enclose a sliver, which is no reason to turn them alone.
        is_wrong &= np.bincount(self.numbers) > 4
        return np.where(is_wrong | chosen & follows[self._bodies], -1, is_right)


def _to_turn(sheets: _Sheets, senses: Rows) -> Mask:
    """Sheets that face inwards and can be no cavity, and all the closed ones that lie wholly within those."""
    numbers, arrays = sheets.numbers, (sheets.mesh.vertices, sheets.mesh.faces, sheets.numbers)
    if (senses[sheets.areas > 0] < 0).all():
        return senses < 0
    is_solid = (senses > 0) & ~sheets.has_junction
    is_other = (senses >= 0) & ~is_solid & (sheets.areas > 0)

    def may_be_cavity(asked: Mask, solids: Mask, others: Mask) -> Mask:
        probes = Probes(*arrays, asked)
        held = probes.inside(sheets.signs * solids[numbers], or_on=True) | probes.between(others[numbers])
        # An inner wall that is not closed comes out into the open at its lip.
        return probes.all_of(held) | (probes.share_of(held) > 0.5) & ((sheets.rims > 0) | sheets.has_junction)

    turn = (senses < 0) & ~may_be_cavity(senses < 0, is_solid, is_other)
    if not turn.any():
        return turn
    probes = Probes(*arrays, ~turn & ((senses != 0) | sheets.has_junction & (sheets.rims == 0)))
    within = probes.all_of(probes.inside(sheets.signs * turn[numbers], or_on=False))
    # The cavity of a sound part stays, even where that part is sunk into one that turns.
    return turn | within & ~may_be_cavity(within & (senses < 0), is_solid & ~within, np.zeros_like(turn))


def _by_majority(mesh: Connectivity, groups: Rows, signs: Rows) -> Rows:
    return signs * np.where(np.bincount(groups, signs * mesh.areas) < 0, -1, 1)[groups]


def _loose_sides(mesh: Connectivity, is_wanted: Mask) -> tuple[Rows, Rows, Mask]:
    """The sides without a twin, in order of a number for their edge's place, and which way each runs."""
    sides = np.flatnonzero((mesh.uses != 2) & (mesh.is_whole & is_wanted).repeat(3))
    places = welded_rows(mesh.vertices, 0)[1] if len(sides) else np.empty(0, np.int32)
    sides = sides[places[mesh.starts[sides]] != places[mesh.ends[sides]]]
    starts, ends = places[mesh.starts[sides]], places[mesh.ends[sides]]
    keys = np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)
    order = keys.argsort(kind="stable")
    return sides[order], (np.diff(keys[order], prepend=-1) != 0).cumsum() - 1, (starts < ends)[order]
