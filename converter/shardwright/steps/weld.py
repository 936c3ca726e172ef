"""`weld`: join a mesh's vertices that lie close together."""

from __future__ import annotations

import math
from dataclasses import dataclass

from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTICES, Schema
from shardwright.model.wording import counted
from shardwright.steps.base import Step

COLLAPSED_BY_WELD = FindingKind(
    "collapsed-by-weld",
    Severity.ERROR,
    "Welding left no triangle of a mesh.",
    "Give --weld a smaller tolerance. It is in the file's own units.",
    skippable=True,
)


@dataclass(frozen=True)
class Weld(Step):
    tolerance: float = 0.0

    name = "weld"
    replaces_mesh = True

    def __post_init__(self) -> None:
        if not isinstance(self.tolerance, int | float) or not 0 <= self.tolerance < math.inf:
            raise UsageError(
                f"--weld {self.tolerance} is not a distance. Give one in the files' units, such as 1e-6."
            )

    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, VERTICES, FACES)
        return schema

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        from shardwright.geometry.weld import has_three_corners, welded_rows

        if count := len(faces := sample.array(FACES)):
            kept, new_rows = welded_rows(sample.array(VERTICES), self.tolerance)
            sample.take_rows(VERTICES, kept)
            sample.put({FACES: (faces := new_rows[faces])})
            sample.take_rows(FACES, rows := has_three_corners(faces).nonzero()[0])
            sample.paint = sample.paint and sample.paint.of_faces(rows)
            if not len(sample.array(FACES)):
                raise COLLAPSED_BY_WELD.error(
                    f"--weld {self.tolerance:g} leaves none of its {counted(count, 'triangle')}"
                )
        return sample


STEP = Weld
