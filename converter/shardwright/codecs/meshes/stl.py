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
_TEXT_START = re.compile(rb"\s*solid", re.IGNORECASE)


def read(data: bytes, options: ReadOptions) -> Mesh:
    count = int.from_bytes(data[80:_HEADER_SIZE], "little")
    needed = _HEADER_SIZE + count * _TRIANGLE.itemsize
    # The size decides, since binary headers often start with "solid" too. A little padding is common.
    if 0 <= len(data) - needed < _TRIANGLE.itemsize:
        corners = np.frombuffer(data, _TRIANGLE, count, _HEADER_SIZE)["corners"].reshape(-1, 3)
    elif _TEXT_START.match(text := without_mark(data)) and b"\0" not in text[:_HEADER_SIZE]:
        corners = _text_corners(Lines(plain_text(text)))
    elif len(data) < _HEADER_SIZE:
        raise DAMAGED_MESH.error("the file is too short to be an STL file")
    else:
        raise DAMAGED_MESH.error(
            f"the header states {count:,} triangles, or {needed:,} bytes, but the file has {len(data):,}"
        )
    return welded_mesh(corners, np.arange(len(corners), dtype=np.int32).reshape(-1, 3), options)


def _text_corners(lines: Lines) -> NDArray[Any]:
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
