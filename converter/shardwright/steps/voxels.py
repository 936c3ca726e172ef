"""`voxels`: the cells of a grid that the surface touches, or that the shape fills."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shardwright.geometry.grid import MAX_RESOLUTION, filled_cells, touched_cells
from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import MemberSpec, Role
from shardwright.model.targets import VOXELS, VOXELS_FRAME
from shardwright.steps.mesh_step import FRAME, Bounds, MeshStep, Shape

_BYTES_A_CELL_OF_A_SIDE = 250
"""For a surface like the cube's own."""


@dataclass(frozen=True)
class Voxels(MeshStep):
    resolution: int = 64
    bounds: Bounds = None
    solid: bool = False
    """Whether to give a whole grid of booleans, with the inside filled, in place of the surface's indices."""

    name = "voxels"

    def __post_init__(self) -> None:
        self.require_count("resolution", MAX_RESOLUTION)
        self.require_bounds(self.bounds)
        self.require_flags("solid")

    def members(self) -> dict[str, MemberSpec]:
        dtype, shape = ("bool", (self.resolution,) * 3) if self.solid else ("int32", (None, 3))
        return {VOXELS: MemberSpec(Role.ATTRIBUTE, None, dtype, shape, of_mesh=True), VOXELS_FRAME: FRAME}

    def memory(self) -> int:
        return self.resolution**3 + _BYTES_A_CELL_OF_A_SIDE * self.resolution**2

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        self.drop_outdated(sample)
        self.check_bounds(sample, self.bounds)
        shape = Shape.of(sample)
        grid = shape.grid(self.bounds, self.resolution)
        if self.solid:
            sample.put({VOXELS: filled_cells(shape.interior(sample), grid)})
        else:
            sample.put({VOXELS: grid.indices(np.flatnonzero(touched_cells(*shape.mesh, grid)))})
        sample.put({VOXELS_FRAME: grid.frame()})
        return sample


STEP = Voxels
