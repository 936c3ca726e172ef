"""Ordinary mesh and point-cloud files. See docs/mesh-folders.md."""

from shardwright.codecs.meshes.decode import CLOUD_EXTENSIONS, EXTENSIONS, read_mesh
from shardwright.codecs.meshes.encode import encode_mesh
from shardwright.codecs.meshes.mesh import Mesh, ReadOptions

__all__ = ["CLOUD_EXTENSIONS", "EXTENSIONS", "Mesh", "ReadOptions", "encode_mesh", "read_mesh"]
