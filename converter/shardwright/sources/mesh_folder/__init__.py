"""A tree of ordinary mesh and cloud files as a source. See docs/mesh-folders.md."""

from shardwright.sources.mesh_folder.listing import MeshFolder

SOURCE = MeshFolder
