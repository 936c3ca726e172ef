"""Polygons to triangles: n - 2 for n corners, with the polygon's winding and no new vertex."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native
from shardwright.model.findings import FindingKind, Severity

MAX_CONCAVE_CORNERS = 20_000

POLYGON_TOO_COMPLEX = FindingKind(
    "polygon-too-complex",
    Severity.ERROR,
    f"A concave face has more than {MAX_CONCAVE_CORNERS:,} corners, or crosses itself many times.",
    "Export the mesh with triangulated faces.",
    skippable=True,
)


def triangulate(
    vertices: NDArray[np.float32], corners: NDArray[np.int32], sizes: NDArray[np.int64]
) -> NDArray[np.int32]:
    """The triangles of polygons, in their order. Polygon i is the next `sizes[i]` items of `corners`.

    Every size must be 3 or more, every corner in range and every position finite.
    """
    if len(corners) == 3 * len(sizes):
        return corners.reshape(-1, 3)
    vertices = np.require(vertices, np.float32, ["C", "A"])
    corners = np.require(corners, np.int32, ["C", "A"])
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    triangles = np.empty((len(corners) - 2 * len(sizes), 3), np.int32)
    _split(vertices, corners, bounds, np.arange(len(sizes)), triangles)

    # A diagonal that is already an edge would have four faces, so such a polygon is cut from another corner.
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
    indices, rows = corners.view(np.uint32), triangles.view(np.uint32)
    native.run("fans", vertices, indices, bounds, polygons, rows, normals, folded.view(np.uint8))
    if not folded.any():
        return
    polygons, normals = polygons[folded], normals[folded]
    sizes = bounds[polygons + 1] - bounds[polygons]
    if sizes.max() > MAX_CONCAVE_CORNERS:
        raise POLYGON_TOO_COMPLEX.error(
            f"face {polygons[sizes.argmax()] + 1:,} is concave and has {sizes.max():,} corners"
        )
    starts = np.cumsum(sizes) - sizes
    ring = indices[np.repeat(bounds[polygons] - starts, sizes) + np.arange(sizes.sum())]
    flat = _flatten(vertices[ring].astype(np.float64), starts, sizes, normals)
    before, after, state = np.empty((3, sizes.max()), np.int64)
    for polygon, start, size in zip(polygons.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        own = slice(start, start + size)
        if native.run(
            "ears", flat[own], ring[own], before, after, state, rows[bounds[polygon] - 2 * polygon :]
        ):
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
    # Scaling by a power of two is exact.
    _, exponents = np.frexp(np.maximum.reduceat(np.abs(flat), starts))
    scaled: NDArray[np.float64] = np.ldexp(flat, -np.repeat(exponents, sizes, axis=0), order="C")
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
