"""STL, binary and text. It stores each triangle's own corners, so equal positions are welded."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import Lines, keyword, plain_text
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, Mesh, ReadOptions, checked_vertices, welded_mesh
from shardwright.codecs.text import without_mark
from shardwright.geometry import native

_HEADER_SIZE = 84
_TRIANGLE_SIZE = 50
_FACET = ("facet", "outer", "vertex", "vertex", "vertex", "endloop", "endfacet")
# Some writers put the space of a keyword in another place: `end solid`, `end facet`, `outerloop`.
_SPLIT_END = re.compile(rb"\bend[ \t]++(?=solid|facet|loop)", re.IGNORECASE)
_JOINED_LOOP = re.compile(rb"\bouter(?=loop)", re.IGNORECASE)
_TEXT_START = re.compile(rb"\s*solid", re.IGNORECASE)


def read(data: bytes, options: ReadOptions) -> Mesh:
    count = int.from_bytes(data[80:_HEADER_SIZE], "little")
    needed = _HEADER_SIZE + count * _TRIANGLE_SIZE
    # The size decides, since binary headers often start with "solid" too. A little padding is common.
    if 0 <= len(data) - needed < _TRIANGLE_SIZE:
        return _binary_mesh(np.frombuffer(data, np.uint8)[_HEADER_SIZE:], count, options)
    if _TEXT_START.match(text := without_mark(data)) and b"\0" not in text[:_HEADER_SIZE]:
        corners = _text_corners(plain_text(text))
        return welded_mesh(corners, np.arange(len(corners), dtype=np.int32).reshape(-1, 3), options)
    if len(data) < _HEADER_SIZE:
        raise DAMAGED_MESH.error("the file is too short to be an STL file")
    raise DAMAGED_MESH.error(
        f"the header states {count:,} triangles, or {needed:,} bytes, but the file has {len(data):,}"
    )


def _binary_mesh(records: NDArray[np.uint8], count: int, options: ReadOptions) -> Mesh:
    # There is room for three vertices a triangle, but pages that stay unused cost no memory.
    vertices, faces = np.empty((3 * count, 3), np.uint32), np.empty((count, 3), np.uint32)
    buckets, chain = np.zeros(1 << count.bit_length(), np.uint32), np.empty(3 * count, np.uint32)
    found = native.run("stl", records, buckets, chain, vertices, faces)
    return Mesh(checked_vertices(vertices[:found].view(np.float32).copy(), options)[0], faces.view(np.int32))


def _text_corners(text: bytes) -> NDArray[Any]:
    lines = Lines(text)
    if np.isin(lines.keywords, list(map(keyword, ["end", "outerloop"]))).any():
        lines = Lines(_SPLIT_END.sub(rb"end", _JOINED_LOOP.sub(rb"outer ", text)), original=text)
    if not len(lines) or lines.keywords[-1] != keyword("endsolid"):
        raise DAMAGED_MESH.error("the file does not end with `endsolid`")
    # Some CAD programs add a `color` line to each solid.
    in_facets = np.flatnonzero(~np.isin(lines.keywords, list(map(keyword, ["solid", "endsolid", "color"]))))
    # If the last facet is incomplete, `endsolid` is checked too, so that the error names a line.
    checked = np.append(in_facets, len(lines) - 1) if len(in_facets) % len(_FACET) else in_facets
    expected = np.resize(list(map(keyword, _FACET)), len(checked))
    lines.require(
        lines.keywords[checked] == expected, checked, "is out of place in a facet of three vertices"
    )
    return lines.positions(np.flatnonzero(lines.keywords == keyword("vertex")), (1, 2, 3))
