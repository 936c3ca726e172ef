"""A mesh's defects in the words and the colours in which they are shown."""

from __future__ import annotations

import numpy as np

from shardwright import InspectedSample, counted
from shardwright_tui.drawing.camera import Array
from shardwright_tui.drawing.highlights import Highlight

BOUNDARY = 0xFF3030
NON_MANIFOLD = 0xFF40FF
FLIPPED = 0x3C78FF
CROSSING = 0xFFE000
STRAY = 0x00E060
UNUSED = 0x00D7D7


def highlights_of(sample: InspectedSample) -> list[Highlight]:
    """Each kind of defect that its mesh has. The first call for a sample is slow."""
    if sample.mesh is None or (found := sample.defects) is None:
        return []
    vertices, faces = sample.mesh
    flipped, crossing = found.flipped_faces, found.self_intersecting_faces
    unused = np.flatnonzero(np.bincount(faces.ravel().astype(np.intp), minlength=len(vertices)) == 0)
    unused = np.setdiff1d(unused, found.stray_vertices)
    highlights = [
        _highlight(STRAY, found.stray_vertices[:, None], "stray vertex", "stray vertices"),
        _highlight(BOUNDARY, found.boundary_edges, "open edge"),
        _highlight(NON_MANIFOLD, found.non_manifold_edges, "non-manifold edge"),
        _highlight(FLIPPED, faces[flipped], "flipped face")._replace(faces=flipped),
        _highlight(CROSSING, faces[crossing], "intersecting face")._replace(faces=crossing),
        _highlight(UNUSED, unused[:, None], "unused vertex", "unused vertices"),
    ]
    if len(flipped) == len(faces):
        highlights[3] = highlights[3]._replace(text="inside out")
    return [each for each in highlights if len(each.corners)]


def _highlight(colour: int, corners: Array, *words: str) -> Highlight:
    return Highlight(counted(len(corners), *words), colour, corners)
