"""`sharp`: points and normals on the edges at which the mesh bends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import sample_surface
from shardwright.model.sample import Sample
from shardwright.model.schema import MemberSpec, Role
from shardwright.model.targets import SHARP
from shardwright.steps.mesh_step import MAX_ROWS, MeshStep, Shape

_BYTES_A_ROW = 120


@dataclass(frozen=True)
class Sharp(MeshStep):
    points: int = 8192
    angle: float = 30
    """An edge is sharp if the normals of its faces differ by more degrees than this."""
    fill: bool = False
    """Whether a smooth shape gets points of its surface in place of none, so that all have as many."""

    name = "sharp"

    def __post_init__(self) -> None:
        self.require_count("points", MAX_ROWS)
        self.require_angle("angle")
        self.require_flags("fill")

    def members(self) -> dict[str, MemberSpec]:
        roles, shape = [Role.POSITION] * 3 + [Role.DIRECTION] * 3, (self.points if self.fill else None, 6)
        return {SHARP: MemberSpec(roles, None, "float32", shape, of_mesh=True)}

    def memory(self) -> int:
        return _BYTES_A_ROW * self.points

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        self.drop_outdated(sample)
        shape, rows = Shape.of(sample), np.empty((0, 6), np.float32)
        if len((edges := shape.sharp_edges(sample, self.angle)).starts):
            rows = edges.draw(self.points, rng)
        elif self.fill:
            rows = np.hstack(sample_surface(*shape.mesh, self.points, rng, normals=True))  # type: ignore[arg-type]
        sample.put({SHARP: rows})
        return sample


STEP = Sharp
