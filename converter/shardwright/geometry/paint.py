"""The colours on a mesh's triangles, and looking them up at points of its surface."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native

Wrap = Literal["repeat", "mirror", "clamp"]

GREY = 0.4
"""The colour of a face that has none, in sRGB from 0 to 1."""


class Texture(NamedTuple):
    pixels: NDArray[np.uint8]
    """sRGB, of shape (height, width, 3), or with a fourth channel that is not used."""
    transform: NDArray[np.float64]
    """Takes (u, v, 1) to the image, where (0, 0) is the top left corner and (1, 1) the bottom right."""
    wraps: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False
    """Take the nearest pixel, in place of blending four."""


_NO_TEXTURE = Texture(np.empty((0, 0, 3), np.uint8), np.zeros((2, 3)))


class Material(NamedTuple):
    color: tuple[float, ...] = (1.0, 1.0, 1.0)
    texture: Texture | None = None


class Paint(NamedTuple):
    """A colour is the product of the material's colour, its texture and the corners' colours.

    Values belong to the corners of faces, not to vertices, so a texture seam splits no vertex.
    """

    materials: Sequence[Material]
    face_materials: NDArray[np.int32]
    uvs: NDArray[np.float32] | None = None
    """Of shape (faces, 3, 2). Needed if a material has a texture."""
    corner_colors: NDArray[np.float32] | None = None
    """Of shape (faces, 3, 3), from 0 to 1."""
    linear: bool = False
    """Whether the colours of materials and corners are linear light, as in glTF, and not sRGB."""

    @classmethod
    def of_vertices(cls, colors: NDArray[np.uint8], faces: NDArray[Any]) -> Paint:
        corner_colors = from_srgb(colors.take(faces, axis=0), linear=False)
        return cls([Material()], np.zeros(len(faces), np.int32), corner_colors=corner_colors)

    def colors(self, faces: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.uint8]:
        """The sRGB colours of points, each given by its face and the weights of that face's corners."""
        faces, weights = np.ascontiguousarray(faces, np.uint32), np.ascontiguousarray(weights, np.float64)
        # NumPy sorts small integers in linear time.
        chosen = self.face_materials.take(faces).astype(np.min_scalar_type(len(self.materials)))
        order, counts = np.argsort(chosen, kind="stable"), np.bincount(chosen)
        corner_colors, uvs = (
            np.ascontiguousarray(() if values is None else values, np.float32)
            for values in (self.corner_colors, self.uvs)
        )
        colors, ends = np.empty((len(faces), 3), np.uint8), np.cumsum(counts)
        for number in np.flatnonzero(counts).tolist():
            color, texture = self.materials[number]
            pixels, transform, wraps, nearest = texture if texture and len(uvs) else _NO_TEXTURE
            layout = [*pixels.shape, *map(get_args(Wrap).index, wraps), nearest]
            points = order[ends[number] - counts[number] : ends[number]], faces, weights
            material = np.array(color, np.float64), corner_colors, uvs, pixels, np.array(layout), transform
            native.run("paint", *points, *material, *_scale(self.linear), colors)
        return colors

    def of_faces(self, rows: NDArray[Any]) -> Paint:
        """The paint of a mesh that keeps only these faces."""
        by_face = {name: getattr(self, name) for name in ("face_materials", "uvs", "corner_colors")}
        return self._replace(**{name: array[rows] for name, array in by_face.items() if array is not None})

    def of_corners(self, order: NDArray[Any]) -> Paint:
        """The paint of the same faces with their corners in another order, which has a row for each face."""
        uvs, corner_colors = (
            None if array is None else np.take_along_axis(array, order[..., None], axis=1)
            for array in (self.uvs, self.corner_colors)
        )
        return self._replace(uvs=uvs, corner_colors=corner_colors)


def to_srgb(colors: NDArray[Any], *, linear: bool) -> NDArray[np.uint8]:
    """Colours from 0 to 1 as bytes."""
    return np.asarray(np.searchsorted(_scale(linear).steps, np.fmin(np.fmax(colors, 0), 1)), np.uint8)


def from_srgb(colors: NDArray[np.uint8], *, linear: bool) -> NDArray[np.float32]:
    return _scale(linear).levels[colors]


class _Scale(NamedTuple):
    """Tables between sRGB bytes and values from 0 to 1, as the kernel describes them."""

    levels: NDArray[np.float32]
    steps: NDArray[np.float32]
    guesses: NDArray[np.uint8]


@cache
def _scale(linear: bool) -> _Scale:
    halves = np.arange(512) / 510
    if linear:
        halves = np.where(halves <= 0.04045, halves / 12.92, ((halves + 0.055) / 1.055) ** 2.4)
    # float32 hides the last bits of `pow`, which differ between processors.
    levels, steps = np.ascontiguousarray(halves.reshape(-1, 2).T, np.float32)
    return _Scale(levels, steps, np.searchsorted(steps, np.arange(4097) / 4096).astype(np.uint8))
