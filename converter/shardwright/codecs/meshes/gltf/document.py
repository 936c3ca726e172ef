"""A glTF file's JSON, and the bytes and arrays that it describes."""

from __future__ import annotations

import base64
import json
import struct
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf import compression
from shardwright.codecs.meshes.gltf.fields import Fields, checked, extension, field
from shardwright.codecs.meshes.gltf.limits import MAX_DECODED_BYTES, SCENE_TOO_LARGE
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, UNSUPPORTED_MESH, ReadOptions
from shardwright.codecs.meshes.side_files import open_side_file
from shardwright.codecs.text import without_mark

_UNDERSTOOD = ("KHR_mesh_quantization", "EXT_mesh_gpu_instancing", compression.DRACO, *compression.MESHOPT)
_NOT_ABOUT_GEOMETRY = ("material", "texture", "light", "image", "technique")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TYPE_OF_WIDTH = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class Document:
    def __init__(self, text: memoryview, binary: memoryview, options: ReadOptions) -> None:
        try:
            root = json.loads(without_mark(bytes(text)).decode(errors="replace").rstrip("\0"))
        except (ValueError, RecursionError):
            raise DAMAGED_MESH.error("the file's JSON cannot be read") from None
        self.root: Fields = checked(root, "root", dict)
        self._binary, self._options = binary, options
        self._buffers: dict[int, memoryview] = {}
        self._unpacked: dict[int, memoryview] = {}
        self._draco: dict[int, compression.DracoMesh] = {}
        self._file_size, self._decoded_bytes = len(text) + len(binary), 0
        if isinstance(self.root.get("meshes"), dict):
            raise UNSUPPORTED_MESH.error("this is version 1 of glTF, and only version 2 is read")
        for name in map(str, field(self.root, "extensionsRequired", list, [])):
            if name not in _UNDERSTOOD and not any(word in name.lower() for word in _NOT_ABOUT_GEOMETRY):
                raise UNSUPPORTED_MESH.error(f"the file requires the extension {name[:80]!r}")

    def item(self, collection: str, index: object) -> Fields:
        items = field(self.root, collection, list, [])
        position = checked(index, f"index into {collection}", int)
        if position >= len(items):
            raise DAMAGED_MESH.error(f"the file refers to {collection}[{position}], which does not exist")
        return checked(items[position], collection, dict)

    def count(self, accessor: object) -> int:
        return field(self.item("accessors", accessor), "count", int)

    def array(self, index: object, width: int, *, zeros: bool = False) -> NDArray[Any]:
        """An accessor's rows, with sparse changes made and normalised integers scaled.

        An accessor without data stands for zeros. As positions they would collapse the shape, so `zeros`
        says whether to accept them.
        """
        accessor, count = self.item("accessors", index), self.count(index)
        if accessor.get("type") != _TYPE_OF_WIDTH[width]:
            raise DAMAGED_MESH.error(f"accessor {index} should have the type {_TYPE_OF_WIDTH[width]}")
        dtype = _component(accessor)
        self.spend(count * width * dtype.itemsize)
        if "bufferView" in accessor:
            rows = self._rows(accessor, count, width, dtype)
        elif zeros or ("sparse" in accessor and count <= self._file_size):
            rows = np.zeros((count, width), dtype)
        else:
            raise UNSUPPORTED_MESH.error(f"accessor {index} has no data")
        if "sparse" in accessor:
            rows = self._with_sparse_changes(rows, field(accessor, "sparse", dict))
        return normalised(rows, accessor)

    def view(self, index: object) -> memoryview:
        """The bytes of a buffer view."""
        view, number = self.item("bufferViews", index), checked(index, "bufferView", int)
        packed = extension(view, compression.MESHOPT[0]) or extension(view, compression.MESHOPT[1])
        # A plain copy within the file is as exact as the compressed one, or more so.
        if not packed or self._is_embedded(field(view, "buffer", int)):
            return self._slice(view)
        if number not in self._unpacked:
            data = self._slice(packed)
            self.spend(compression.meshopt_size(packed))
            self._unpacked[number] = compression.decode_meshopt(data, packed)
        return self._unpacked[number]

    def draco(self, view: int) -> compression.DracoMesh:
        if view not in self._draco:
            self._draco[view] = mesh = compression.decode_draco(self.view(view))
            self.spend(sum(rows.nbytes for rows in mesh.attributes.values()))
        return self._draco[view]

    def resource(self, uri: str) -> bytes:
        """The bytes of a data URI or of a side file."""
        if not uri.startswith("data:"):
            self.spend(len(data := open_side_file(unquote(uri), self._options)))
            return data
        try:
            return base64.b64decode(uri[uri.index(";base64,") + len(";base64,") :], validate=True)
        except ValueError:
            raise DAMAGED_MESH.error("a data URI is not valid base64") from None

    def spend(self, size: int) -> None:
        """Count bytes against the limit. A small file can ask for the same bytes any number of times."""
        self._decoded_bytes += size
        if self._decoded_bytes > MAX_DECODED_BYTES:
            raise SCENE_TOO_LARGE.error(f"its arrays unpack to more than {MAX_DECODED_BYTES:,} bytes")

    def _with_sparse_changes(self, rows: NDArray[Any], sparse: Fields) -> NDArray[Any]:
        count, where = field(sparse, "count", int), field(sparse, "indices", dict)
        indices = self._rows(where, min(count, len(rows)), 1, _component(where))[:, 0]
        if count > len(rows) or indices.dtype.kind != "u" or (indices >= len(rows)).any():
            raise DAMAGED_MESH.error("a sparse accessor changes rows that it does not have")
        rows = rows.copy()
        rows[indices] = self._rows(field(sparse, "values", dict), count, rows.shape[1], rows.dtype)
        return rows

    def _rows(self, user: Fields, count: int, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        view, data = self.item("bufferViews", user.get("bufferView")), self.view(user.get("bufferView"))
        offset, row_size = field(user, "byteOffset", int, 0), width * dtype.itemsize
        stride = field(view, "byteStride", int, 0) or row_size
        if not count:
            return np.empty((0, width), dtype)
        if stride < row_size or offset + (count - 1) * stride + row_size > len(data):
            raise DAMAGED_MESH.error("an accessor reaches beyond the data that the file holds for it")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def _slice(self, view: Fields) -> memoryview:
        start, length = field(view, "byteOffset", int, 0), field(view, "byteLength", int)
        index = field(view, "buffer", int)
        if index not in self._buffers:
            uri = field(self.item("buffers", index), "uri", str, "")
            if not uri and index:
                raise DAMAGED_MESH.error(f"buffer {index} has no data")
            self._buffers[index] = memoryview(self.resource(uri)) if uri else self._binary
        data = self._buffers[index][start : start + length]
        if len(data) < length:
            raise DAMAGED_MESH.error(f"a view reaches beyond the data that buffer {index} holds")
        return data

    def _is_embedded(self, buffer: int) -> bool:
        uri = field(self.item("buffers", buffer), "uri", str, "")
        return uri.startswith("data:") if uri else buffer == 0 and len(self._binary) > 0


def normalised(rows: NDArray[Any], accessor: Fields) -> NDArray[Any]:
    if rows.dtype.kind in "iu" and field(accessor, "normalized", bool, False):
        rows = np.maximum(rows / np.iinfo(rows.dtype).max, -1.0)
    return rows


def _component(accessor: Fields) -> np.dtype[Any]:
    code = field(accessor, "componentType", int)
    if code not in _COMPONENTS:
        raise DAMAGED_MESH.error(f"{code} is not a glTF component type")
    return np.dtype(_COMPONENTS[code])


def glb_chunks(data: bytes) -> tuple[memoryview, memoryview]:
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
