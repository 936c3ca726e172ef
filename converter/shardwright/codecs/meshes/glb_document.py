"""The container of a GLB file: its JSON, checked as it is used, and the arrays that the JSON describes."""

from __future__ import annotations

import base64
import json
import struct
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.mesh import DAMAGED_MESH, UNSUPPORTED_MESH
from shardwright.codecs.text import without_mark

Fields = dict[str, Any]
_Value = TypeVar("_Value")

_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
}
_UNDERSTOOD = ("KHR_mesh_quantization", "EXT_mesh_gpu_instancing")
_ONLY_LOOKS = ("material", "texture", "light", "image", "technique")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TYPE_OF_WIDTH = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}
_REEXPORT = "Export the model again as one GLB file without mesh compression."


def field(owner: Fields, name: str, kind: type[_Value], default: _Value | None = None) -> _Value:
    """A field of this type. Integers are never negative in glTF, and may be written as `1.0`."""
    value = owner.get(name, default)
    if kind is int and type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 2**53):
        raise DAMAGED_MESH.error(f"the glTF field `{name}` is {'invalid' if name in owner else 'missing'}")
    return value


def objects(owner: Fields, name: str) -> list[Fields]:
    return [field({name: item}, name, dict) for item in field(owner, name, list, [])]


class Document:
    def __init__(self, data: bytes) -> None:
        text, self._binary = _chunks(data)
        try:
            root = json.loads(without_mark(bytes(text)).decode(errors="replace").rstrip("\0"))
        except (ValueError, RecursionError):
            raise DAMAGED_MESH.error("the JSON chunk cannot be read") from None
        self.root: Fields = field({"root": root}, "root", dict)
        self._size = len(data)
        self._buffers: dict[int, memoryview] = {}
        for extension in map(str, field(self.root, "extensionsRequired", list, [])):
            if extension in _COMPRESSIONS:
                raise UNSUPPORTED_MESH.error(
                    f"the geometry is compressed with {_COMPRESSIONS[extension]}", remedy=_REEXPORT
                )
            if extension not in _UNDERSTOOD and not any(word in extension.lower() for word in _ONLY_LOOKS):
                raise UNSUPPORTED_MESH.error(f"the file requires the extension {extension[:80]!r}")

    def item(self, collection: str, index: object) -> Fields:
        items = field(self.root, collection, list, [])
        position = field({f"index into {collection}": index}, f"index into {collection}", int)
        if position >= len(items):
            raise DAMAGED_MESH.error(f"the file refers to {collection}[{position}], which does not exist")
        return field({collection: items[position]}, collection, dict)

    def count(self, accessor: object) -> int:
        return field(self.item("accessors", accessor), "count", int)

    def array(self, index: object, width: int) -> NDArray[Any]:
        """An accessor's rows, with sparse changes made and normalised integers scaled."""
        accessor, count = self.item("accessors", index), self.count(index)
        if accessor.get("type") != _TYPE_OF_WIDTH[width]:
            raise DAMAGED_MESH.error(f"accessor {index} should have the type {_TYPE_OF_WIDTH[width]}")
        dtype = _component(accessor)
        if "bufferView" in accessor:
            rows = self._rows(accessor, count, width, dtype)
        elif "sparse" in accessor and count <= self._size:
            rows = np.zeros((count, width), dtype)
        else:
            # By the standard these are zeros, which is how a reader without Draco collapses a mesh.
            raise UNSUPPORTED_MESH.error(
                f"accessor {index} has no data, as happens with Draco compression", remedy=_REEXPORT
            )
        if "sparse" in accessor:
            rows = self._changed(rows, field(accessor, "sparse", dict))
        if dtype.kind != "f" and field(accessor, "normalized", bool, False):
            rows = np.maximum(rows / np.iinfo(dtype).max, -1.0)
        return rows

    def _changed(self, rows: NDArray[Any], sparse: Fields) -> NDArray[Any]:
        count, where = field(sparse, "count", int), field(sparse, "indices", dict)
        indices = self._rows(where, min(count, len(rows)), 1, _component(where))[:, 0]
        if count > len(rows) or indices.dtype.kind != "u" or (indices >= len(rows)).any():
            raise DAMAGED_MESH.error("a sparse accessor changes rows that it does not have")
        rows = rows.copy()
        rows[indices] = self._rows(field(sparse, "values", dict), count, rows.shape[1], rows.dtype)
        return rows

    def _rows(self, user: Fields, count: int, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        view = self.item("bufferViews", user.get("bufferView"))
        start, length = field(view, "byteOffset", int, 0), field(view, "byteLength", int)
        data = self._buffer(field(view, "buffer", int))[start : start + length]
        offset, row_size = field(user, "byteOffset", int, 0), width * dtype.itemsize
        stride = field(view, "byteStride", int, 0) or row_size
        if not count:
            return np.empty((0, width), dtype)
        if len(data) < length or stride < row_size or offset + (count - 1) * stride + row_size > length:
            raise DAMAGED_MESH.error("an accessor reaches beyond the data that the file holds for it")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = field(self.item("buffers", index), "uri", str, "")
            if not uri and index:
                raise UNSUPPORTED_MESH.error(
                    f"buffer {index} has no data, as happens with meshopt compression", remedy=_REEXPORT
                )
            self._buffers[index] = _embedded(uri) if uri else self._binary
        return self._buffers[index]


def _embedded(uri: str) -> memoryview:
    kind, _, content = uri.partition(";base64,")
    if not kind.startswith("data:"):
        raise UNSUPPORTED_MESH.error(
            "the geometry lies in another file or at a URL, which is never opened", remedy=_REEXPORT
        )
    try:
        return memoryview(base64.b64decode(content, validate=True))
    except ValueError:
        raise DAMAGED_MESH.error("an embedded buffer is not valid base64") from None


def _component(accessor: Fields) -> np.dtype[Any]:
    code = field(accessor, "componentType", int)
    if code not in _COMPONENTS:
        raise DAMAGED_MESH.error(f"{code} is not a glTF component type")
    return np.dtype(_COMPONENTS[code])


def _chunks(data: bytes) -> tuple[memoryview, memoryview]:
    """The JSON chunk, and the binary one or nothing."""
    if len(data) < 20 or not data.startswith(b"glTF"):
        raise DAMAGED_MESH.error("the file does not start with a GLB header")
    version, length = struct.unpack_from("<II", data, 4)
    if version != 2:
        raise UNSUPPORTED_MESH.error(f"this is version {version} of GLB, and only version 2 is read")
    if length > len(data):
        raise DAMAGED_MESH.error(f"the header states {length:,} bytes, but the file has {len(data):,}")
    chunks: dict[bytes, memoryview] = {}
    at = 12
    while at + 8 <= length and len(chunks) < 2:
        size, kind = struct.unpack_from("<I4s", data, at)
        if at + 8 + size > length:
            raise DAMAGED_MESH.error("a chunk reaches beyond the end of the file")
        chunks.setdefault(kind, memoryview(data)[at + 8 : at + 8 + size])
        at += 8 + size
    return chunks.get(b"JSON", memoryview(b"")), chunks.get(b"BIN\0", memoryview(b""))
