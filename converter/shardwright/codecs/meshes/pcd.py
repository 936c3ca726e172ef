"""The Point Cloud Library's PCD: text, binary and compressed."""

from __future__ import annotations

import math
import re
import struct
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import distinct_names, sources_of
from shardwright.codecs.meshes.lines import Lines, as_declared, number_table, plain_text
from shardwright.codecs.meshes.long_integers import exact_integers, has_long_integers, rounding_warnings
from shardwright.codecs.meshes.mesh import (
    DAMAGED_MESH,
    NO_GEOMETRY,
    UNSUPPORTED_MESH,
    Mesh,
    ReadOptions,
    cloud,
    quoted,
)
from shardwright.codecs.text import without_mark
from shardwright.geometry import native

MAX_HEADER_BYTES = 1 << 20

_DATA = re.compile(rb"^[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\r?\n|\Z)", re.MULTILINE | re.IGNORECASE)
_TYPES = {f"{kind}{size}" for kind in "IU" for size in "1248"} | {"F4", "F8"}
_PADDING = "_"
_SIZES = struct.Struct("<II")
_BEST_LZF_RATIO = 88

Columns = list[NDArray[Any]]
"""An array of the shape (points, count) for each field."""


class _Field(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    width: int

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.width


class _Header(NamedTuple):
    fields: list[_Field]
    points: int
    encoding: str
    size: int


def read(data: bytes, options: ReadOptions) -> Mesh:
    data = without_mark(data)
    header = _parse_header(data)
    decoders = {"ascii": _from_text, "binary": _from_rows, "binary_compressed": _from_compressed}
    if header.encoding not in decoders:
        raise UNSUPPORTED_MESH.error(f"the data is encoded as {header.encoding!r}")
    arrays = zip(header.fields, decoders[header.encoding](data, header), strict=True)
    kept = [
        (name, array[:, 0] if width == 1 else array) for (name, _, width), array in arrays if name != _PADDING
    ]
    names = distinct_names(name for name, _ in kept)
    columns = {name: array for name, (_, array) in zip(names, kept, strict=True)}
    if not all(axis in columns and columns[axis].ndim == 1 for axis in "xyz"):
        raise UNSUPPORTED_MESH.error("the points do not have the fields x, y and z")
    positions = np.stack([columns.pop(axis) for axis in "xyz"], axis=1)
    _unpack_colors(columns)
    normals = [columns.get(f"normal_{axis}", positions) for axis in "xyz"]
    has_normals = all(column.ndim == 1 for column in normals)
    mesh = cloud(positions, options, np.stack(normals, axis=1) if has_normals else None, columns)
    integers = {field.name for field in header.fields if field.dtype.kind != "f"}
    stored = integers.intersection(sources_of(columns, options.attributes))
    return mesh.noting(
        *rounding_warnings({n: columns[n] for n in sorted(stored) if columns[n].dtype.kind == "f"})
    )


def _parse_header(data: bytes) -> _Header:
    if not (end := _DATA.search(data, 0, MAX_HEADER_BYTES)):
        raise DAMAGED_MESH.error(f"there is no `DATA` line in the first {MAX_HEADER_BYTES:,} bytes")
    lines = (line.split() for line in data[: end.start()].decode(errors="replace").splitlines())
    stated = {line[0].upper(): line[1:] for line in lines if line}

    def numbers(key: str, default: list[int]) -> list[int]:
        words = stated.get(key, list(map(str, default)))
        if len(words) != len(default) or not all(word.isdecimal() and len(word) < 13 for word in words):
            raise DAMAGED_MESH.error(
                f"the header line {quoted(' '.join([key, *words]).encode())} cannot be read"
            )
        return list(map(int, words))

    # The first versions have `COLUMNS`, and only floats.
    names = stated.get("FIELDS") or stated.get("COLUMNS") or []
    sizes, widths = numbers("SIZE", [4] * len(names)), numbers("COUNT", [1] * len(names))
    kinds = stated.get("TYPE", ["F"] * len(names))
    types = [f"{kind.upper()}{size}" for kind, size in zip(kinds, sizes, strict=False)]
    if not names or len(kinds) != len(names) or not set(types) <= _TYPES or not all(widths):
        raise DAMAGED_MESH.error("the header does not give each field a name, a known type and a count")
    grid = math.prod(numbers("WIDTH", [0]) + numbers("HEIGHT", [1]))
    (points,) = numbers("POINTS", [grid])
    if grid and grid != points:
        raise DAMAGED_MESH.error(f"the header states {points:,} points, but a grid of {grid:,}")
    if not points:
        raise NO_GEOMETRY.error("the file holds no vertex")
    dtypes = [np.dtype(f"<{code.lower()}") for code in types]
    fields = list(map(_Field, map(str.lower, names), dtypes, widths))
    if sum(widths) > len(data) * _BEST_LZF_RATIO:
        raise DAMAGED_MESH.error("the header states more values for one point than the file can hold")
    return _Header(fields, points, end[1].decode().lower(), end.end())


def _from_text(data: bytes, header: _Header) -> Columns:
    widths = [field.width for field in header.fields]
    text = plain_text(data)
    table = number_table(text, header.size, sum(widths))
    if len(table) != header.points:
        raise DAMAGED_MESH.error(f"the header states {header.points:,} points, but {len(table):,} follow")
    lines, columns, end = cache(partial(Lines, text, header.size)), [], 0
    for name, dtype, width in header.fields:
        values = table[:, end : (end := end + width)]
        if name in ("x", "y", "z"):  # They keep all their digits until an origin has been subtracted.
            columns.append(values)
        elif dtype.kind != "f" and dtype.itemsize == 8 and has_long_integers(values):
            columns.append(
                exact_integers(lines(), lines().starts[:, None] + np.arange(end - width, end), dtype)
            )
        else:
            columns.append(as_declared(values, dtype))
    return columns


def _from_rows(data: bytes, header: _Header) -> Columns:
    stride = sum(field.size for field in header.fields)
    needed, held = stride * header.points, len(data) - header.size
    # PCL pads a file with zeros to a whole page.
    if needed > held or data[header.size + needed :].strip(b"\0\r\n"):
        raise DAMAGED_MESH.error(f"{header.points:,} points need {needed:,} bytes, but {held:,} follow")
    columns, at = [], header.size
    for field in header.fields:
        shape, strides = (header.points, field.width), (stride, field.dtype.itemsize)
        columns.append(np.ndarray(shape, field.dtype, data, at, strides))
        at += field.size
    return list(columns)


def _from_compressed(data: bytes, header: _Header) -> Columns:
    """After two sizes comes LZF, which holds all values of one field before those of the next."""
    body = memoryview(data)[header.size :]
    packed_size, size = _SIZES.unpack(bytes(body[: _SIZES.size]).ljust(_SIZES.size, b"\xff"))
    if _SIZES.size + packed_size > len(body):
        raise DAMAGED_MESH.error("the file ends inside its compressed data")
    needed = header.points * sum(field.size for field in header.fields)
    if size != needed or size > packed_size * _BEST_LZF_RATIO:
        raise DAMAGED_MESH.error(
            f"{header.points:,} points need {needed:,} bytes, which the data does not hold"
        )
    unpacked = np.empty(size, np.uint8)
    if native.run("lzf", np.frombuffer(body, np.uint8, packed_size, _SIZES.size), unpacked):
        raise DAMAGED_MESH.error("the compressed data is damaged")
    parts = np.split(unpacked, np.cumsum([field.size * header.points for field in header.fields])[:-1])
    return [
        part.view(field.dtype).reshape(header.points, -1)
        for field, part in zip(header.fields, parts, strict=True)
    ]


def _unpack_colors(columns: dict[str, NDArray[Any]]) -> None:
    """`rgb` and `rgba` are the bytes blue, green, red and alpha, also where their type says float."""
    for name in ("rgb", "rgba"):
        packed = columns.get(name)
        if packed is not None and packed.ndim == 1 and packed.itemsize == 4 and "colors" not in columns:
            channels = np.ascontiguousarray(columns.pop(name)).view(np.uint8).reshape(-1, 4)
            columns["colors"] = channels[:, 2::-1]
            if name == "rgba":
                columns.setdefault("alpha", channels[:, 3])
