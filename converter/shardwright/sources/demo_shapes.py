"""Smooth closed surfaces whose genus is known by construction."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Mesh = tuple[NDArray[np.float64], NDArray[np.int64]]

_TUBE = 0.42
"""A ring's thickness, beside a radius of 1."""
_JOINT = 1 + 0.3 * _TUBE
"""How far from its centre a ring is cut open to meet its neighbour."""


def surface(genus: int, vertices: float) -> Mesh:
    """An outward-facing surface in the unit ball, with about that many vertices. Never change it."""
    # Resolutions come in steps, so that a few cached surfaces serve a whole dataset.
    return _surface(genus, max(2, round((vertices / max(genus, 1) / 8) ** 0.5)))


@lru_cache(maxsize=256)
def _surface(genus: int, detail: int) -> Mesh:
    vertices, faces = _rings(genus, 4 * detail, 2 * detail) if genus else _ball(4 * detail, 2 * detail)
    vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    return vertices / np.linalg.norm(vertices, axis=1).max(), faces


def _ball(around: int, across: int) -> Mesh:
    """Circles of latitude, closed by a fan at each pole."""
    longitude, latitude = np.meshgrid(_turn(around), np.linspace(-1, 1, across + 2)[1:-1] * np.pi / 2)
    circles = _revolve(np.cos(latitude), np.sin(latitude), longitude)
    grid = np.arange(len(circles)).reshape(across, around)
    south, north = np.full((1, around), grid.size), np.full((1, around), grid.size + 1)
    faces = _triangles(_quads(np.vstack([south, grid, north]))[:-around])
    return np.vstack([circles, [(0, 0, -1), (0, 0, 1)]]), faces[
        (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    ]


def _rings(count: int, around: int, across: int) -> Mesh:
    """Tori in a row. Each loses a disc where it faces a neighbour, and a tube joins the two rims."""
    longitude, latitude = np.meshgrid(_turn(around), _turn(across))
    ring = _revolve(1 + _TUBE * np.cos(latitude), _TUBE * np.sin(latitude), longitude)
    grid = np.arange(len(ring)).reshape(across, around)
    quads = _quads(grid)
    right, left = ((side * ring[quads, 0] > _JOINT).any(axis=1) for side in (1, -1))
    start, end = _rim(quads[right])
    facing = grid[:, (around // 2 - np.arange(around)) % around].ravel() + len(ring)
    tube = np.stack([start, end, facing[end], facing[start]], axis=1)
    parts = []
    for number in range(count):
        opened = (left & (number > 0)) | (right & (number < count - 1))
        parts.append(quads[~opened] + number * len(ring))
        if number < count - 1:
            parts.append(tube + number * len(ring))
    vertices = np.vstack([ring + np.array([2 * _JOINT * number, 0, 0]) for number in range(count)])
    used, corners = np.unique(np.vstack(parts), return_inverse=True)
    quads = corners.reshape(-1, 4)
    return _smooth(vertices[used], quads, rounds=min(across**2 // 60, 12)), _triangles(quads)


def _turn(steps: int) -> NDArray[np.float64]:
    return np.linspace(0, 2 * np.pi, steps, endpoint=False)


def _revolve(
    radius: NDArray[np.float64], height: NDArray[np.float64], angle: NDArray[np.float64]
) -> NDArray[np.float64]:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=-1).reshape(-1, 3)


def _quads(grid: NDArray[np.int64]) -> NDArray[np.int64]:
    """The cells of a grid that wraps round in both directions, row by row."""
    steps = [(0, 0), (0, -1), (-1, -1), (-1, 0)]
    return np.stack([np.roll(grid, step, axis=(0, 1)).ravel() for step in steps], axis=1)


def _triangles(quads: NDArray[np.int64]) -> NDArray[np.int64]:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _rim(quads: NDArray[np.int64]) -> NDArray[np.int64]:
    """The starts and the ends of the edges round a patch."""
    edges = set(zip(quads.ravel().tolist(), np.roll(quads, -1, axis=1).ravel().tolist(), strict=True))
    return np.array(sorted(edge for edge in edges if edge[::-1] not in edges)).T


def _smooth(vertices: NDArray[np.float64], quads: NDArray[np.int64], rounds: int) -> NDArray[np.float64]:
    start, end = quads.ravel(), np.roll(quads, -1, axis=1).ravel()
    neighbours = np.bincount(start)[:, None]
    for _ in range(rounds):
        sums = np.stack([np.bincount(start, axis[end]) for axis in vertices.T], axis=1)
        vertices = 0.3 * vertices + 0.7 * sums / neighbours
    return vertices
