"""A file's bytes to a mesh, by its extension."""

from __future__ import annotations

import numpy as np

from shardwright.codecs.meshes import gltf, npy, obj, off, ply, stl, xyz
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, NO_GEOMETRY, Mesh, ReadOptions
from shardwright.model.findings import UsageError

_READERS = {
    "obj": obj.read,
    "off": off.read,
    "stl": stl.read,
    "glb": gltf.read_binary,
    "ply": ply.read,
    "xyz": xyz.read,
    "npy": npy.read,
}
EXTENSIONS = tuple(_READERS)
CLOUD_EXTENSIONS = ("xyz", "npy")
_DEFAULTS = ReadOptions()


def read_mesh(data: bytes, extension: str, options: ReadOptions = _DEFAULTS) -> Mesh:
    """The finite vertices and the triangles of a file, or a `DataError`."""
    name = extension.lower().removeprefix(".")
    if name not in EXTENSIONS:
        raise UsageError(f"Meshes are not read from {extension!r} files, only from {', '.join(EXTENSIONS)}.")
    if not data:
        raise NO_GEOMETRY.error("the file is empty")
    if data.startswith(b"version https://git-lfs"):
        raise DAMAGED_MESH.error("this is a Git LFS pointer, not the mesh", remedy="Run `git lfs pull`.")
    # A damaged file may hold any number. What is not finite is found by a check, not by a warning.
    with np.errstate(all="ignore"):
        return _READERS[name](data, options)
