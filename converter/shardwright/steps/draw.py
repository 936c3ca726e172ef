"""`draw`: a cloud from the surface of the mesh."""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, NORMALS, POINT_NORMALS, POINTS, POSITIONS, VERTICES, Schema
from shardwright.steps.base import Step

DEFAULT_POINTS = 8192
MAX_POINTS = 50_000_000

_DRAWN = replace(POSITIONS, of_mesh=True)


@dataclass(frozen=True)
class Draw(Step):
    points: int = DEFAULT_POINTS
    normals: bool = False
    keep: bool = False
    """Whether a sample that has a cloud keeps it."""

    name = "draw"
    makes_cloud = True

    def __post_init__(self) -> None:
        self.require_count("points", 4 * MAX_POINTS)

    @property
    def stream(self) -> str:
        return "surface"

    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, VERTICES, FACES)
        if not self.keep:
            schema = schema.only(set(schema) - set(schema.sharing_rows(POINTS)[1:]))
        cloud = schema[POINTS] if self.keep and POINTS in schema else _DRAWN
        return schema.with_members({POINTS: cloud} | ({NORMALS: POINT_NORMALS} if self.normals else {}))

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        from shardwright.geometry.surface import sample_surface

        if self.keep and POINTS in sample.members:
            return sample
        mesh = sample.array(VERTICES), sample.array(FACES)
        points, normals = sample_surface(*mesh, self.points, rng, normals=self.normals)
        for suffix in sample.schema.sharing_rows(POINTS)[1:]:
            sample.members.pop(suffix, None)
        sample.put({POINTS: points} if normals is None else {POINTS: points, NORMALS: normals})
        sample.schema = sample.schema.with_members({POINTS: _DRAWN})
        return sample


STEP = Draw
