"""STL, binary and text. It stores each triangle's own corners, so equal positions are welded."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import Lines, keyword, plain_text
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, Mesh, ReadOptions, welded_mesh
from shardwright.codecs.text import without_mark

_HEADER_SIZE = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_FACET = ("facet", "outer", "vertex", "vertex", "vertex", "endloop", "endfacet")
_LEAST_BLOCK, _MOST_BLOCKS = 1 << 18, 12
# Some writers put the space of a keyword in another place: `end solid`, `end facet`, `outerloop`.
_SPLIT_END = re.compile(rb"\bend[ \t]++(?=solid|facet|loop)", re.IGNORECASE)
_JOINED_LOOP = re.compile(rb"\bouter(?=loop)", re.IGNORECASE)
_TEXT_START = re.compile(rb"\s*solid", re.IGNORECASE)


def read(data: bytes, options: ReadOptions) -> Mesh:
    count = int.from_bytes(data[80:_HEADER_SIZE], "little")
    needed = _HEADER_SIZE + count * _TRIANGLE.itemsize
    # The size decides, since binary headers often start with "solid" too. A little padding is common.
    if 0 <= len(data) - needed < _TRIANGLE.itemsize:
        return _welded_in_blocks(np.frombuffer(data, _TRIANGLE, count, _HEADER_SIZE)["corners"], options)
    if _TEXT_START.match(text := without_mark(data)) and b"\0" not in text[:_HEADER_SIZE]:
        corners = _text_corners(plain_text(text))
        return welded_mesh(corners, np.arange(len(corners), dtype=np.int32).reshape(-1, 3), options)
    if len(data) < _HEADER_SIZE:
        raise DAMAGED_MESH.error("the file is too short to be an STL file")
    raise DAMAGED_MESH.error(
        f"the header states {count:,} triangles, or {needed:,} bytes, but the file has {len(data):,}"
    )


def _welded_in_blocks(triangles: NDArray[Any], options: ReadOptions) -> Mesh:
    """The same as welding all at once, without room for three vertices a triangle."""
    vertices, faces = np.empty((0, 3), np.float32), np.empty((len(triangles), 3), np.int32)
    step = max(_LEAST_BLOCK, len(triangles) // _MOST_BLOCKS + 1)
    for start in range(0, len(triangles) or 1, step):
        # Vertices that were kept come first, so they keep their numbers.
        positions = np.concatenate([vertices, triangles[start : start + step].reshape(-1, 3)])
        corners = np.arange(len(vertices), len(positions), dtype=np.int32).reshape(-1, 3)
        vertices, faces[start : start + step], *_ = welded_mesh(positions, corners, options)
    return Mesh(vertices, faces)


def _text_corners(text: bytes) -> NDArray[Any]:
    lines = Lines(text)
    if np.isin(lines.keywords, list(map(keyword, ["end", "outerloop"]))).any():
        lines = Lines(_SPLIT_END.sub(rb"end", _JOINED_LOOP.sub(rb"outer ", text)), original=text)
    if not len(lines) or lines.keywords[-1] != keyword("endsolid"):
        raise DAMAGED_MESH.error("the file does not end with `endsolid`")
    # Some CAD programs add a `color` line to each solid.
    in_facets = np.flatnonzero(~np.isin(lines.keywords, list(map(keyword, ["solid", "endsolid", "color"]))))
    # The last line joins in, to be found out of place where the last facet is not whole.
    checked = np.append(in_facets, len(lines) - 1) if len(in_facets) % len(_FACET) else in_facets
    expected = np.resize(list(map(keyword, _FACET)), len(checked))
    lines.require(
        lines.keywords[checked] == expected, checked, "is out of place in a facet of three vertices"
    )
    return lines.positions(np.flatnonzero(lines.keywords == keyword("vertex")), (1, 2, 3))
