"""Pictures of a mesh from cameras around it, in OpenCV's axes: x right, y down and z forwards."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.geometry.tree import bounds_of

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_LIGHT = np.array([0.36, 0.48, 0.8])
"""The way it shines, in the camera's axes: from above the left shoulder."""
_AMBIENT = 0.25


class Camera(NamedTuple):
    axes: NDArray[np.float64]
    """Rows for right, down and forwards."""
    position: NDArray[np.float64]
    focal: float
    size: int

    def intrinsics(self) -> list[list[float]]:
        return [[self.focal, 0.0, self.size / 2], [0.0, self.focal, self.size / 2], [0.0, 0.0, 1.0]]

    def to_world(self) -> list[list[float]]:
        return [*np.column_stack([*self.axes, self.position]).tolist(), [0.0, 0.0, 0.0, 1.0]]


class View(NamedTuple):
    camera: Camera
    depth: NDArray[np.float32]
    hits: NDArray[np.uint32]
    """For each pixel, 1 + the row of its face, or 0 for the background."""
    weights: NDArray[np.float32]
    """Those of the face's corners, if they were asked for."""


def cameras_around(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], count: int, size: int, fov: float, up: str
) -> list[Camera]:
    """Cameras on a spiral from top to bottom. The sphere around the box's centre just fills each frame."""
    centre = np.add(*bounds_of(vertices, faces)) / 2
    x, y, z = (vertices - centre).T
    radius = math.sqrt((x * x + y * y + z * z)[faces].max())
    sine, cosine = _sine_and_cosine(math.radians(fov) / 2)
    cameras = []
    for number in range(count):
        height, (east, north) = 1 - (2 * number + 1) / count, _sine_and_cosine(number * _GOLDEN_ANGLE)
        level = math.sqrt(1 - height * height)
        right, forward = np.array([north, 0, -east]), -np.array([level * east, height, level * north])
        axes = np.roll([right, np.cross(forward, right), forward], "xyz".index(up) - 1, axis=1) + 0.0
        cameras.append(Camera(axes, centre - axes[2] * radius / sine, size / 2 * cosine / sine, size))
    return cameras


class Renderer:
    """Both sides of a face look alike. Pictures are RGBA, with a clear background."""

    def __init__(self, vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> None:
        self._vertices, self._faces = vertices, faces
        self._seen = np.empty(vertices.shape)
        corners = vertices.T.astype(np.float64).take(faces.T, axis=1)
        self._corners = corners[:, 0]
        normals = np.cross(corners[:, 1] - self._corners, corners[:, 2] - self._corners, axis=0)
        lengths = np.sqrt((normals * normals).sum(axis=0))
        self._normals = np.ascontiguousarray(normals / np.where(lengths, lengths, 1))

    def view(self, camera: Camera, *, weights: bool = False) -> View:
        shape = camera.size, camera.size
        depth, hits = np.zeros(shape, np.float32), np.zeros(shape, np.uint32)
        corners = np.empty((*shape, 3 * weights), np.float32)
        values = np.array([*camera.axes.flat, *camera.position, camera.focal, camera.size])
        native.run(
            "raster", self._vertices, self._faces.view(np.uint32), values, self._seen, depth, hits, corners
        )
        return View(camera, depth, hits, corners)

    def shaded(self, view: View) -> NDArray[np.uint8]:
        light = (_LIGHT[:, None] * view.camera.axes).sum(axis=0)
        lit = np.abs((self._normals * light[:, None]).sum(axis=0))
        return _picture(view, [235 * (_AMBIENT + (1 - _AMBIENT) * lit)] * 3)

    def normal_map(self, view: View) -> NDArray[np.uint8]:
        """Each face's normal in the mesh's axes, on the camera's side, with -1 to 1 as 0 to 255."""
        sides = np.sign((self._normals * (view.camera.position[:, None] - self._corners)).sum(axis=0))
        return _picture(view, self._normals * sides * 127.5 + 128)

    def coloured(
        self, view: View, colors: Callable[[NDArray[Any], NDArray[Any]], NDArray[np.uint8]]
    ) -> NDArray[np.uint8]:
        """The surface's own colours, without light, given faces and weights. The view must have weights."""
        picture, seen = np.zeros((view.hits.size, 4), np.uint8), np.flatnonzero(view.hits)
        weights = view.weights.reshape(-1, 3).take(seen, axis=0)
        picture[seen, :3], picture[seen, 3] = colors(view.hits.ravel()[seen] - 1, weights), 255
        return picture.reshape(*view.hits.shape, 4)


def _picture(view: View, channels: Any) -> NDArray[np.uint8]:
    """Given the red, green and blue of each face."""
    palette = np.zeros((len(channels[0]) + 1, 4), np.uint8)
    for number, values in enumerate([*channels, 255]):
        palette[1:, number] = values
    return palette.view(np.uint32).take(view.hits[..., None]).view(np.uint8)


def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """Rounding hides the last bits, which differ between systems. The squares still add up to 1."""
    sine, cosine = round(math.sin(angle), 9), round(math.cos(angle), 9)
    length = math.sqrt(sine * sine + cosine * cosine)
    return sine / length, cosine / length
