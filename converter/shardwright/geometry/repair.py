"""Repairs that move no vertex. Each says which rows to keep or turn, so that attributes can follow."""

from __future__ import annotations

import numpy as np

from shardwright.geometry.connectivity import Connectivity, Mask
from shardwright.geometry.copies import copied_components, originals


def degenerate_faces(mesh: Connectivity) -> Mask:
    """Faces without area, but for those that close a seam: dropping one of them would open the surface."""
    closes_seam = (mesh.uses.reshape(-1, 3) == 2).all(axis=1)
    return np.asarray((mesh.areas == 0) & ~(closes_seam & mesh.areas.any()))


def duplicate_faces(mesh: Connectivity) -> Mask:
    """Faces with the same three vertices as an earlier one, in any order."""
    return np.asarray(originals(mesh.faces) != np.arange(len(mesh.faces)))


def repeated_faces(mesh: Connectivity) -> Mask:
    """Duplicate faces, and components that repeat another on vertices of their own."""
    return duplicate_faces(mesh) | copied_components(mesh.vertices, mesh.faces)


def tiny_component_faces(mesh: Connectivity, share: float) -> Mask:
    """Faces of components with less than this share of the area. The largest always stays.

    If those add up to ten times the share, they are no debris but what the shape is made of, and all stay.
    """
    areas = np.bincount(mesh.components, mesh.areas)
    is_tiny = areas < share * areas.sum()
    is_tiny[0] = False
    return np.asarray(is_tiny[mesh.components] & (areas[is_tiny].sum() < 10 * share * areas.sum()))
