"""Geomview's Object File Format, with or without normals, colours and texture points."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import Lines, Rows, as_declared, block_end, plain_text
from shardwright.codecs.meshes.mesh import (
    DAMAGED_MESH,
    UNSUPPORTED_MESH,
    Mesh,
    ReadOptions,
    cloud,
    narrowed,
    polygon_mesh,
)
from shardwright.codecs.meshes.polygon_colors import color_bytes, largest, painted, with_unread_colors

# The keyword is optional, and ModelNet writes the counts directly after it: `OFF490 518 0`.
_KEYWORD = re.compile(
    rb"(?:\s|#[^\r\n]*+)*+(?P<letters>(?:ST)?C?N?C?)(?P<dimensions>4)?OFF(?P<binary>[ \t]+BINARY)?", re.I
)


def read(data: bytes, options: ReadOptions) -> Mesh:
    header = _KEYWORD.match(data)
    if header and header["binary"]:
        raise UNSUPPORTED_MESH.error("this is a binary OFF file")
    text = plain_text(data)
    header = _KEYWORD.match(text)
    if header and header["dimensions"]:
        raise UNSUPPORTED_MESH.error("the vertices have four dimensions")
    body = _Body(header["letters"].upper() if header else b"", options)
    start = end = header.end() if header else 0
    while end < len(text):
        end = block_end(text, end + (end - start))
        start = body.add(Lines(text, start, end), is_last=end == len(text)) or end
    return body.mesh()


class _Body:
    """The counts, the vertices and the faces, taken from one block of lines after another."""

    def __init__(self, letters: bytes, options: ReadOptions) -> None:
        self._letters, self._options, self._wants_colors = letters, options, options.wants("colors")
        self._stated: tuple[int, int] | None = None
        self._vertex_count = self._face_count = self._vertex_width = 0
        self._has_colors = False
        self._vertex_opacity = self._face_opacity = 0.0
        self._positions, self._normals, self._vertex_colors = Rows(), Rows(), Rows()
        self._corners, self._sizes, self._face_colors = Rows(), Rows(), Rows()

    def add(self, lines: Lines, *, is_last: bool) -> int | None:
        """Returns the offset of a face that goes on in the next block."""
        if not len(lines):
            return None
        first = 0
        if self._stated is None:
            self._stated, first = _counts(lines), 1
        end = min(len(lines), first + self._stated[0] - self._vertex_count)
        self._add_vertices(lines, np.arange(first, end), is_cloud=not self._stated[1])
        return self._add_faces(lines, end, is_last=is_last)

    def mesh(self) -> Mesh:
        if self._stated is None:
            raise DAMAGED_MESH.error("the file ends before the counts of vertices and faces")
        if self._stated != (self._vertex_count, self._face_count):
            raise DAMAGED_MESH.error(
                f"the header states {self._stated[0]:,} vertices and {self._stated[1]:,} faces, "
                f"but {self._vertex_count:,} and {self._face_count:,} follow"
            )
        columns = None
        if self._vertex_colors:
            columns = {"colors": color_bytes(self._vertex_colors.array(), self._vertex_opacity)}
        if not self._face_count:
            normals = self._normals.array() if self._normals else None
            mesh = cloud(self._positions.array(), self._options, normals, columns)
        else:
            corners, sizes = self._corners.array(), self._sizes.array()
            mesh = polygon_mesh(self._positions.array(), corners, sizes, self._options, columns)
            if self._has_colors and self._wants_colors:
                colors = color_bytes(self._face_colors.array(), self._face_opacity)
                mesh = painted(mesh, corners, sizes, colors=colors)
        return with_unread_colors(mesh) if self._has_colors and not self._wants_colors else mesh

    def _add_vertices(self, lines: Lines, rows: NDArray[np.int64], *, is_cloud: bool) -> None:
        self._positions.add(narrowed(lines.positions(rows), self._options))
        if not len(rows):
            return
        self._vertex_count += len(rows)
        width = self._vertex_width = self._vertex_width or lines.widths[rows[0]]
        # If the header's counts are wrong but add up, a face could be read as a vertex.
        lines.require(lines.widths[rows] == width, rows, "has another count of values than the first vertex")
        has_normals = b"N" in self._letters and width >= 6
        if has_normals and is_cloud:
            self._normals.add(lines.triples(rows, 3))
        if b"C" in self._letters and width >= 6 + 3 * has_normals:
            self._has_colors = True
            if self._wants_colors:
                self._vertex_colors.add(lines.triples(rows, 3 + 3 * has_normals))
                if width - 2 * (b"ST" in self._letters) > (alpha := 6 + 3 * has_normals):
                    alphas = lines.values[lines.starts[rows] + alpha]
                    self._vertex_opacity = max(self._vertex_opacity, largest(alphas))

    def _add_faces(self, lines: Lines, first: int, *, is_last: bool) -> int | None:
        rows, line_ends = _face_lines(lines, first)
        sizes: NDArray[Any] = lines.values[lines.starts[rows]]
        spare = line_ends - lines.starts[rows] - 1 - sizes
        unfinished = None
        if len(rows) and spare[-1] < 0 and not is_last:
            unfinished, rows, sizes, spare = int(lines.offsets[rows[-1]]), rows[:-1], sizes[:-1], spare[:-1]
        is_complete = (sizes == np.floor(sizes)) & (sizes >= 0) & (spare >= 0)
        lines.require(is_complete, rows, "does not list as many corners as it states")
        sizes = sizes.astype(np.int64)
        self._face_count += len(rows)
        self._sizes.add(sizes.astype(np.int32))
        self._corners.add(as_declared(lines.corners(rows, sizes), np.int32))
        # One number after the corners is an index into a colour map, which the file does not hold.
        colored = spare >= 3
        self._has_colors |= bool(colored.any())
        if self._wants_colors:
            colors = np.full((len(rows), 3), np.nan)
            colors[colored] = lines.values[(lines.starts[rows] + 1 + sizes)[colored, None] + np.arange(3)]
            self._face_colors.add(colors)
            alphas = lines.values[(lines.starts[rows] + 4 + sizes)[spare >= 4]]
            self._face_opacity = max(self._face_opacity, largest(alphas))
        return unfinished


def _face_lines(lines: Lines, first: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The lines on which faces start, and where the tokens of each face's last line end.

    The corners of a face may run over several lines. What follows them on the last is the face's colour.
    """
    rows = np.arange(first, len(lines))
    starts, sizes = lines.starts[first:], lines.values[lines.starts[first:]]
    if not (sizes >= lines.widths[first:]).any():
        return rows, starts + lines.widths[first:]
    last_corners = starts + np.nan_to_num(sizes).clip(0, len(lines.values)).astype(np.int64)
    following = np.searchsorted(starts, last_corners, side="right")
    chain, successors = [0], following.tolist()
    while successors[chain[-1]] < len(rows):
        chain.append(successors[chain[-1]])
    return rows[chain], np.append(starts, len(lines.values))[following[chain]]


def _counts(lines: Lines) -> tuple[int, int]:
    counts = lines.values[: lines.widths[0]]
    if not 2 <= len(counts) <= 3 or not all(count >= 0 and count.is_integer() for count in counts):
        raise lines.error(0, "should hold the counts of vertices, faces and edges")
    return int(counts[0]), int(counts[1])
