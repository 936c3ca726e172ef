"""`sdf`: points around the mesh with their exact distances to it, negative inside."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.grid import MAX_RESOLUTION
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import draw_points
from shardwright.model.sample import Sample
from shardwright.model.schema import MemberSpec, Role
from shardwright.model.targets import SDF, SDF_GRID, SDF_GRID_FRAME
from shardwright.steps.mesh_step import FRAME, MAX_ROWS, Bounds, MeshStep, Shape, are_numbers

_USUAL_COUNTS = {"near": 100_000, "uniform": 25_000}
_BYTES_A_ROW = 110


@dataclass(frozen=True)
class Sdf(MeshStep):
    near: int = None  # type: ignore[assignment]
    """Points of the surface, moved by Gaussian noise. By default 100,000, or none with `grid`."""
    uniform: int = None  # type: ignore[assignment]
    """Points anywhere within the bounds. By default 25,000, or none with `grid`."""
    sigmas: float | Sequence[float] = (0.005, 0.05)
    """Each gets an equal share of the near points, and of the sharp ones."""
    bounds: Bounds = None
    dtype: str = "float32"
    sharp: int = 0
    """Points of the sharp edges, moved like the near ones. A smooth shape gives points of its surface."""
    angle: float = 30
    grid: int = 0
    """The resolution of a grid of distances, which are measured at the centres of its cells."""
    signed: bool = True
    relative: bool = True
    """Whether the sigmas are shares of the longest side of the shape's box, or in the shape's own units."""

    name = "sdf"

    def __post_init__(self) -> None:
        self.require_count("grid", MAX_RESOLUTION, 0)
        for argument, usual in _USUAL_COUNTS.items():
            if getattr(self, argument) is None:
                object.__setattr__(self, argument, 0 if self.grid else usual)
        for argument in "near", "uniform", "sharp":
            self.require_count(argument, MAX_ROWS, 0)
        self.require(self._rows or self.grid, "near", "at least 1 if no other points are asked for")
        is_sigmas = are_numbers(self._sigmas) and min(self._sigmas, default=-1) >= 0
        self.require(is_sigmas, "sigmas", "numbers that are not negative, such as (0.005, 0.05)")
        self.require_bounds(self.bounds)
        self.require_dtype(self.dtype)
        self.require_angle("angle")
        self.require_flags("signed", "relative")

    def members(self) -> dict[str, MemberSpec]:
        rows = MemberSpec(
            [Role.POSITION] * 3 + [Role.LENGTH], None, self.dtype, (self._rows, 4), of_mesh=True
        )
        grid = MemberSpec(Role.LENGTH, None, self.dtype, (self.grid,) * 3, of_mesh=True)
        on_grid = {SDF_GRID: grid, SDF_GRID_FRAME: FRAME} if self.grid else {}
        return ({SDF: rows} if self._rows else {}) | on_grid

    def memory(self) -> int:
        return _BYTES_A_ROW * self._rows + np.dtype(self.dtype).itemsize * self.grid**3

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        self.drop_outdated(sample)
        if self.uniform or self.grid:
            self.check_bounds(sample, self.bounds)
        shape = Shape.of(sample)

        def distances(points: NDArray[Any]) -> NDArray[Any]:
            if self.signed:
                return shape.stored(shape.interior(sample).signed_distances(points), self.dtype)
            return shape.stored(shape.tree().nearest(points).distances, self.dtype)

        if self._rows:
            # The points are rounded first, so that each distance is that of the point as it is stored.
            points = np.concatenate([shape.stored(one, self.dtype) for one in self._points(sample, rng)])
            sample.put({SDF: np.column_stack([points, distances(points)])})
        if self.grid:
            grid = shape.grid(self.bounds, self.grid)
            values = np.empty(grid.shape, self.dtype)
            for numbers in grid.batches():
                values.reshape(-1)[numbers[0] : numbers[-1] + 1] = distances(grid.centres(numbers))
            sample.put({SDF_GRID: values, SDF_GRID_FRAME: grid.frame()})
        return sample

    def _points(self, sample: Sample, rng: SampleRng) -> list[NDArray[Any]]:
        shape = Shape.of(sample)
        groups = [draw_points(*shape.mesh, self.near, rng).points] if self.near else []
        if self.sharp:
            edges = shape.sharp_edges(sample, self.angle)
            is_smooth = not len(edges.starts)
            groups.append(
                draw_points(*shape.mesh, self.sharp, rng).points
                if is_smooth
                else edges.draw(self.sharp, rng)[:, :3]
            )
        for points in groups:
            for part, sigma in zip(np.array_split(points, len(self._sigmas)), self._sigmas, strict=True):
                with np.errstate(all="ignore"):  # What overflows is refused when it is stored.
                    spread = np.float32(sigma * shape.size if self.relative else sigma)
                    part += spread * rng.gaussians(part.size).reshape(-1, 3)
        return [*groups, shape.uniform_points(self.bounds, self.uniform, rng)]

    @property
    def _rows(self) -> int:
        return self.near + self.sharp + self.uniform

    @property
    def _sigmas(self) -> Sequence[float]:
        return self.sigmas if isinstance(self.sigmas, Sequence) else [self.sigmas]


STEP = Sdf
