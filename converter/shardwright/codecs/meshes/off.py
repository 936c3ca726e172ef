"""Geomview's Object File Format, with or without normals, colours and texture points."""

from __future__ import annotations

import re

import numpy as np

from shardwright.codecs.meshes.lines import Lines, plain_text
from shardwright.codecs.meshes.mesh import (
    DAMAGED_MESH,
    UNSUPPORTED_MESH,
    Mesh,
    ReadOptions,
    cloud,
    polygon_mesh,
)

# The keyword is optional, and ModelNet writes the counts directly after it: `OFF490 518 0`.
_KEYWORD = re.compile(
    rb"(?:\s|#[^\r\n]*+)*+(?:ST)?C?(?P<normals>N)?C?(?P<dimensions>4)?OFF(?P<binary>[ \t]+BINARY)?", re.I
)


def read(data: bytes, options: ReadOptions) -> Mesh:
    header = _KEYWORD.match(data)
    if header and header["binary"]:
        raise UNSUPPORTED_MESH.error("this is a binary OFF file")
    text = plain_text(data)
    header = _KEYWORD.match(text)
    if header and header["dimensions"]:
        raise UNSUPPORTED_MESH.error("the vertices have four dimensions")
    lines = Lines(text, header.end() if header else 0)
    vertex_count, face_count = _counts(lines)

    vertex_lines = np.arange(1, 1 + vertex_count)
    face_lines = np.arange(1 + vertex_count, len(lines))
    positions = lines.positions(vertex_lines)
    widths = lines.widths[vertex_lines]
    # Wrong counts with the right sum would otherwise turn a face into a vertex.
    lines.require(widths == widths[:1], vertex_lines, "has another count of values than the first vertex")
    if not face_count:
        has_normals = header and header["normals"] and (widths >= 6).all()
        normals = lines.triples(vertex_lines, 3) if has_normals else None
        return cloud(positions, options, normals)

    stated = lines.values[lines.starts[face_lines]]
    complete = (stated == np.floor(stated)) & (stated >= 0) & (stated < lines.widths[face_lines])
    lines.require(complete, face_lines, "does not list as many corners as it states")
    sizes = stated.astype(np.int64)
    return polygon_mesh(positions, lines.corners(face_lines, sizes), sizes, options)


def _counts(lines: Lines) -> tuple[int, int]:
    if not len(lines):
        raise DAMAGED_MESH.error("the file ends before the counts of vertices and faces")
    counts = lines.values[: lines.widths[0]]
    if not 2 <= len(counts) <= 3 or not all(count >= 0 and count.is_integer() for count in counts):
        raise lines.error(0, "should hold the counts of vertices, faces and edges")
    vertices, faces = int(counts[0]), int(counts[1])
    if vertices + faces != len(lines) - 1:
        raise DAMAGED_MESH.error(
            f"the header states {vertices:,} vertices and {faces:,} faces, "
            f"but {len(lines) - 1:,} lines follow"
        )
    return vertices, faces
