"""The colours of PLY faces, and textures as MeshLab and photogrammetry programs name them in comments."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import Arrays
from shardwright.codecs.meshes.lines import as_declared
from shardwright.codecs.meshes.mesh import Mesh, ReadOptions, runs
from shardwright.codecs.meshes.ply_body import Column
from shardwright.codecs.meshes.ply_header import parse_header
from shardwright.codecs.meshes.polygon_colors import (
    V_UPWARDS,
    StatedMaterial,
    color_bytes,
    painted,
    with_unread_colors,
)
from shardwright.codecs.meshes.side_files import open_side_file, path_text
from shardwright.codecs.meshes.textures import Textures
from shardwright.geometry.paint import Texture

_CHANNELS = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
_FACE_ELEMENTS = ("face", "triangle", "polygon")
_VERTEX_UVS = (("texture_u", "texture_v"), ("s", "t"), ("u", "v"), ("texture_s", "texture_t"))
_TEXTURE_FILE = re.compile(rb"[\r\n][ \t]*+comment[ \t]++texturefile[ \t]++([^\r\n]+)", re.IGNORECASE)

FACE_PROPERTIES = frozenset({"texcoord", "texnumber", *(name for triple in _CHANNELS for name in triple)})


def with_face_colors(
    mesh: Mesh,
    header: bytes,
    vertices: Arrays,
    faces: Mapping[str, Column],
    polygons: tuple[NDArray[Any], NDArray[np.int64]],
    options: ReadOptions,
) -> Mesh:
    scalars = {name: column.values for name, column in faces.items() if column.sizes is None}
    files = [path_text(name.strip()) for name in _TEXTURE_FILE.findall(header)]
    if not files and not any(set(triple) <= set(scalars) for triple in _CHANNELS):
        return mesh
    if not options.wants("colors"):
        return with_unread_colors(mesh)
    corners, sizes = polygons
    numbers = scalars.get("texnumber", np.zeros(len(sizes)))
    chosen = np.where((numbers >= 0) & (numbers < len(files)), numbers, len(files)).astype(np.int32)
    textures, materials = Textures(), [StatedMaterial()] * (len(files) + 1)
    for number in np.unique(chosen[chosen < len(files)]).tolist():
        pixels = textures.image(
            f"the texture {files[number]!r}", partial(open_side_file, files[number], options)
        )
        materials[number] = StatedMaterial(None, None if pixels is None else Texture(pixels, V_UPWARDS))
    colors = _first_of(_CHANNELS, _typed(scalars, header))
    return painted(
        mesh,
        corners,
        sizes,
        colors=None if colors is None else color_bytes(colors),
        materials=materials,
        chosen=chosen,
        uvs=_uvs(vertices, faces, corners, sizes) if files else None,
    ).noting(*textures.findings)


def _typed(scalars: Arrays, header: bytes) -> Arrays:
    """Text is read as floats, among which a dark `1 1 0` would pass for yellow."""
    parsed = parse_header(header)
    if parsed.byte_order:
        return scalars
    elements = (one for one in parsed.elements if one.name.startswith(_FACE_ELEMENTS) and one.rows)
    types = {name: type_ for element in elements for name, type_, _ in element.properties}
    return {name: as_declared(values, types.get(name, values.dtype)) for name, values in scalars.items()}


def _uvs(
    vertices: Arrays, faces: Mapping[str, Column], corners: NDArray[Any], sizes: NDArray[np.int64]
) -> NDArray[Any] | None:
    """A row for each corner."""
    if "texcoord" in faces and (counts := faces["texcoord"].sizes) is not None:
        uvs, whole = np.full((len(corners), 2), np.nan), counts == 2 * sizes
        listed = faces["texcoord"].values[runs((np.cumsum(counts) - counts)[whole], counts[whole])]
        uvs[np.repeat(whole, sizes)] = listed.reshape(-1, 2)
        return uvs
    by_vertex = _first_of(_VERTEX_UVS, vertices)
    return None if by_vertex is None else by_vertex[corners.astype(np.intp)]


def _first_of(spellings: tuple[tuple[str, ...], ...], columns: Arrays) -> NDArray[Any] | None:
    names = next((names for names in spellings if all(name in columns for name in names)), None)
    return None if names is None else np.stack([columns[name] for name in names], axis=1)
