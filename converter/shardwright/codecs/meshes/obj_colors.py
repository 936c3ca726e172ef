"""What colours an OBJ file: numbers after a vertex's position, and materials with their textures."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import Lines, keyword
from shardwright.codecs.meshes.mesh import Mesh, ReadOptions
from shardwright.codecs.meshes.mtl import argument, read_materials
from shardwright.codecs.meshes.polygon_colors import color_bytes, largest, painted
from shardwright.codecs.meshes.textures import Textures
from shardwright.geometry import native

_WIDTH_WITH_COLOR = 7
_LONGEST_LINE = 4096


def has_colors(lines: Lines, vertex_lines: NDArray[np.int64]) -> bool:
    has_library = (lines.keywords == keyword("mtllib")).any()
    return bool(has_library or (lines.widths[vertex_lines] >= _WIDTH_WITH_COLOR).any())


class ObjColors:
    """Collects colours, materials and texture coordinates from each block of the file's lines in turn."""

    def __init__(self, text: bytes) -> None:
        self._text = np.frombuffer(text, np.uint8)
        self._vertex_colors: list[NDArray[np.float64]] = []
        self._uvs: list[NDArray[np.float32]] = []
        self._uv_rows: list[NDArray[np.int64]] = []
        self._chosen: list[NDArray[np.int32]] = []
        self._libraries: list[str] = []
        self._numbers: dict[str | None, int] = {None: 0}
        self._current = 0
        self._opacity = 0.0

    def add(self, lines: Lines, vertex_lines: NDArray[np.int64], face_lines: NDArray[np.int64]) -> None:
        colors = np.full((len(vertex_lines), 3), np.nan)
        colored = lines.widths[vertex_lines] >= _WIDTH_WITH_COLOR
        colors[colored] = lines.triples(vertex_lines[colored], 4)
        self._vertex_colors.append(colors)
        with_alpha = vertex_lines[lines.widths[vertex_lines] == _WIDTH_WITH_COLOR + 1]
        self._opacity = max(
            self._opacity, largest(lines.values[lines.starts[with_alpha] + _WIDTH_WITH_COLOR])
        )

        self._libraries += _statements(lines, "mtllib")[1]
        switches, names = _statements(lines, "usemtl")
        numbers = [self._current, *(self._numbers.setdefault(name, len(self._numbers)) for name in names)]
        self._chosen.append(np.array(numbers, np.int32)[np.searchsorted(switches, face_lines)])
        self._current = numbers[-1]
        self._add_uvs(lines, face_lines)

    def vertex_colors(self) -> dict[str, NDArray[Any]]:
        colors = np.concatenate(self._vertex_colors)
        return {} if np.isnan(colors).all() else {"colors": color_bytes(colors, self._opacity)}

    def paint(
        self, mesh: Mesh, corners: NDArray[Any], sizes: NDArray[np.int64], options: ReadOptions
    ) -> Mesh:
        if not self._libraries:
            return mesh
        chosen, names, textures = np.concatenate(self._chosen), list(self._numbers), Textures()
        is_used = np.bincount(chosen, minlength=len(names)) > 0
        used = [name if is_used[number] else None for number, name in enumerate(names)]
        materials = read_materials(self._libraries, used, options, textures)
        uvs = None
        if any(material.texture for material in materials):
            table = np.concatenate([*self._uvs, np.full((1, 2), np.nan, np.float32)])
            uvs = table.take(np.concatenate(self._uv_rows).clip(-1, len(table) - 1), axis=0)
        uncolored = np.concatenate([np.isnan(colors).any(axis=1) for colors in self._vertex_colors])
        mesh = painted(mesh, corners, sizes, materials=materials, chosen=chosen, uvs=uvs, uncolored=uncolored)
        return mesh.noting(*textures.findings)

    def _add_uvs(self, lines: Lines, face_lines: NDArray[np.int64]) -> None:
        sizes, uv_lines = lines.widths[face_lines] - 1, np.flatnonzero(lines.keywords == keyword("vt"))
        indices = np.empty(sizes.sum(), np.int64)
        native.run("uv_indices", self._text, lines.offsets[face_lines], sizes, indices)
        if (indices < 0).any():
            above = sum(map(len, self._uvs)) + np.repeat(np.searchsorted(uv_lines, face_lines), sizes)
            indices = np.where(indices < 0, indices + 1 + above, indices)
        self._uv_rows.append(indices - 1)
        starts, widths = lines.starts[uv_lines], lines.widths[uv_lines]
        u, v = (lines.values.take(starts + column, mode="clip") for column in (1, 2))
        uvs = np.stack([np.where(widths > 1, u, np.nan), np.where(widths > 2, v, 0)], axis=1)
        self._uvs.append(uvs.astype(np.float32))


def _statements(lines: Lines, word: str) -> tuple[NDArray[np.int64], list[str]]:
    """The lines with this keyword, and their arguments."""
    found = np.flatnonzero(lines.keywords == keyword(word))
    return found, [argument(lines.text(line, _LONGEST_LINE)) for line in found.tolist()]
