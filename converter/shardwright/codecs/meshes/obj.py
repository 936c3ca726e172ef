"""Wavefront OBJ: the `v` and `f` statements of all objects and groups."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import (
    JOINED_LINE,
    Lines,
    Rows,
    as_declared,
    blocks,
    keyword,
    plain_text,
)
from shardwright.codecs.meshes.mesh import UNSUPPORTED_MESH, Mesh, ReadOptions, cloud, narrowed, polygon_mesh
from shardwright.codecs.meshes.obj_colors import ObjColors, has_colors
from shardwright.codecs.meshes.polygon_colors import with_unread_colors

_CONTINUATION = re.compile(rb"\\[ \t]*(?:\r\n?|\n|\Z)")
# Paths and names may end in a backslash, and must not swallow the next line.
_FREE_TEXT = re.compile(rb"#|^\s*(?:mtllib|usemtl|o|g)\s")
_STATEMENT = re.compile(rb"(?:[A-Za-z_]+|curv2)(?:\s|$)")


def read(data: bytes, options: ReadOptions) -> Mesh:
    text = _join_continued(plain_text(data))
    colors = ObjColors(text) if options.wants("colors") else None
    positions, all_corners, all_sizes, normals = Rows(), Rows(), Rows(), []
    vertex_count = face_count = 0
    is_colored = False
    for lines in blocks(text):
        vertex_lines, face_lines = _vertices_and_faces(lines)
        positions.add(narrowed(lines.positions(vertex_lines, (1, 2, 3)), options))
        all_corners.add(as_declared(_corners(lines, vertex_lines, face_lines, vertex_count), np.int32))
        all_sizes.add((lines.widths[face_lines] - 1).astype(np.int32))
        vertex_count, face_count = vertex_count + len(vertex_lines), face_count + len(face_lines)
        is_colored = is_colored or has_colors(lines, vertex_lines)
        if colors:
            colors.add(lines, vertex_lines, face_lines)
        if not face_count:
            normals.append(_normals(lines))
    # A short face is a loose edge, unless the file breaks off in the middle of it.
    ends_in_face = len(face_lines) and face_lines[-1] == len(lines) - 1
    if ends_in_face and lines.widths[-1] < 4 and not text.endswith((b"\r", b"\n")):
        raise lines.error(len(lines) - 1, "is cut short, or has a face of fewer than three corners")

    columns = colors.vertex_colors() if colors else None
    if not face_count:
        whole = [block for block in normals if block is not None]
        paired = len(whole) == len(normals) and sum(map(len, whole)) == vertex_count
        mesh = cloud(positions.array(), options, np.concatenate(whole) if paired else None, columns)
    else:
        corners, sizes = all_corners.array(), all_sizes.array()
        if len(corners) and not (corners.min() >= 0 and corners.max() < vertex_count):
            _refuse_missing_vertex(text, vertex_count)
        mesh = polygon_mesh(positions.array(), corners, sizes, options, columns)
        mesh = colors.paint(mesh, corners, sizes, options) if colors else mesh
    return with_unread_colors(mesh) if is_colored and not colors else mesh


def _vertices_and_faces(lines: Lines) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    is_vertex = lines.keywords == keyword("v")
    is_face = (lines.keywords == keyword("f")) | (lines.keywords == keyword("fo"))  # Its old spelling.
    is_attribute = (lines.keywords == keyword("vt")) | (lines.keywords == keyword("vn"))
    _check_others(lines, ~(is_vertex | is_face | is_attribute))
    return np.flatnonzero(is_vertex), np.flatnonzero(is_face)


def _corners(
    lines: Lines, vertex_lines: NDArray[np.int64], face_lines: NDArray[np.int64], earlier: int
) -> NDArray[np.float64]:
    """Counted from 0. `earlier` is the number of vertices before this block."""
    sizes = lines.widths[face_lines] - 1
    corners = lines.corners(face_lines, sizes) - 1
    if len(corners) and corners.min() < -1:
        # A negative index counts back from the last vertex above the face.
        above = np.repeat(earlier + np.searchsorted(vertex_lines, face_lines), sizes)
        corners = np.where(corners < -1, corners + 1 + above, corners)
    return corners


def _normals(lines: Lines) -> NDArray[np.float64] | None:
    rows = np.flatnonzero(lines.keywords == keyword("vn"))
    return lines.triples(rows, 1) if (lines.widths[rows] > 3).all() else None


def _refuse_missing_vertex(text: bytes, total: int) -> None:
    """Read the file again to name the line, now that the number of vertices is known."""
    earlier = 0
    for lines in blocks(text):
        vertex_lines, face_lines = _vertices_and_faces(lines)
        corners = _corners(lines, vertex_lines, face_lines, earlier)
        lines.require(
            (corners >= 0) & (corners < total),
            np.repeat(face_lines, lines.widths[face_lines] - 1),
            f"names a vertex that is not among the file's {total:,}, which count from 1",
        )
        earlier += len(vertex_lines)


def _check_others(lines: Lines, is_other: NDArray[np.bool_]) -> None:
    """Skip statements that add no surface. Refuse a line that is no statement: it may be a damaged vertex."""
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
