"""Meshes and clouds as files that any viewer opens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError

_ROWS_AT_ONCE = 65_536
_PLY_FACE = np.dtype([("size", "u1"), ("corners", "<i4", 3)])


def encode_mesh(vertices: NDArray[Any], faces: NDArray[Any] | None, extension: str) -> bytes:
    """An OBJ or binary PLY file that holds float32 and float64 values exactly. No faces gives a cloud."""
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
            return _ply(vertices, faces, single)
    raise UsageError(f"A mesh cannot be written as {extension!r}. Choose obj or ply.")


def _obj(vertices: NDArray[Any], faces: NDArray[Any], single: bool) -> bytes:
    vertex = b"v %.9g %.9g %.9g\n" if single else b"v %r %r %r\n"
    return b"".join([*_lines(vertex, vertices), *_lines(b"f %d %d %d\n", faces.astype(np.int64) + 1)])


def _lines(template: bytes, rows: NDArray[Any]) -> Iterator[bytes]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE]
        yield template * len(block) % tuple(block.ravel().tolist())


def _ply(vertices: NDArray[Any], faces: NDArray[Any], single: bool) -> bytes:
    type_name, dtype = ("float", "<f4") if single else ("double", "<f8")
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property {type_name} {axis}" for axis in "xyz"]
    if len(faces):
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    records = np.empty(len(faces), _PLY_FACE)
    records["size"], records["corners"] = 3, faces
    text = "\n".join([*header, "end_header", ""])
    return b"".join([text.encode(), vertices.astype(dtype).tobytes(), records.tobytes()])
