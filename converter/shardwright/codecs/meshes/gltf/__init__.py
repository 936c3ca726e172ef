"""glTF 2, as `.glb` and as `.gltf`."""

from shardwright.codecs.meshes.gltf.reader import read_binary, read_text

__all__ = ["read_binary", "read_text"]
