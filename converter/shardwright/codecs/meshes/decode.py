"""A file's bytes to a mesh, by its extension."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from shardwright.codecs.meshes import gltf, gzipped, las, npy, obj, off, pcd, ply, pts, raw_scan, stl, xyz
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, NO_GEOMETRY, WHEN_FAR, Mesh, ReadOptions
from shardwright.codecs.npy import MAX_HEADER_BYTES, parse_header
from shardwright.model.findings import UsageError
from shardwright.storage import Reader

_BASIC_READERS = {
    "obj": obj.read,
    "off": off.read,
    "stl": stl.read,
    "glb": gltf.read_binary,
    "ply": ply.read,
    "xyz": xyz.read,
    "npy": npy.read,
}
"""Unless gzipped, their positions stay as the file has them: datasets that exist depend on that."""
_CLOUD_READERS: dict[str, Callable[[bytes, ReadOptions], Mesh]] = {
    "pcd": pcd.read,
    "pts": pts.read,
    "xyzn": partial(xyz.read_named, b"x y z nx ny nz"),
    "xyzrgb": partial(xyz.read_named, b"x y z r g b"),
    "txt": xyz.read,
    "las": las.read,
    "laz": las.read,
    "bin": raw_scan.read,
}
_READERS = {**_BASIC_READERS, "gltf": gltf.read_text, **_CLOUD_READERS}
EXTENSIONS = tuple(_READERS)
CLOUD_EXTENSIONS = ("xyz", "npy", *_CLOUD_READERS)
_DEFAULTS = ReadOptions()
_LFS_POINTER = b"version https://git-lfs"


def check_start(file: Reader, extension: str) -> None:
    """Raise `DataError` if its first bytes already show that a file is past a limit."""
    if extension.lower() == "npy":
        parse_header(file.read_at(0, MAX_HEADER_BYTES), file.size)
    elif extension.lower() in ("las", "laz"):
        las.check_size(file.read_at(0, MAX_HEADER_BYTES))


def read_mesh(data: bytes, extension: str, options: ReadOptions = _DEFAULTS) -> Mesh:
    """The finite vertices and the triangles of a file, or a `DataError`. `ply.gz` is a gzipped `ply`."""
    spelled = extension.lower().removeprefix(".")
    name = spelled.removesuffix(".gz")
    if not (reader := _READERS.get(name)):
        raise UsageError(f"Meshes are not read from {extension!r} files, only from {', '.join(EXTENSIONS)}.")
    if name != spelled and not data.startswith(_LFS_POINTER):
        data = gzipped.inflate(data)
    if not data:
        raise NO_GEOMETRY.error("the file is empty")
    if data.startswith(_LFS_POINTER):
        raise DAMAGED_MESH.error("this is a Git LFS pointer, not the mesh", remedy="Run `git lfs pull`.")
    # A damaged file may hold any number. What is not finite is found by a check, not by a warning.
    with np.errstate(all="ignore"):
        return reader(data, options if spelled in _BASIC_READERS else replace(options, recentre=WHEN_FAR))
