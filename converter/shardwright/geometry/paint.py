"""The colours on a mesh's triangles, and looking them up at points of its surface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Wrap = Literal["repeat", "mirror", "clamp"]

GREY = 0.4
"""The colour of a face that has none, in sRGB from 0 to 1."""


def _to_linear(srgb: NDArray[np.float64]) -> NDArray[np.float32]:
    # float32 hides the last bits of `pow`, which differ between processors.
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4).astype(np.float32)


_FRACTIONS = np.arange(256, dtype=np.float32) / 255
_LINEAR = _to_linear(np.arange(256) / 255)
_LINEAR_HALFWAY = _to_linear((np.arange(255) + 0.5) / 255)


class Texture(NamedTuple):
    pixels: NDArray[np.uint8]
    """sRGB, of shape (height, width, 3)."""
    transform: NDArray[np.float64]
    """Takes (u, v, 1) to the image, where (0, 0) is the top left corner and (1, 1) the bottom right."""
    wraps: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False
    """Take the nearest pixel, in place of blending four."""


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

    def colors(self, faces: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[np.uint8]:
        """The sRGB colours of points, each given by its face and the weights of that face's corners."""
        chosen = self.face_materials[faces]
        colors = np.array([material.color for material in self.materials], np.float64)[chosen]
        if self.corner_colors is not None:
            colors *= blend(self.corner_colors[faces], weights)
        if self.uvs is not None:
            order = np.argsort(chosen, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1):
                if len(rows) and (texture := self.materials[chosen[rows[0]]].texture):
                    uvs = blend(self.uvs[faces[rows]], weights[rows])
                    colors[rows] *= _look_up(texture, uvs, _LINEAR if self.linear else _FRACTIONS)
        return to_srgb(colors, linear=self.linear)


def blend(corners: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weighted sum of each point's three corner values."""
    first, second, third = weights.T.reshape(3, -1, *[1] * (corners.ndim - 2))
    # Spelled out, because a matrix product rounds differently on different processors.
    with np.errstate(invalid="ignore"):
        blended: NDArray[np.float64] = corners[:, 0] * first + corners[:, 1] * second + corners[:, 2] * third
    return blended


def to_srgb(colors: NDArray[Any], *, linear: bool) -> NDArray[np.uint8]:
    """Colours from 0 to 1 as bytes."""
    colors = np.fmin(np.fmax(colors, 0), 1)
    return (np.searchsorted(_LINEAR_HALFWAY, colors) if linear else np.rint(colors * 255)).astype(np.uint8)


def _look_up(texture: Texture, uvs: NDArray[np.float64], levels: NDArray[np.float32]) -> NDArray[Any]:
    height, width, _ = texture.pixels.shape
    (left, right, across), (top, bottom, down) = (
        _neighbours(uvs, row, size, wrap, nearest=texture.nearest)
        for row, size, wrap in zip(texture.transform, (width, height), texture.wraps, strict=True)
    )
    pixels = texture.pixels.reshape(-1, 3)
    upper, lower = (
        levels.take(pixels.take(row * width + left, axis=0)) * (1 - across)
        + levels.take(pixels.take(row * width + right, axis=0)) * across
        for row in (top, bottom)
    )
    colors: NDArray[Any] = upper * (1 - down) + lower * down
    return colors


def _neighbours(
    uvs: NDArray[np.float64], row: NDArray[np.float64], size: int, wrap: Wrap, *, nearest: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """Along one axis of an image: the pixels before and after each point, and the share of the second."""
    with np.errstate(all="ignore"):
        at = (uvs[:, 0] * row[0] + uvs[:, 1] * row[1] + row[2]) * size
    at = np.where(np.abs(at) < 2.0**52, at, 0.5)
    at = np.floor(at) if nearest else at - 0.5
    before = np.floor(at)
    both = before.astype(np.int64) + np.array([[0], [1]])
    if wrap == "clamp":
        both = both.clip(0, size - 1)
    elif wrap == "mirror":
        both %= 2 * size
        both = np.minimum(both, 2 * size - 1 - both)
    else:
        both %= size
    return both[0], both[1], (at - before).astype(np.float32)[:, None]
