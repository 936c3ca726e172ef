"""Geometry that is compressed with Draco or meshopt."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.fields import Fields, field
from shardwright.codecs.meshes.mesh import DAMAGED_MESH

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")

_BEST_MESHOPT_RATIO = 1024
"""At least one byte describes four bytes of each of 256 vertices."""


class DracoMesh(NamedTuple):
    attributes: dict[int, NDArray[Any]]
    """By the ids with which the primitive names them."""
    faces: NDArray[Any] | None


def decode_draco(data: memoryview) -> DracoMesh:
    import DracoPy

    try:
        mesh = DracoPy.decode(bytes(data))
        attributes = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
        faces = mesh.faces if isinstance(mesh, DracoPy.DracoMesh) else None
    except MemoryError:
        raise
    except Exception:  # DracoPy's errors share no other base class.
        raise DAMAGED_MESH.error("the Draco data cannot be decoded") from None
    return DracoMesh({name: rows for name, rows in attributes.items() if rows is not None}, faces)


def meshopt_size(settings: Fields) -> int:
    size = field(settings, "count", int) * field(settings, "byteStride", int)
    if size > _BEST_MESHOPT_RATIO * field(settings, "byteLength", int):
        raise DAMAGED_MESH.error(f"the meshopt data is too short for the {size:,} bytes that it states")
    return size


def decode_meshopt(data: memoryview, settings: Fields) -> memoryview:
    import meshopt

    count, stride = field(settings, "count", int), field(settings, "byteStride", int)
    mode, filter_name = field(settings, "mode", str), field(settings, "filter", str, "NONE")
    try:
        rows = meshopt.decode_gltf_buffer(bytes(data), count, stride, mode, filter_name)
    except (ValueError, RuntimeError):
        raise DAMAGED_MESH.error("the meshopt data cannot be decoded") from None
    return memoryview(rows.reshape(-1).view(np.uint8))
