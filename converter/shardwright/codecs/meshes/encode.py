"""Meshes and clouds as files that any viewer opens."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError

_ROWS_AT_ONCE = 65_536
_PLY_TYPES = dict(
    zip(
        ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"],
        ["char", "uchar", "short", "ushort", "int", "uint", "float", "double"],
        strict=True,
    )
)
_PLY_NAMES = {
    ("colors", 3): ["red", "green", "blue"],
    ("colors", 4): ["red", "green", "blue", "alpha"],
    ("colors_alpha", 1): ["alpha"],
    ("normals", 3): ["nx", "ny", "nz"],
}
_INDEX_LIST = "vertex_indices"

_Attributes = Mapping[str, NDArray[Any]]
_Columns = list[tuple[str, NDArray[Any]]]


def encode_mesh(
    vertices: NDArray[Any],
    faces: NDArray[Any] | None,
    extension: str,
    attributes: _Attributes | None = None,
    face_attributes: _Attributes | None = None,
) -> bytes:
    """An OBJ or binary PLY file that holds float32 and float64 values exactly. No faces gives a cloud.

    PLY also takes attributes with a row for each vertex or face. Raises `ValueError` if it cannot hold one.
    """
    if faces is None or not faces.size:
        faces = np.empty((0, 3), np.int32)
    for name, array in (("vertices", vertices), ("faces", faces)):
        if array.ndim != 2 or array.shape[1] != 3:
            raise UsageError(f"The {name} have the shape {array.shape}, but a mesh file needs (N, 3).")
    single = np.can_cast(vertices.dtype, np.float32)
    match extension.lower().removeprefix("."):
        case "obj":
            return _obj(vertices, faces, single)
        case "ply":
            return _ply(vertices, faces, single, attributes or {}, face_attributes or {})
    raise UsageError(f"A mesh cannot be written as {extension!r}. Choose obj or ply.")


def _obj(vertices: NDArray[Any], faces: NDArray[Any], single: bool) -> bytes:
    vertex = b"v %.9g %.9g %.9g\n" if single else b"v %r %r %r\n"
    return b"".join([*_lines(vertex, vertices), *_lines(b"f %d %d %d\n", faces.astype(np.int64) + 1)])


def _lines(template: bytes, rows: NDArray[Any]) -> Iterator[bytes]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE]
        yield template * len(block) % tuple(block.ravel().tolist())


def _ply(
    vertices: NDArray[Any], faces: NDArray[Any], single: bool, by_vertex: _Attributes, by_face: _Attributes
) -> bytes:
    columns = [*zip("xyz", vertices.astype("f4" if single else "f8").T, strict=True)]
    columns += _properties(by_vertex, "vertex_", "x", "y", "z")
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += _declared(columns)
    body = [_rows(columns)]
    if len(faces):
        columns = _properties(by_face, "face_", _INDEX_LIST, "vertex_index")
        header += [f"element face {len(faces)}", f"property list uchar int {_INDEX_LIST}"]
        header += _declared(columns)
        indices: _Columns = [
            ("", np.full(len(faces), 3, np.uint8)),
            (_INDEX_LIST, faces.astype(np.int32, copy=False)),
        ]
        body.append(_rows(indices + columns))
    return b"".join(["\n".join([*header, "end_header", ""]).encode(), *body])


def _declared(columns: _Columns) -> list[str]:
    return [f"property {_PLY_TYPES[column.dtype.str[1:]]} {name}" for name, column in columns]


def _rows(columns: _Columns) -> bytes:
    layout = [("", column.dtype.newbyteorder("<"), column.shape[1:]) for _, column in columns]
    return np.rec.fromarrays([column for _, column in columns], np.dtype(layout)).tobytes()


def _properties(attributes: _Attributes, prefix: str, *taken: str) -> _Columns:
    """A reader adds the prefix to a property's name, so it is taken off wherever the rest is free."""
    columns: _Columns = []
    for name, array in attributes.items():
        bare = name.removeprefix(prefix)
        columns += _columns(name if not bare or bare in attributes or bare in taken else bare, array)
    if len({*taken, *dict(columns)}) < len(taken) + len(columns):
        raise ValueError("two attributes would have one name in the file")
    return columns


def _columns(name: str, array: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """An attribute's properties, under the names that viewers know."""
    table = _in_a_ply_type(name, array).reshape(len(array), math.prod(array.shape[1:]))
    name = re.sub(r"[^A-Za-z0-9_]", "_", name)
    numbered = [name] if table.shape[1] == 1 else [f"{name}_{n}" for n in range(table.shape[1])]
    names = _PLY_NAMES.get((name, table.shape[1]), numbered)
    return zip(names, table.T, strict=True)


def _in_a_ply_type(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.str[1:] in _PLY_TYPES:
        return array
    for dtype in {"b": ["u1"], "f": ["f4"], "i": ["i4", "f8"], "u": ["u4", "f8"]}.get(array.dtype.kind, ()):
        with np.errstate(invalid="ignore", over="ignore"):
            if np.array_equal(array.astype(dtype).astype(array.dtype), array, equal_nan=True):
                return array.astype(dtype)
    raise ValueError(f"PLY has no type for the {array.dtype} values of {name}")
