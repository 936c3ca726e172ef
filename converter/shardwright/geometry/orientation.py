"""Which faces to turn over, so that neighbours agree and closed surfaces face outwards."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Connectivity, Rows
from shardwright.geometry.tree import TriangleTree

_CONTAINERS = 16
"""Only so many of the largest closed surfaces are searched for cavities."""
_SLANT = np.array([0.4381, 0.5693, 0.6957])


class Orientation(NamedTuple):
    flipped: NDArray[np.bool_]
    """For each face, whether it faces the wrong way."""
    inside_out: bool | None
    """Whether most of the closed surface does. None if nothing is closed."""


def orientation_of(mesh: Connectivity) -> Orientation:
    """A patch is a group of faces joined by edges that have exactly two. Each is judged as a whole.

    A patch that is closed, or has only small holes, should enclose a positive volume. An open one follows
    the greater part of its area. One with a single side, like a Möbius strip, is left as it is.
    """
    patches, signs = mesh.patches()
    areas = np.bincount(patches, mesh.areas)
    majority = np.where(np.bincount(patches, signs * mesh.areas) < 0, -1, 1)

    rim = np.flatnonzero(mesh.uses != 2)
    lengths = np.linalg.norm(
        mesh.vertices[mesh.starts[rim]].astype(float) - mesh.vertices[mesh.ends[rim]], axis=1
    )
    rims = np.bincount(patches[rim // 3], lengths, len(areas))
    middles = mesh.corners.mean(axis=0)
    centres = (
        np.column_stack([np.bincount(patches, axis) for axis in middles.T]) / np.bincount(patches)[:, None]
    )
    volumes = np.bincount(patches, signs * ((middles - centres[patches]) * mesh.normals).sum(axis=1)) / 3
    is_closed = (rims**2 < areas) & (abs(volumes) > 1e-7 * areas**1.5)

    turn = is_closed & (volumes * majority < 0)
    if turn.any() and not turn[is_closed].all():
        _follow_containers(mesh, patches, signs, np.where(is_closed, abs(volumes), 0), turn)
    flipped = signs * np.where(turn, -majority, majority)[patches] < 0
    inside_out = bool(areas[turn].sum() > areas[is_closed].sum() / 2) if is_closed.any() else None
    return Orientation(flipped, inside_out)


def _follow_containers(
    mesh: Connectivity, patches: Rows, signs: Rows, volumes: NDArray[np.float64], turn: NDArray[np.bool_]
) -> None:
    """A closed surface within another may be a cavity, which faces inwards. It turns with the outer one."""
    low, high = np.full((len(volumes), 3), np.inf), np.full((len(volumes), 3), -np.inf)
    np.minimum.at(low, patches, mesh.corners.min(axis=0))
    np.maximum.at(high, patches, mesh.corners.max(axis=0))
    points = mesh.corners[:, np.unique(patches, return_index=True)[1]].mean(axis=0)
    is_free = volumes > 0
    for outer in np.argsort(-volumes, kind="stable")[:_CONTAINERS]:
        inner = np.flatnonzero(is_free & (low > low[outer]).all(axis=1) & (high < high[outer]).all(axis=1))
        if not is_free[outer] or not len(inner):
            continue
        tree = TriangleTree(mesh.vertices, mesh.faces[patches == outer])
        queries = tree.queries(points[inner])
        windings = tree.crossings(queries.points, _SLANT, tree.by_slot(signs[patches == outer]))[:, 0]
        inner = inner[queries.unsorted(np.asarray(windings.all(axis=1)))]
        turn[inner], is_free[inner] = turn[outer], False
