"""Ordinary mesh and point-cloud files. See docs/mesh-folders.md."""

from shardwright.formats.meshes.encode import encode_mesh

__all__ = ["encode_mesh"]
