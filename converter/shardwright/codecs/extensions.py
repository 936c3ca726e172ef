"""Kinds of files by their extensions, for code that must tell them without loading their parsers."""

MESH_FILES = ("obj", "off", "ply", "stl", "glb")
SHAPE_FILES = (*MESH_FILES, "xyz")
"""XYZ is not among the mesh files, because unrelated formats use that extension too."""
READABLE_SHAPES = (*SHAPE_FILES, "gltf", "pcd", "pts", "las", "laz", "xyzn", "xyzrgb")
"""All members from which a mesh or a cloud can be read, to show or compare it."""
OTHER_IMAGES = ("webp", "gif", "bmp")
"""`open_dataset` returns these as bytes, although our image decoder can read them."""
