"""Kinds of files by their extensions, for code that must tell them without loading their parsers."""

MESH_FILES = ("obj", "off", "ply", "stl", "glb")
SHAPE_FILES = (*MESH_FILES, "xyz")
"""With XYZ, a name that unrelated formats have too."""
READABLE_SHAPES = (*SHAPE_FILES, "pcd", "pts", "las", "laz", "xyzn", "xyzrgb")
"""All members from which a mesh or a cloud can be read, to show or compare it."""
OTHER_IMAGES = ("webp", "gif", "bmp")
"""The reader leaves these as bytes, but its image decoder knows them."""
