"""A small picture of a mesh or a cloud, for reports and notebooks."""

from __future__ import annotations

import base64
import io
import math
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shardwright.geometry.render import Camera, Renderer
from shardwright.geometry.signature import Shape, moments_of

SIZE = 192

_DRAWN_SIZE = 2 * SIZE
_DISTANCE = 4.0
_FORWARD = -np.array([0.5, 0.42, 0.757]) / math.hypot(0.5, 0.42, 0.757)
_RIGHT = np.cross(_FORWARD, [0, 1, 0]) / np.linalg.norm(np.cross(_FORWARD, [0, 1, 0]))
_AXES = np.array([_RIGHT, np.cross(_FORWARD, _RIGHT), _FORWARD])
_FRONT, _BACK, _STRAY = np.array([0.68, 0.8, 0.98]), np.array([1.0, 0.5, 0.35]), (215, 50, 30, 255)
_MOST_POINTS = 50_000


def thumbnail(shape: Shape, *, posed: bool = False, defects: bool = False) -> str | None:
    """A `data:` URL, or None for a shape without size. y is up.

    With `posed` it is laid along its principal axes, so that copies look alike. With `defects` the backs of
    faces are orange, and unreferenced vertices red.
    """
    if not len(shape.vertices) or (moments := moments_of(shape)) is None:
        return None
    points = (shape.vertices - moments.centre) / moments.radius
    is_used = np.bincount(shape.faces.ravel(), minlength=len(points)) > 0
    if posed:
        axes = np.linalg.eigh(moments.covariance)[1][:, ::-1]
        # An axis has two ends. The moments along a slanted line choose among them alike for every copy.
        turns = (axes * signs for signs in product((1, -1), repeat=3))
        points = points @ max(turns, key=lambda turn: moments.lean(turn @ _FORWARD))
    seen = points if defects or not len(shape.faces) else points[is_used]
    centre = (seen.min(axis=0) + seen.max(axis=0)) / 2
    points = ((points - centre) / np.linalg.norm(seen - centre, axis=1).max()).astype(np.float32)
    camera = Camera(_AXES, -_DISTANCE * _FORWARD, 0.48 * _DRAWN_SIZE * (_DISTANCE**2 - 1) ** 0.5, _DRAWN_SIZE)
    if len(shape.faces):
        pixels = _surface(points, shape.faces, camera, defects)
        if defects:
            _dots(pixels, points[~is_used], camera, _STRAY)
    else:
        pixels = np.zeros((_DRAWN_SIZE, _DRAWN_SIZE, 4), np.uint8)
        _dots(pixels, points, camera)
    file = io.BytesIO()
    Image.fromarray(pixels).resize((SIZE, SIZE), Image.Resampling.BOX).save(file, "webp", quality=80)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def _surface(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], camera: Camera, backs: bool
) -> NDArray[np.uint8]:
    renderer = Renderer(vertices, faces)
    view = renderer.view(camera)
    pixels, tints = renderer.shaded(view), np.tile(_FRONT, (len(faces) + 1, 1))
    if backs:
        a, b, c = vertices[faces.T]
        tints[1:][(np.cross(b - a, c - a) * (a - camera.position)).sum(axis=1) > 0] = _BACK
    pixels[..., :3] = pixels[..., :3] * tints[view.hits]
    return pixels


def _dots(
    pixels: NDArray[np.uint8], points: NDArray[np.float32], camera: Camera, colour: tuple[int, ...] = ()
) -> None:
    """Without a colour, the farther ones are paler."""
    seen = (points[:: len(points) // _MOST_POINTS + 1] - camera.position) @ camera.axes.T
    if not len(seen):
        return
    x, y, depth = seen[np.argsort(-seen[:, 2])].T
    pale = ((depth - depth.min()) / (np.ptp(depth) or 1))[:, None]
    colours = np.array(colour or (25, 60, 130, 255) + pale * (160, 145, 110, 0))
    width = int(np.clip(250 / len(seen) ** 0.5, 2, 7))
    down, right = np.indices((width, width)).reshape(2, 1, -1)
    rows, columns = ((at / depth * camera.focal + (camera.size - width) / 2).astype(int) for at in (y, x))
    rows, columns = (at.clip(0, camera.size - 1) for at in (rows[:, None] + down, columns[:, None] + right))
    pixels[rows, columns] = colours.reshape(-1, 1, 4)
