"""Works out some hundred values of each training target again, from the sample's mesh."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.json_values import parse_json
from shardwright.geometry.grid import Grid, touched_cells
from shardwright.geometry.interior import Interior
from shardwright.geometry.render import Camera, Renderer
from shardwright.geometry.tree import TriangleTree
from shardwright.model import targets
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTICES

_TESTED = 256
_TOLERANCE = 1e-4
"""As a share of the mesh's size, besides the rounding of the stored values."""
_WRONG_VOTES = 0.1
"""Where signs are votes, moving the shape or rounding a point can change a few."""


class MeshProbe:
    """Each check gives the cause, or None if the member is right or is laid out in some other way."""

    def __init__(self, sample: Sample) -> None:
        self._members, self._arrays = sample.members, sample.arrays()
        self._tree = TriangleTree(self._arrays[VERTICES], self._arrays[FACES])
        self._interior: Interior | None = None

    def sdf(self, rows: NDArray[Any]) -> str | None:
        if not has_rows(rows, "f", 4):
            return None
        return self._distances(rows[_spread(len(rows)), :3], rows[:, 3])

    def sdf_grid(self, values: NDArray[Any]) -> str | None:
        grid = Grid.from_frame(self._arrays.get(targets.SDF_GRID_FRAME))
        if not grid or values.dtype.kind != "f" or values.shape != grid.shape:
            return None
        return self._distances(grid.centres(_spread(values.size)), values.ravel())

    def occupancy(self, inside: NDArray[Any]) -> str | None:
        points: Any = self._arrays.get(targets.OCCUPANCY_POINTS)
        if not has_rows(points, "f", 3) or inside.dtype != bool or inside.shape != (len(points),):
            return None
        return self._sides(points[_spread(len(points))], inside[_spread(len(points))])

    def sharp(self, rows: NDArray[Any]) -> str | None:
        return self._on_surface(rows[_spread(len(rows)), :3]) if has_rows(rows, "f", 6) else None

    def voxels(self, stored: NDArray[Any]) -> str | None:
        grid = Grid.from_frame(self._arrays.get(targets.VOXELS_FRAME))
        if not grid or not (
            has_rows(stored, "iu", 3) or (stored.dtype == bool and stored.shape == grid.shape)
        ):
            return None
        # Cubes that are a little smaller and a little larger allow for rounding.
        within, around = (
            np.flatnonzero(touched_cells(self._tree.vertices, self._tree.faces, grid, reach))
            for reach in (0.49, 0.51)
        )
        if stored.dtype == bool:
            lacking, free = (~stored.ravel()[within]).sum(), np.setdiff1d(_spread(stored.size), around)
            cause = self._sides(grid.centres(free), stored.ravel()[free])
        elif stored.min() < 0 or stored.max() >= grid.shape[0]:
            return f"it names cells beyond the {grid.shape[0]} along a side"
        else:
            numbers = np.ravel_multi_index(tuple(stored.T), grid.shape)
            lacking, extra = (
                np.isin(within, numbers, invert=True).sum(),
                np.isin(numbers, around, invert=True).sum(),
            )
            cause = f"the surface does not touch {extra:,} of its cells" if extra else None
        return f"it lacks {lacking:,} of the cells that the surface touches" if lacking else cause

    def depth(self, depth: NDArray[Any]) -> str | None:
        try:
            cameras = parse_json(self._members[targets.CAMERAS])  # type: ignore[arg-type]
            inverse = np.linalg.inv(intrinsics := np.reshape(cameras["intrinsics"], (len(depth), 3, 3)))
            to_world = np.reshape(cameras["camera_to_world"], (len(depth), 4, 4)).astype(float)
            seen = np.flatnonzero(depth)
            view, row, column = pixels = np.unravel_index(seen[_spread(len(seen))], depth.shape)
        except (KeyError, TypeError, ValueError):
            return None
        rays = np.einsum("nij,jn->ni", inverse[view], [column + 0.5, row + 0.5, np.ones(len(row))])
        points = np.einsum("nij,nj->ni", to_world[view, :3, :3], rays * depth[pixels][:, None])
        blank = np.flatnonzero(~depth.any(axis=(1, 2)))
        if lost := sum(self._is_seen(intrinsics[one], to_world[one], depth.shape[1:]) for one in blank):
            return f"{lost} of its {len(depth)} views are blank, though their cameras see the mesh"
        return self._on_surface(points + to_world[view, :3, 3])

    def _is_seen(self, intrinsics: NDArray[Any], to_world: NDArray[Any], shape: tuple[int, ...]) -> bool:
        """Whether a camera like ours, with all of the mesh in its frame, has it on any pixel."""
        camera = Camera(to_world[:3, :3].T, to_world[:3, 3], float(intrinsics[0, 0]), shape[0])
        if shape[0] != shape[1] or not np.allclose(camera.intrinsics(), intrinsics):
            return False
        vertices, faces = self._tree.vertices, self._tree.faces
        with np.errstate(all="ignore"):
            x, y, z = camera.axes @ (vertices[np.unique(faces)] - camera.position).T
            in_frame = (z > 0) & (np.maximum(abs(x), abs(y)) * abs(camera.focal) < 0.51 * camera.size * z)
        return bool(in_frame.all() and Renderer(vertices, faces).view(camera).hits.any())

    def _distances(self, points: NDArray[Any], values: NDArray[Any]) -> str | None:
        """Distances may be unsigned, or cut off at a largest value."""
        if not np.isfinite(values).all() or not np.isfinite(points).all():
            return None  # Another check reports it.
        stored, slack = values[_spread(len(values))].astype(float), self._slack(points, values.dtype)
        true = self._tree.nearest(points).distances
        cut = np.minimum(true, np.where(stored < 0, -float(values.min()), float(values.max())))
        if wrong := np.count_nonzero(np.abs(np.abs(stored) - (cut if values.any() else true)) > slack):
            worst = np.abs(np.abs(stored) - true).max()
            return f"{wrong} of {len(points)} distances tested are wrong, by up to {worst:.3g}"
        return self._sides(points, stored < 0) if values.min() < 0 else None

    def _sides(self, points: NDArray[Any], inside: NDArray[np.bool_]) -> str | None:
        if not np.isfinite(points).all():
            return None
        interior = self._interior = self._interior or Interior(self._tree)
        distances = interior.signed_distances(points)
        wrong = np.count_nonzero(
            (np.abs(distances) > self._slack(points, points.dtype)) & ((distances < 0) != inside)
        )
        if wrong <= (0 if interior.is_exact else _WRONG_VOTES * len(points)):
            return None
        return f"{wrong} of {len(points)} points tested are said to lie on the wrong side of the surface"

    def _on_surface(self, points: NDArray[Any]) -> str | None:
        if not np.isfinite(points).all():
            return None
        distances = self._tree.nearest(points).distances
        if not (wrong := np.count_nonzero(distances > self._slack(points, np.float32))):
            return None
        return f"{wrong} of {len(points)} points tested are off the surface, by up to {distances.max():.3g}"

    def _slack(self, points: NDArray[Any], dtype: Any) -> float:
        size = float((self._tree.high - self._tree.low).max())
        rounding = max(float(np.finfo(dtype).eps), float(np.finfo(np.float32).eps))
        return _TOLERANCE * size + 4 * rounding * (size + float(np.abs(points).max(initial=0)))


def has_rows(array: NDArray[Any] | None, kinds: str, columns: int) -> bool:
    return (
        array is not None and array.dtype.kind in kinds and array.shape[1:] == (columns,) and len(array) > 0
    )


def _spread(count: int) -> NDArray[np.int64]:
    """Positions that are spread evenly, but follow no row or layer of a grid."""
    steps = np.arange(min(count, _TESTED))
    return steps if count <= _TESTED else (steps * 0.6180339887 % 1 * count).astype(np.int64)
