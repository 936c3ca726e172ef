"""Faces that lie exactly on earlier ones, whether or not they share their vertices."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.connectivity import Connectivity, Mask, Rows
from shardwright.geometry.enclosure import Probes
from shardwright.geometry.signature import Shape
from shardwright.geometry.weld import welded_rows

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def originals(faces: NDArray[np.int32]) -> Rows:
    """For each face, the first one that names the same three vertices, in any order."""
    corners = np.sort(faces, axis=1)
    order = np.lexsort(corners.T)
    is_first = np.ones(len(faces), bool)
    is_first[1:] = (corners[order[1:]] != corners[order[:-1]]).any(axis=1)
    firsts = np.empty(len(faces), np.intp)
    firsts[order] = order[is_first][is_first.cumsum() - 1]
    return firsts


def originals_by_place(vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> Rows:
    """For each face, the first one whose corners lie at the same three places."""
    places = welded_rows(vertices, 0)[1]
    # Most meshes have no copies, which one number for each face shows several times sooner.
    hashes = places.astype(np.uint64) * _SCRAMBLE
    a, b, c = ((hashes ^ hashes >> np.uint64(32)) * _SCRAMBLE).take(faces.T)
    sums = np.sort(a + b + c)
    return originals(places[faces]) if (sums[1:] == sums[:-1]).any() else np.arange(len(faces))


def without_copies(shape: Shape) -> Shape:
    if not len(shape.faces):
        return shape
    is_first = originals_by_place(*shape) == np.arange(len(shape.faces))
    return shape if is_first.all() else Shape(shape.vertices, shape.faces[is_first])


def copied_components(vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> Mask:
    """The faces of each component that only repeats faces of one other, such as a back side.

    Solids that merely touch need all their faces, and so does one that fills a cavity exactly.
    """
    rows = np.arange(len(faces))
    if np.array_equal(originals_by_place(vertices, faces), rows):
        return np.zeros(len(faces), bool)
    mesh = Connectivity(vertices, faces)
    parts, firsts = mesh.components, np.empty_like(rows)
    # The faces of two components may be mingled. The larger holds the originals, or else the earlier.
    _, starts, sizes = np.unique(parts, return_index=True, return_counts=True)
    order = np.lexsort([starts[parts], -sizes[parts]])
    firsts[order] = order[originals_by_place(vertices, faces[order])]
    sources = parts[firsts[starts]]
    is_copied = np.bincount(parts, (firsts == rows) | (parts[firsts] != sources[parts])) == 0
    is_reversed = np.bincount(parts, (mesh.normals * mesh.normals[firsts]).sum(axis=1)) < 0
    is_closed = np.bincount(parts, (mesh.uses != 2).reshape(-1, 3).any(axis=1)) == 0
    probes = Probes(vertices, faces, parts, is_copied & is_reversed & is_closed)
    is_filling = probes.all_of(probes.inside(np.bincount(firsts)[firsts] == 1, or_on=False))
    dropped: Mask = (is_copied & ~is_filling)[parts]
    return dropped
