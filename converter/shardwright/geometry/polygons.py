"""Polygons to triangles: n - 2 for n corners, with the polygon's winding and no new vertex."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.findings import Code, Severity
from shardwright.geometry.jit import kernel

MAX_CONCAVE_CORNERS = 20_000

POLYGON_TOO_COMPLEX = Code(
    "polygon-too-complex",
    Severity.ERROR,
    f"A concave face has more than {MAX_CONCAVE_CORNERS:,} corners, or crosses itself many times.",
    "Export the mesh with triangulated faces.",
)

# A simple polygon needs about three ear tests a corner. One that crosses itself can need n a corner.
_EAR_TESTS_A_CORNER = 32
# Twice an area that counts as none, in a polygon scaled to a size of about 1.
_FLAT = 1e-14
_UNTESTED, _NO_EAR, _CLIPPED = range(3)


def triangulate(
    vertices: NDArray[np.float32], corners: NDArray[np.int32], sizes: NDArray[np.int64]
) -> NDArray[np.int32]:
    """The triangles of polygons, in their order. Polygon i is the next `sizes[i]` items of `corners`.

    Every size must be 3 or more, every corner in range and every position finite.
    """
    if len(corners) == 3 * len(sizes):
        return corners.reshape(-1, 3)
    vertices = np.require(vertices, np.float32, "CAW")
    corners = np.require(corners, np.int32, "CAW")
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    triangles = np.empty((len(corners) - 2 * len(sizes), 3), np.int32)
    _split(vertices, corners, bounds, np.arange(len(sizes)), triangles)

    # A diagonal that is an edge already would join four faces. Starting a corner later gives another.
    clashing = _polygons_with_taken_diagonals(corners, bounds, triangles, len(vertices))
    if len(clashing):
        _split(vertices, _following(corners, bounds), bounds, clashing, triangles)
    return triangles


def _split(
    vertices: NDArray[np.float32],
    corners: NDArray[np.int32],
    bounds: NDArray[np.int64],
    polygons: NDArray[np.int64],
    triangles: NDArray[np.int32],
) -> None:
    """Fill these polygons' rows. In all but a polygon's last, the edge from corner 2 to 0 is a diagonal."""
    normals = np.zeros((len(polygons), 3))
    folded = np.zeros(len(polygons), np.bool_)
    _fan(vertices, corners, bounds, polygons, triangles, normals, folded)
    if not folded.any():
        return
    polygons, normals = polygons[folded], normals[folded]
    sizes = bounds[polygons + 1] - bounds[polygons]
    if sizes.max() > MAX_CONCAVE_CORNERS:
        raise POLYGON_TOO_COMPLEX.error(
            f"face {polygons[sizes.argmax()] + 1:,} is concave and has {sizes.max():,} corners"
        )
    starts = np.cumsum(sizes) - sizes
    ring = corners[np.repeat(bounds[polygons] - starts, sizes) + np.arange(sizes.sum())]
    flat = _flatten(vertices[ring].astype(np.float64), starts, sizes, normals)
    before, after, state = np.empty((3, sizes.max()), np.int64)
    for polygon, start, size in zip(polygons.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        rows = triangles[bounds[polygon] - 2 * polygon :]
        own = slice(start, start + size)
        if not _clip_ears(flat[own], ring[own], before, after, state, rows):
            raise POLYGON_TOO_COMPLEX.error(f"face {polygon + 1:,} crosses itself many times")


def _flatten(
    points: NDArray[np.float64],
    starts: NDArray[np.int64],
    sizes: NDArray[np.int64],
    normals: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Each polygon as seen against its normal, so that it runs anticlockwise."""
    normals = normals / np.abs(normals).max(axis=1, keepdims=True)
    right = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    axes = np.repeat(np.stack([right, np.cross(normals, right)], axis=1), sizes, axis=0)
    offsets = points - np.repeat(points[starts], sizes, axis=0)
    flat = (axes * offsets[:, None]).sum(axis=2)
    # Scaling by a power of two rounds nothing.
    _, exponents = np.frexp(np.maximum.reduceat(np.abs(flat), starts))
    scaled: NDArray[np.float64] = np.ldexp(flat, -np.repeat(exponents, sizes, axis=0))
    return scaled


def _following(corners: NDArray[np.int32], bounds: NDArray[np.int64]) -> NDArray[np.int32]:
    """For each corner, the next one round its polygon."""
    following = np.roll(corners, -1)
    following[bounds[1:] - 1] = corners[bounds[:-1]]
    return following


def _polygons_with_taken_diagonals(
    corners: NDArray[np.int32], bounds: NDArray[np.int64], triangles: NDArray[np.int32], vertex_count: int
) -> NDArray[np.int64]:
    def edges(one: NDArray[np.int32], other: NDArray[np.int32]) -> NDArray[np.int64]:
        return np.minimum(one, other).astype(np.int64) * vertex_count + np.maximum(one, other)

    row_ends = bounds[1:] - 2 * np.arange(1, len(bounds))
    rows = np.delete(np.arange(len(triangles)), row_ends - 1)
    diagonals = edges(triangles[rows, 2], triangles[rows, 0])
    sides = edges(corners, _following(corners, bounds))
    # Diagonals are odd here, so each sorts directly after any equal side or diagonal.
    both = np.sort(np.concatenate([2 * sides, 2 * diagonals + 1]))
    if not ((both[:-1] | 1 == both[1:]).any()):
        return np.empty(0, np.int64)
    taken = np.ones(len(diagonals), np.bool_)
    taken[np.unique(diagonals, return_index=True)[1]] = False
    taken |= np.isin(diagonals, sides)
    return np.unique(np.searchsorted(row_ends, rows[taken], side="right"))


