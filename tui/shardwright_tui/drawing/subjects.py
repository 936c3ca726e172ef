"""The things that a picture can show: a mesh, a point cloud, an image."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from rich.style import Style
from textual.strip import Strip

from shardwright_tui.drawing import cells
from shardwright_tui.drawing.camera import Array, Camera, Pose
from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.raster import rasterise

MAX_FACES = 250_000
MAX_POINTS = 250_000

_GRID = 192
_SMOOTHED_PIXELS = 6_000
_DOTS_PER_CELL = 1.6
_KEY_LIGHT = np.array([-0.45, 0.62, 0.64])
_HIGHLIGHT = np.array([-0.25, 0.34, 0.906])


class Subject(Protocol):
    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]: ...


class NothingToDraw(ValueError):
    """Says why."""


class Mesh:
    """Leaves out the faces that have an index out of range or a corner that is not finite."""

    def __init__(self, vertices: Array, faces: Array) -> None:
        faces = faces[((faces >= 0) & (faces < len(vertices))).all(axis=1)].astype(np.intp)
        finite = np.asarray(np.isfinite(vertices).all(axis=1))
        faces = faces[finite[faces].all(axis=1)]
        if not len(faces):
            raise NothingToDraw("The mesh has no face that can be drawn.")
        used = np.zeros(len(vertices), bool)
        used[faces] = True
        self.pose = Pose(vertices[used])
        self._vertices = self.pose.place(vertices[used])
        self._corners = (np.cumsum(used) - 1)[np.ascontiguousarray(faces.T)]
        if len(faces) > MAX_FACES:
            self._vertices, self._corners = _coarsened(self._vertices, self._corners)
        a, b, c = (self._vertices.T[corner] for corner in self._corners)
        normals = np.cross(b - a, c - a)
        self._normals = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)

    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        return cells.shaded(*self.shade(camera, columns, rows * 2), colours, base)

    def shade(self, camera: Camera, width: int, height: int) -> tuple[Array, Array]:
        """Each pixel's light, and whether the mesh covers it."""
        fine = 2 if width * height <= _SMOOTHED_PIXELS else 1
        projected = self.pose.project(self._vertices, camera, width * fine, height * fine)
        face, nearness = rasterise(projected, self._corners, width * fine, height * fine)
        hit = face >= 0
        light = np.zeros(face.shape, np.float32)
        light[hit] = _lit(self._normals[face[hit]] @ camera.turn.T) * (0.86 + 0.14 * nearness[hit])
        light *= _shadows(nearness, fine)
        total, count = (_block_sums(each, fine) for each in (light, hit.astype(np.float32)))
        # Pixels that are partly covered are darker, which smooths the outline.
        return total / np.maximum(np.sqrt(count) * fine, 1), count > 0


class Cloud:
    def __init__(self, points: Array, like: Pose | None = None) -> None:
        points = points[:: len(points) // MAX_POINTS + 1, :3]
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            raise NothingToDraw("The cloud has no point that can be drawn.")
        self._pose = Pose(points, like)
        self._points = self._pose.place(np.random.default_rng(0).permutation(points))

    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        width, height = columns * 2, rows * 4
        # With every dot set, a dense cloud would be a flat blot. Zooming in brings more of its points.
        count = int(_DOTS_PER_CELL * min(columns, rows * 2) ** 2 * camera.zoom**2) + 64
        x, y, nearness = self._pose.project(self._points[:, :count], camera, width, height)
        seen = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        far, near = nearness.min(), nearness.max()
        light = np.full((height, width), -1, np.float32)
        glow = (nearness[seen] - far + 1e-3) / (near - far + 1e-3)
        np.maximum.at(light, (y[seen].astype(np.intp), x[seen].astype(np.intp)), glow)
        return cells.braille(light, colours, base)


class Photo:
    def __init__(self, rgb: Array) -> None:
        self._rgb = rgb

    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        from PIL import Image

        height, width = self._rgb.shape[:2]
        scale = min(columns / width, rows * 2 / height) * camera.zoom
        centre = (width / 2 * (1 + camera.centre[0]), height / 2 * (1 - camera.centre[1]))
        (x0, x1, left, right), (y0, y1, top, bottom) = (
            _window(centre[0], width, columns, scale),
            _window(centre[1], height, rows * 2, scale),
        )
        resampling = Image.Resampling.BOX if scale < 1 else Image.Resampling.NEAREST
        part = Image.fromarray(self._rgb).resize((right - left, bottom - top), resampling, (x0, y0, x1, y1))
        canvas = np.full((rows * 2, columns, 3), cells.CLEAR)
        canvas[top:bottom, left:right] = np.asarray(part)
        return cells.photograph(canvas, colours, base)


def _window(centre: float, size: int, pixels: int, scale: float) -> tuple[float, float, int, int]:
    """Along one axis: the part of an image that is in view, and the pixels that it fills."""
    low, high = max(centre - pixels / 2 / scale, 0), min(centre + pixels / 2 / scale, size)
    first = min(max(round(pixels / 2 + (low - centre) * scale), 0), pixels - 1)
    return low, high, first, min(max(round(pixels / 2 + (high - centre) * scale), first + 1), pixels)


def _lit(normals: Array) -> Array:
    """Both sides of a face are lit alike, since many meshes are not oriented."""
    normals = normals * np.where(normals[:, 2:] < 0, -1, 1)
    diffuse = np.maximum(normals @ _KEY_LIGHT, 0)
    light: Array = (
        0.12 + 0.12 * normals[:, 2] + 0.62 * diffuse + 0.22 * np.maximum(normals @ _HIGHLIGHT, 0) ** 24
    )
    return light


def _shadows(nearness: Array, reach: int) -> Array:
    """Darkens what lies just behind an edge, which sets one part of a shape off from another."""
    around = np.pad(nearness, reach, mode="edge")
    inner, low, high = slice(reach, -reach), slice(None, -2 * reach), slice(2 * reach, None)
    nearest = np.maximum.reduce(
        [around[low, inner], around[high, inner], around[inner, low], around[inner, high]]
    )
    shadows: Array = 1 - np.clip((nearest - nearness - 0.1) * 3, 0, 0.5)
    return shadows


def _block_sums(image: Array, size: int) -> Array:
    sums: Array = np.add.reduce([image[y::size, x::size] for y in range(size) for x in range(size)])
    return sums


def _coarsened(vertices: Array, corners: Array) -> tuple[Array, Array]:
    """Merges the vertices in each cell of a grid that is about as fine as a terminal's pixels."""
    x, y, z = ((vertices + 1) * (_GRID / 2)).astype(np.intp).clip(0, _GRID - 1)
    _, cell = np.unique((x * _GRID + y) * _GRID + z, return_inverse=True)
    merged = np.array([np.bincount(cell, axis) for axis in vertices]) / np.bincount(cell)
    a, b, c = corners = cell[corners]
    return merged.astype(np.float32), np.ascontiguousarray(corners[:, (a != b) & (b != c) & (c != a)])
