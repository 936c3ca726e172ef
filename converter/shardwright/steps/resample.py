"""`resample`: give every cloud the same number of points."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shardwright.codecs.npy import header_for
from shardwright.geometry.checks import as_coordinates
from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import MemberSize, Sample
from shardwright.model.schema import POINTS, Schema
from shardwright.steps.base import Step
from shardwright.steps.draw import MAX_POINTS

NO_POINTS = FindingKind(
    "no-points",
    Severity.ERROR,
    "A cloud is empty, so --points has nothing to choose from.",
    "Export the cloud again, or leave the sample out with --on-error skip.",
    skippable=True,
)


@dataclass(frozen=True)
class Resample(Step):
    points: int
    sampling: str = "random"

    name = "resample"
    makes_cloud = True

    def __post_init__(self) -> None:
        self.require_count("points", MAX_POINTS)
        self.require(self.sampling in ("random", "farthest"), "sampling", '"random" or "farthest"')

    def plan(self, schema: Schema) -> Schema:
        return with_point_count(schema, self.name, int(self.points))

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        from shardwright.geometry.points import farthest_rows, random_rows

        cloud, count = sample.array(POINTS), int(self.points)
        if not len(cloud):
            raise NO_POINTS.error(f"the cloud has no points to make {count:,} from", member=POINTS)
        if self.sampling == "farthest":
            positions = cloud if cloud.shape[1:] == (3,) else as_coordinates(cloud[:, :3], "points")
            first = int(rng.fractions(1)[0] * len(cloud))
            sample.take_rows(POINTS, farthest_rows(positions, count, first))
        elif len(cloud) != count:
            sample.take_rows(POINTS, random_rows(len(cloud), count, rng))
        return sample

    def sizes(self, before: dict[str, MemberSize], schema: Schema) -> dict[str, MemberSize] | None:
        after = dict(before)
        for suffix in before.keys() & schema.sharing_rows(POINTS):
            _, shape, name = before[suffix]
            if not shape or not name:
                return None
            shape, dtype = (int(self.points), *shape[1:]), np.dtype(name)
            size = len(header_for(shape, dtype)) + math.prod(shape) * dtype.itemsize
            after[suffix] = MemberSize(size, shape, name)
        return after


def with_point_count(schema: Schema, step: str, count: int | None) -> Schema:
    """The members after a step that chooses among the points. None stands for a count that varies."""
    schema.require(step, POINTS)
    sharing = schema.sharing_rows(POINTS)
    for suffix, spec in schema.items():
        if spec.indexes in sharing:
            raise UsageError(f"{suffix} numbers the points, so put {step} before the step that makes it.")
        if suffix in sharing and spec.shape:
            schema = schema.with_changes(suffix, shape=(count, *spec.shape[1:]))
    return schema


STEP = Resample
