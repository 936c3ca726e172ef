"""A mesh, shaded, with its defects or its components in colour."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rich.style import Style
from textual.strip import Strip

from shardwright import counted
from shardwright_tui.drawing import cells, palette
from shardwright_tui.drawing.camera import Array, Camera, Pose
from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.highlights import Highlight, Sight, outline, sights_of
from shardwright_tui.drawing.palette import CLEAR
from shardwright_tui.drawing.raster import rasterise
from shardwright_tui.drawing.subject import LegendEntry, NothingToDraw, Subject

MAX_FACES = 250_000

_BACK = 0x6478B4
_GREY = 0xC8C8C8
_ENOUGH_PIXELS = 12
_GRID = 192
_SMOOTHED_PIXELS = 6_000
_KEY_LIGHT = np.array([-0.45, 0.62, 0.64])
_GLINT = np.array([-0.25, 0.34, 0.906])
_DEFECTS, _PLAIN, _COMPONENTS = range(3)


class Shading(NamedTuple):
    light: Array
    covered: Array
    colour: Array
    """`CLEAR` where the surface has its ordinary colour."""
    outlined: Array
    """Where a defect is drawn, for a terminal without colours."""


class Mesh(Subject):
    """Leaves out the faces that have an index out of range or a corner that is not finite."""

    def __init__(self, vertices: Array, faces: Array, like: Pose | None = None) -> None:
        self._kept = _drawable(vertices, faces)
        self._corners = np.ascontiguousarray(faces[self._kept].T, np.intp)
        if not self._corners.size:
            raise NothingToDraw("The mesh has no face that can be drawn.")
        used = np.zeros(len(vertices), bool)
        used[self._corners] = True
        self.pose = Pose(vertices if used.all() else vertices[used], like)
        self._vertices = self._placed = self.pose.place(vertices)
        self._shown: Array | slice = slice(None)
        if len(faces) > MAX_FACES:
            self._vertices, self._corners, self._shown = _coarsened(self._placed, self._corners)
        self.highlights: Sequence[Highlight] = ()
        self._components: Array | None = None
        self._fills: Array | None = None

    def highlighted(self, highlights: Sequence[Highlight], components: Array | None) -> Mesh:
        """The same mesh with its defects. `components` has a number for each face."""
        mesh = copy(self)
        mesh.highlights = highlights
        mesh.colourings = 2 if components is None else 3
        if components is not None:
            mesh._components = components[self._kept][self._shown]
        if mesh.highlights:
            fills = np.full(len(self._kept), _GREY)
            for each in mesh.highlights:
                fills[each.faces] = each.colour
            mesh._fills = fills[self._kept][self._shown]
        return mesh

    @cached_property
    def sights(self) -> list[Sight]:
        """A view of each place that has a defect."""
        return sights_of(self.highlights, self._placed, self._vertices, self._corners)

    def legend(self, camera: Camera) -> list[LegendEntry]:
        colouring = camera.colouring % self.colourings
        if colouring == _COMPONENTS and self._components is not None:
            return [LegendEntry(f"{counted(len(np.unique(self._components)), 'component')} by colour")]
        if colouring == _PLAIN:
            return [LegendEntry("plain")]
        entries = [LegendEntry(each.text, each.colour) for each in self.highlights]
        return [*entries, LegendEntry("back side", _BACK)] if entries else []

    def draw(self, camera: Camera, columns: int, rows: int, colours: Colours, base: Style) -> list[Strip]:
        return cells.shaded(*self.shade(camera, columns, rows * 2), colours, base)

    def paint(self, camera: Camera, width: int, height: int, base: Style) -> Array:
        light, covered, colour, _ = self.shade(camera, width, height)
        return cells.surface_pixels(light, covered, colour, Colours.FULL)

    def shade(self, camera: Camera, width: int, height: int) -> Shading:
        fine = 2 if width * height <= _SMOOTHED_PIXELS else 1
        projected = self.pose.project(self._vertices, camera, width * fine, height * fine)
        face, nearness = rasterise(projected, self._corners, width * fine, height * fine)
        hit = face >= 0
        normals = self._normals(face[hit]) @ camera.turn.T
        light, colour = np.zeros(face.shape, np.float32), np.full(face.shape, CLEAR)
        light[hit] = _lit(normals) * (0.86 + 0.14 * nearness[hit].clip(-1, 1))
        light *= _shadows(nearness, fine)
        colouring = camera.colouring % self.colourings
        colour[hit] = self._colours(face[hit], normals[:, 2] < -0.02, colouring)

        total, count = (np.add.reduce(_blocks(each, fine)) for each in (light, hit.astype(np.float32)))
        # Pixels that are partly covered are darker, which smooths the outline.
        light, covered = total / np.maximum(np.sqrt(count) * fine, 1), count > 0
        shading = Shading(light, covered, np.maximum.reduce(_blocks(colour, fine)), np.zeros_like(covered))
        if self.highlights and colouring == _DEFECTS:
            self._outline(shading, camera, np.minimum.reduce(_blocks(nearness, fine)))
        return shading

    def _outline(self, shading: Shading, camera: Camera, nearness: Array) -> None:
        height, width = nearness.shape
        projected = self.pose.project(self._placed, camera, width, height)
        slack = 3 / self.pose.scale(camera, width, height)
        for highlight in self.highlights:
            visible, hidden = outline(highlight, projected, nearness - slack)
            # What is hidden shows through faintly, unless there is so much that it would cover the shape.
            hidden &= hidden.sum() < 0.2 * shading.covered.sum()
            # Faces that show in their colour need no outline, and keep their shading.
            is_filled = shading.colour == highlight.colour
            shading.outlined[is_filled] = True
            visible &= is_filled.sum() < _ENOUGH_PIXELS
            for pixels, light in ((hidden & ~shading.outlined, 0.4), (visible, 1.0)):
                shading.light[pixels], shading.colour[pixels] = light, highlight.colour
                shading.covered[pixels] = shading.outlined[pixels] = True

    def _colours(self, faces: Array, is_back: Array, colouring: int) -> Array | int:
        if colouring == _COMPONENTS and self._components is not None:
            return palette.of_classes(self._components[faces])
        if colouring == _PLAIN or self._fills is None:
            return CLEAR
        fills = self._fills[faces]
        return np.where(is_back & (fills == _GREY), _BACK, fills)

    def _normals(self, faces: Array) -> Array:
        """Only of the faces in view, which in a small picture are few of all."""
        a, b, c = self._vertices.T[self._corners[:, faces]]
        normals = np.cross(b - a, c - a)
        unit: Array = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
        return unit


def _drawable(vertices: Array, faces: Array) -> Array:
    if faces.size and faces.min() >= 0 and faces.max() < len(vertices) and np.isfinite(vertices).all():
        return np.ones(len(faces), bool)
    kept = np.asarray(((faces >= 0) & (faces < len(vertices))).all(axis=1))
    kept[kept] = np.isfinite(vertices[faces[kept]]).all(axis=(1, 2))
    return kept


def _lit(normals: Array) -> Array:
    """Both sides of a face are lit alike, since many meshes are not oriented."""
    normals = normals * np.where(normals[:, 2:] < 0, -1, 1)
    diffuse = np.maximum(normals @ _KEY_LIGHT, 0)
    light: Array = 0.12 + 0.12 * normals[:, 2] + 0.62 * diffuse + 0.22 * np.maximum(normals @ _GLINT, 0) ** 24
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


def _blocks(image: Array, size: int) -> list[Array]:
    """The pixels of each square of this size, as that many smaller images."""
    return [image[y::size, x::size] for y in range(size) for x in range(size)]


def _coarsened(vertices: Array, corners: Array) -> tuple[Array, Array, Array]:
    """Merges the vertices in each cell of a grid that is about as fine as a terminal's pixels.

    Returns the new vertices and corners, and which faces are left.
    """
    x, y, z = ((vertices + 1) * (_GRID / 2) + 1).astype(np.intp).clip(0, _GRID + 1)
    _, cell = np.unique((x * (_GRID + 2) + y) * (_GRID + 2) + z, return_inverse=True)
    merged = np.array([np.bincount(cell, axis) for axis in vertices]) / np.bincount(cell)
    a, b, c = corners = cell[corners]
    left = (a != b) & (b != c) & (c != a)
    return merged.astype(np.float32), np.ascontiguousarray(corners[:, left]), left
