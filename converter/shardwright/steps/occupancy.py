"""`occupancy`: points anywhere around the mesh, and whether each is inside it."""

from __future__ import annotations

from dataclasses import dataclass

from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import MemberSpec, Role
from shardwright.model.targets import OCCUPANCY, OCCUPANCY_POINTS
from shardwright.steps.mesh_step import MAX_ROWS, Bounds, MeshStep, Shape

_BYTES_A_ROW = 100


@dataclass(frozen=True)
class Occupancy(MeshStep):
    points: int = 100_000
    bounds: Bounds = None
    dtype: str = "float32"

    name = "occupancy"

    def __post_init__(self) -> None:
        self.require_count("points", MAX_ROWS)
        self.require_bounds(self.bounds)
        self.require_dtype(self.dtype)

    def members(self) -> dict[str, MemberSpec]:
        return {
            OCCUPANCY_POINTS: MemberSpec(Role.POSITION, None, self.dtype, (self.points, 3), of_mesh=True),
            OCCUPANCY: MemberSpec(Role.ATTRIBUTE, OCCUPANCY_POINTS, "bool", (self.points,), of_mesh=True),
        }

    def memory(self) -> int:
        return _BYTES_A_ROW * self.points

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        self.drop_outdated(sample)
        self.check_bounds(sample, self.bounds)
        shape = Shape.of(sample)
        points = shape.stored(shape.uniform_points(self.bounds, self.points, rng), self.dtype)
        sample.put({OCCUPANCY_POINTS: points, OCCUPANCY: shape.interior(sample).contains(points)})
        return sample


STEP = Occupancy
