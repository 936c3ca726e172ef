"""Where a shape is seen from. x points right, y up and z at the viewer; the projection is parallel."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

FARTHEST = 1000
"""A point further from a shape than this many of its radii is drawn at this distance."""

_ZOOM_RANGE = (0.5 / FARTHEST, 32.0)
_STRAY_SIZES = 2
_MARGIN = 0.94
_POSE_POINTS = 10_000


def rotation(right: float, down: float) -> Array:
    """Turns the near side of a shape to the right and down, by degrees."""
    (sin_y, cos_y), (sin_x, cos_x) = ((math.sin(a), math.cos(a)) for a in map(math.radians, (right, down)))
    about_y = np.array([[cos_y, 0, sin_y], [0, 1, 0], [-sin_y, 0, cos_y]])
    about_x = np.array([[1, 0, 0], [0, cos_x, -sin_x], [0, sin_x, cos_x]])
    turn: Array = about_x @ about_y
    return turn


def facing(direction: Array) -> Array:
    """The turn that points this direction at the viewer."""
    x, y, z = map(float, direction)
    return rotation(-math.degrees(math.atan2(x, z)), math.degrees(math.atan2(y, math.hypot(x, z))))


@dataclass(frozen=True, eq=False)
class Camera:
    """The user's changes to a picture's first view."""

    turn: Array = field(default_factory=lambda: np.eye(3))
    zoom: float = 1.0
    centre: tuple[float, float] = (0.0, 0.0)
    target: Array = field(default_factory=lambda: np.zeros(3))
    """The point about which it turns."""
    colouring: int = 0
    layer: int = 0
    """Which of a stack of images is shown, such as the slices through a volume."""

    def turned(self, right: float, down: float) -> Camera:
        return replace(self, turn=rotation(right, down) @ self.turn)

    def zoomed(self, factor: float) -> Camera:
        return replace(self, zoom=min(max(self.zoom * factor, _ZOOM_RANGE[0]), _ZOOM_RANGE[1]))

    def panned(self, right: float, down: float) -> Camera:
        x, y = np.clip([self.centre[0] + right / self.zoom, self.centre[1] - down / self.zoom], -1, 1)
        return replace(self, centre=(float(x), float(y)))


class Pose:
    """Centres a shape in the unit ball and turns its broad side to the viewer, so that holes show."""

    def __init__(self, points: Array, like: Pose | None = None) -> None:
        """`points` are finite, and there is at least one. With `like`, it is turned as that shape is."""
        points = _without_strays(np.ascontiguousarray(points.T, np.float64))
        self._unit = float(np.abs(points).max()) or 1.0
        shrunk = points.T / self._unit
        self._axes: Array = like._axes if like else _first_view(shrunk[:: len(shrunk) // _POSE_POINTS + 1])
        turned = self._axes @ shrunk.T
        low, high = turned.min(axis=1, keepdims=True), turned.max(axis=1, keepdims=True)
        self._centre = (low + high) / 2
        self._radius = math.sqrt(np.square(turned - self._centre).sum(axis=0).max()) or 1.0
        self._height = max(float(high[1, 0] - low[1, 0]) / 2 / self._radius, 0.6)

    def place(self, points: Array) -> Array:
        """(n, 3) points of the shape, as (3, n) in the unit ball."""
        with np.errstate(all="ignore"):
            placed: Array = (self._axes @ (points / np.float64(self._unit)).T - self._centre) / self._radius
            if not np.abs(placed).max() < FARTHEST / 2:
                placed = np.nan_to_num(placed)
                placed /= np.maximum(np.abs(placed).max(axis=0) / (FARTHEST / 2), 1)
        return placed.astype(np.float32)

    def scale(self, camera: Camera, width: int, height: int) -> float:
        """Pixels to the shape's radius."""
        return _MARGIN * camera.zoom * min(width, height / self._height) / 2

    def project(self, placed: Array, camera: Camera, width: int, height: int) -> Array:
        """Rows of x and y in pixels from the top left, and nearness, from -1 to 1 within the shape."""
        scale = self.scale(camera, width, height)
        matrix = np.diag([scale, -scale, 1]) @ camera.turn
        origin = [[width / 2 - camera.centre[0] * scale], [height / 2 + camera.centre[1] * scale], [0]]
        projected: Array = matrix.astype(np.float32) @ placed
        projected += (origin - matrix @ camera.target[:, None]).astype(np.float32)
        return projected


def _without_strays(points: Array) -> Array:
    """Leaves out the far ones of (3, n) points, since one of them would shrink the shape to a few pixels.

    The shape is the box from the 1st to the 99th percentile of each axis.
    """
    ranked = np.sort(points[:, :: points.shape[1] // _POSE_POINTS + 1], axis=1)
    if ranked.shape[1] < 8:
        return points
    trimmed = max(ranked.shape[1] // 100, 1)
    low, high = ranked[:, trimmed, None], ranked[:, -1 - trimmed, None]
    with np.errstate(over="ignore"):
        reach = _STRAY_SIZES * (high - low).max()
        is_near = ((points >= low - reach) & (points <= high + reach)).all(axis=0)
    return points[:, is_near] if reach and not is_near.all() else points


def _first_view(points: Array) -> Array:
    centred = points - points.mean(axis=0)
    covariance = centred.T @ centred
    spread = np.sqrt(np.diag(covariance))
    slants = np.sort((np.abs(covariance) / (np.outer(spread, spread) + 1e-30))[np.triu_indices(3, 1)])
    principal = np.linalg.eigh(covariance).eigenvectors
    box, principal_box = (np.ptp(each, axis=0).prod() for each in (centred, centred @ principal))
    if slants[2] <= 0.1 or slants[1] <= 0.02 or box < 0.8 * principal_box:
        # It was modelled along the axes, so y is most likely up. That is kept unless it hides the broad side.
        thin, middle, _ = np.argsort(spread)
        if spread[thin] >= 0.6 * spread[middle]:
            return rotation(-30, 20)
        axes = [rotation(-90, 0), rotation(0, 90), np.eye(3)][thin]
    else:
        widest = principal.T[:0:-1]
        long, middle = (axis * np.sign(axis[np.abs(axis).argmax()]) for axis in widest)
        axes = np.array([long, middle, np.cross(long, middle)])
    view: Array = rotation(-12, -34) @ axes
    return view
