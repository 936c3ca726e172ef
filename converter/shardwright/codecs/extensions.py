"""Kinds of files by their extensions, for code that must tell them without loading their parsers."""

MESH_FILES = ("obj", "off", "ply", "stl", "glb")
SHAPE_FILES = (*MESH_FILES, "xyz")
"""With XYZ, a name that unrelated formats have too."""
OTHER_IMAGES = ("webp", "gif", "bmp")
"""The reader leaves these as bytes, but its image decoder knows them."""