@kernel
def _cross(vertices: NDArray[np.float32], a: int, b: int, c: int) -> tuple[float, float, float]:
    x, y, z = np.float64(vertices[a, 0]), np.float64(vertices[a, 1]), np.float64(vertices[a, 2])
    ux, uy, uz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
    vx, vy, vz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@kernel
def _fan(
    vertices: NDArray[np.float32],
    corners: NDArray[np.int32],
    bounds: NDArray[np.int64],
    polygons: NDArray[np.int64],
    triangles: NDArray[np.int32],
    normals: NDArray[np.float64],
    folded: NDArray[np.bool_],
) -> None:
    """Fan each polygon from its first corner. That is right unless a triangle faces away or is flat."""
    for index in range(len(polygons)):
        polygon = polygons[index]
        first, last = bounds[polygon], bounds[polygon + 1] - 1
        nx = ny = nz = 0.0
        for corner in range(first + 1, last):
            a, b, c = corners[first], corners[corner], corners[corner + 1]
            row = corner - 1 - 2 * polygon
            triangles[row, 0], triangles[row, 1], triangles[row, 2] = a, b, c
            x, y, z = _cross(vertices, a, b, c)
            nx, ny, nz = nx + x, ny + y, nz + z
        normals[index, 0], normals[index, 1], normals[index, 2] = nx, ny, nz
        if last - first > 2 and (nx != 0 or ny != 0 or nz != 0):
            for corner in range(first + 1, last):
                x, y, z = _cross(vertices, corners[first], corners[corner], corners[corner + 1])
                if x * nx + y * ny + z * nz <= 0:
                    folded[index] = True


@kernel
def _turn(flat: NDArray[np.float64], a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle: positive where it turns left."""
    x, y = flat[a, 0], flat[a, 1]
    turn: float = (flat[b, 0] - x) * (flat[c, 1] - y) - (flat[b, 1] - y) * (flat[c, 0] - x)
    return turn


@kernel
def _coincide(flat: NDArray[np.float64], a: int, b: int) -> bool:
    same: bool = flat[a, 0] == flat[b, 0] and flat[a, 1] == flat[b, 1]
    return same


@kernel
def _is_spike(flat: NDArray[np.float64], a: int, b: int, c: int) -> bool:
    """Whether the outline stands still at b, or turns straight back."""
    x, y = flat[b, 0], flat[b, 1]
    backwards: bool = (flat[a, 0] - x) * (flat[c, 0] - x) + (flat[a, 1] - y) * (flat[c, 1] - y) >= 0
    return backwards and abs(_turn(flat, a, b, c)) <= _FLAT


@kernel
def _is_ear(
    flat: NDArray[np.float64],
    before: NDArray[np.int64],
    after: NDArray[np.int64],
    state: NDArray[np.int64],
    b: int,
) -> bool:
    a, c = before[b], after[b]
    if _turn(flat, a, b, c) <= _FLAT:
        return False
    for other in range(len(flat)):
        outside = _turn(flat, c, a, other) < -_FLAT or state[other] == _CLIPPED
        if outside or _turn(flat, a, b, other) < -_FLAT or _turn(flat, b, c, other) < -_FLAT:
            continue
        if other == b or _coincide(flat, other, a) or _coincide(flat, other, c):
            continue
        if not _coincide(flat, other, b):
            return False
        # The outline passes b twice, as at the bridge to a hole. The other pass must keep out of the ear.
        arriving = min(_turn(flat, a, b, before[other]), _turn(flat, b, c, before[other]))
        leaving = min(_turn(flat, a, b, after[other]), _turn(flat, b, c, after[other]))
        if max(arriving, leaving) > _FLAT or min(arriving, leaving) >= -_FLAT:
            return False
    return True


@kernel
def _clip_ears(
    flat: NDArray[np.float64],
    ring: NDArray[np.int32],
    before: NDArray[np.int64],
    after: NDArray[np.int64],
    state: NDArray[np.int64],
    triangles: NDArray[np.int32],
) -> bool:
    """Cut corners off one by one, in quadratic time. False if the polygon is too tangled for that."""
    size = len(ring)
    for corner in range(size):
        before[corner], after[corner], state[corner] = (corner - 1) % size, (corner + 1) % size, _UNTESTED
    tests_left = _EAR_TESTS_A_CORNER * size
    start = size - 1
    for row in range(size - 2):
        # Spikes go first: they cover nothing, and they hide which side of the outline is inside.
        tip, flattest, corner = -1, start, start
        for _ in range(size - row):
            if _is_spike(flat, before[corner], corner, after[corner]):
                tip = corner
                break
            corner = after[corner]

        # A cut changes only its neighbours, unless the outline touches itself: a second lap tests afresh.
        least = np.inf
        for step in range(2 * (size - row) if tip < 0 else 0):
            if state[corner] == _UNTESTED or step >= size - row:
                tests_left -= 1
                if _is_ear(flat, before, after, state, corner):
                    tip = corner
                    break
                state[corner] = _NO_EAR
                area = abs(_turn(flat, before[corner], corner, after[corner]))
                if area < least:
                    least, flattest = area, corner
            corner = after[corner]
        if tests_left < 0:
            return False
        if tip < 0:
            tip = flattest

        a, c = before[tip], after[tip]
        triangles[row, 0], triangles[row, 1], triangles[row, 2] = ring[a], ring[tip], ring[c]
        after[a], before[c] = c, a
        state[a], state[tip], state[c] = _UNTESTED, _CLIPPED, _UNTESTED
        start = after[c]
    return True
