"""Bytes to values and back: arrays, meshes, clouds, images and text."""
