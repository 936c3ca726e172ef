"""The colours of a sample's surface, for the steps that look them up or replace its faces."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import to_attributes
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTEX_COLORS, VERTICES

NO_COLORS = FindingKind(
    "no-colors",
    Severity.NOTE,
    "Colours were asked for, and a mesh has none, so its surface is grey.",
    "Nothing, if the mesh is meant to be plain. Colours are read only with --attributes colors or all.",
)
COLORS_CARRIED_OVER = FindingKind(
    "colors-carried-over",
    Severity.NOTE,
    "A step replaced a mesh's faces, so the new ones took the colours of the nearest points of the old.",
    "Nothing, unless the step also moves the mesh. Then move it in a step of its own.",
)
COLORS_LOST = FindingKind(
    "colors-lost",
    Severity.ERROR,
    "A step replaced a mesh's faces by others in another place, so their colours cannot be told.",
    "Move the mesh in one step, and change its faces in another.",
)

_FARTHEST_MEAN = 0.02
"""How far new vertices may lie from the old surface on average, as a share of its size."""


def has_colors(sample: Sample) -> bool:
    shape = getattr(sample.members.get(VERTEX_COLORS), "shape", ())
    return sample.paint is not None or shape in [(len(sample.array(VERTICES)), n) for n in (3, 4)]


def surface_colors(sample: Sample, faces: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.uint8]:
    """The sRGB colours of points, each given by its face and the weights of that face's corners."""
    from shardwright.geometry.paint import GREY, Paint

    if sample.paint is not None:
        return sample.paint.colors(faces, weights)
    if has_colors(sample):
        colors = to_attributes({"colors": sample.array(VERTEX_COLORS)}).arrays["colors"]
        return Paint.of_vertices(colors, sample.array(FACES)[faces]).colors(np.arange(len(faces)), weights)
    if (note := NO_COLORS.finding("the mesh has no colours", sample=sample.id)) not in sample.findings:
        sample.findings.append(note)
    return np.full((len(faces), 3), round(255 * GREY), np.uint8)


def follow_new_faces(sample: Sample, vertices: Any, faces: Any, step: str) -> None:
    """After a step that knows nothing of paint. `vertices` and `faces` are the mesh before it."""
    from shardwright.geometry.repaint import repainted
    from shardwright.geometry.tree import TriangleTree

    new_vertices, new_faces = (np.asarray(sample.members.get(name, ())) for name in (VERTICES, FACES))
    if sample.paint is None or not len(new_vertices) or not len(new_faces):
        sample.paint = None
    elif np.array_equal(np.sort(new_faces), np.sort(faces)):
        sample.paint = sample.paint.of_corners((new_faces[..., None] == faces[:, None]).argmax(axis=2))
    else:
        old = TriangleTree(vertices, faces)
        if (
            old.nearest(new_vertices).distances[new_faces].mean()
            > _FARTHEST_MEAN * (old.high - old.low).max()
        ):
            raise COLORS_LOST.error(f"{step} both moved the mesh and changed its faces")
        sample.paint = repainted(sample.paint, old, new_vertices, new_faces)
        sample.findings.append(COLORS_CARRIED_OVER.finding(f"{step} replaced faces that had colours"))
