"""Wavefront MTL: the diffuse colour and texture of the materials that an OBJ file uses."""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from shardwright.codecs.meshes.mesh import ReadOptions
from shardwright.codecs.meshes.polygon_colors import StatedMaterial
from shardwright.codecs.meshes.side_files import open_side_file, path_text, relative_path
from shardwright.codecs.meshes.textures import Textures
from shardwright.codecs.text import without_mark
from shardwright.geometry.paint import Texture, Wrap

_NUMBER = r"[-+]?(?:\d++[.,]?+\d*+|[.,]\d++)(?:[eE][-+]?\d++)?(?!\S)"
_COLOR = re.compile(rf"({_NUMBER})(?:\s+({_NUMBER})\s+({_NUMBER}))?")
_OPTION = re.compile(
    rf"-(o|s|t|mm|bm|boost|texres)((?:\s+{_NUMBER}){{1,3}})\s+"
    r"|-(clamp|blendu|blendv|cc|imfchan|type|colorspace)\s+(\S+)\s+"
)
# Names may hold spaces, and one statement may name several files.
_BETWEEN_LIBRARIES = re.compile(r"(?<=\.mtl)\s+", re.IGNORECASE)


def read_materials(
    libraries: Iterable[str], names: Sequence[str | None], options: ReadOptions, textures: Textures
) -> list[StatedMaterial]:
    """The material of each name. `libraries` are the arguments of the `mtllib` statements."""
    defined: dict[str, tuple[str, dict[str, str]]] = {}
    is_whole = True
    files = (file.strip('"') for line in libraries for file in _BETWEEN_LIBRARIES.split(line))
    for library in dict.fromkeys(files):
        data = textures.optional("a material library", partial(open_side_file, library, options))
        is_whole &= data is not None
        for name, statements in _parse(data or b"").items():
            defined.setdefault(name, (posixpath.dirname(library.replace("\\", "/")), statements))
    materials = []
    for used in names:
        if used is not None and used not in defined and is_whole:
            textures.warn(f"no material library defines {used[:80]!r}")
        folder, statements = ("", {}) if used is None else defined.get(used, ("", {}))
        texture = (
            _texture(statements["map_kd"], folder, options, textures) if statements.get("map_kd") else None
        )
        materials.append(StatedMaterial(_color(statements.get("kd", "")), texture))
    return materials


def argument(line: bytes) -> str:
    """What follows a statement's keyword."""
    return path_text(b"".join(line.split(None, 1)[1:]).strip())


def _parse(data: bytes) -> dict[str, dict[str, str]]:
    materials: dict[str, dict[str, str]] = {}
    current: dict[str, str] = {}
    for line in without_mark(data).splitlines():
        word = b"".join(line.split(None, 1)[:1]).lower()
        if word == b"newmtl":
            current = materials[argument(line)] = {}
        elif word in (b"kd", b"map_kd"):
            current[word.decode()] = argument(line)
    return materials


def _color(text: str) -> tuple[float, ...] | None:
    """One number is a grey. Spectra and CIE values are not read."""
    found = _COLOR.match(text)
    return found and tuple(min(max(_number(part or found[1]), 0), 1) for part in found.groups())


def _number(text: str) -> float:
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else 0


def _texture(text: str, folder: str, options: ReadOptions, textures: Textures) -> Texture | None:
    settings, at = {}, 0
    while option := _OPTION.match(text, at):
        settings[option[1] or option[3]], at = (option[2] or option[4]).split(), option.end()
    file = text[at:].strip('"')
    pixels = textures.image(
        f"the texture {posixpath.join(folder, file)!r}",
        lambda: open_side_file(posixpath.join(folder, relative_path(file)), options),
    )
    if pixels is None:
        return None
    x, y, *_ = *map(_number, settings.get("o", [])), 0, 0
    wide, high, *_ = *map(_number, settings.get("s", [])), 1, 1
    wrap: Wrap = "clamp" if settings.get("clamp") == ["on"] else "repeat"
    return Texture(pixels, np.array([[wide, 0, x], [0, -high, 1 - y]], np.float64), (wrap, wrap))
