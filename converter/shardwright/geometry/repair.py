"""Repairs that move no vertex. Each says which rows to keep or turn, so that attributes can follow."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Connectivity

Mask = NDArray[np.bool_]


def degenerate_faces(mesh: Connectivity) -> Mask:
    """Faces without area, but for those that close a seam: dropping one of them would open the surface."""
    closes_seam = (mesh.uses.reshape(-1, 3) == 2).all(axis=1)
    return np.asarray((mesh.areas == 0) & ~(closes_seam & mesh.areas.any()))


def duplicate_faces(mesh: Connectivity) -> Mask:
    """Faces with the same three vertices as an earlier one, in any order."""
    corners = np.sort(mesh.faces, axis=1)
    order = np.lexsort(corners.T)
    repeats = np.zeros(len(corners), bool)
    repeats[order[1:]] = (corners[order[1:]] == corners[order[:-1]]).all(axis=1)
    return repeats


def tiny_component_faces(mesh: Connectivity, share: float) -> Mask:
    """Faces of components with less than this share of the area. The largest always stays.

    If those add up to ten times the share, they are no debris but what the shape is made of, and all stay.
    """
    areas = np.bincount(mesh.components, mesh.areas)
    is_tiny = areas < share * areas.sum()
    is_tiny[0] = False
    return np.asarray(is_tiny[mesh.components] & (areas[is_tiny].sum() < 10 * share * areas.sum()))
