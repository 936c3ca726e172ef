"""Wavefront OBJ: the `v` and `f` statements of all objects and groups."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import JOINED_LINE, Lines, keyword, plain_text
from shardwright.codecs.meshes.mesh import UNSUPPORTED_MESH, Mesh, ReadOptions, cloud, polygon_mesh

_CONTINUATION = re.compile(rb"\\[ \t]*(?:\r\n?|\n|\Z)")
# Paths and names may end in a backslash, and must not swallow the next line.
_FREE_TEXT = re.compile(rb"#|^\s*(?:mtllib|usemtl|o|g)\s")
_STATEMENT = re.compile(rb"(?:[A-Za-z_]+|curv2)(?:\s|$)")


def read(data: bytes, options: ReadOptions) -> Mesh:
    lines = Lines(_join_continued(plain_text(data)))
    is_vertex = lines.keywords == keyword("v")
    is_face = (lines.keywords == keyword("f")) | (lines.keywords == keyword("fo"))  # Its old spelling.
    is_attribute = (lines.keywords == keyword("vt")) | (lines.keywords == keyword("vn"))
    _check_others(lines, ~(is_vertex | is_face | is_attribute))

    vertex_lines, face_lines = np.flatnonzero(is_vertex), np.flatnonzero(is_face)
    positions = lines.positions(vertex_lines, (1, 2, 3))
    if not len(face_lines):
        normal_lines = np.flatnonzero(lines.keywords == keyword("vn"))
        paired = len(normal_lines) == len(vertex_lines) and (lines.widths[normal_lines] > 3).all()
        normals = lines.triples(normal_lines, 1) if paired else None
        return cloud(positions, options, normals)

    sizes = lines.widths[face_lines] - 1
    corners = lines.corners(face_lines, sizes) - 1
    if corners.min() < 0 or corners.max() >= len(positions):
        # A negative index counts back from the last vertex above the face.
        above = np.repeat(np.searchsorted(vertex_lines, face_lines), sizes)
        corners = np.where(corners < -1, corners + 1 + above, corners)
        lines.require(
            (corners >= 0) & (corners < len(positions)),
            np.repeat(face_lines, sizes),
            f"names a vertex that is not among the file's {len(positions):,}, which count from 1",
        )
    return polygon_mesh(positions, corners, sizes, options)


def _check_others(lines: Lines, is_other: NDArray[np.bool_]) -> None:
    """Statements that add no surface are passed over, but a mangled line may have been a vertex."""
    others = np.flatnonzero(is_other)
    for line in np.sort(others[np.unique(lines.keywords[others], return_index=True)[1]]):
        if not _STATEMENT.match(lines.text(line)):
            raise lines.error(line, "is not an OBJ statement")
        if lines.keywords[line] == keyword("surf"):
            raise UNSUPPORTED_MESH.error("the file holds free-form surfaces (`surf`), not only polygons")


def _join_continued(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    parts: list[bytes] = []
    done = searched = 0
    for match in _CONTINUATION.finditer(text):
        start = max(searched, *(text.rfind(end, searched, match.start()) + 1 for end in b"\r\n"))
        if not _FREE_TEXT.search(text[start : match.start()]):
            parts += [text[done : match.start()], JOINED_LINE]
            done = match.end()
        searched = match.end()
    return b"".join([*parts, text[done:]])
