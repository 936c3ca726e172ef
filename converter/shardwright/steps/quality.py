"""`quality`: the measures of a shape that cost too much to take by default."""

from __future__ import annotations

from dataclasses import dataclass

from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import UsageError
from shardwright.model.sample import QUALITY_COLUMNS, Sample
from shardwright.model.schema import Role, Schema
from shardwright.steps.base import Step


@dataclass(frozen=True)
class Quality(Step):
    name = "quality"

    def plan(self, schema: Schema) -> Schema:
        if not (schema.is_open or schema.with_role(Role.POSITION)):
            raise UsageError(f"quality needs a mesh or a cloud, and the samples have {', '.join(schema)}.")
        return schema

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        measure(sample)
        return sample


def is_measured(sample: Sample) -> bool:
    return all(name in sample.columns for name in QUALITY_COLUMNS)


def measure(sample: Sample) -> None:
    """Fill the sample's quality columns from its mesh, or else its cloud."""
    from shardwright.geometry.quality import measure_quality
    from shardwright.reading.shapes import shape_among

    values = measure_quality(shape) if (shape := shape_among(sample.arrays(), sample.schema)) else {}
    sample.columns |= {name: values.get(name) for name in QUALITY_COLUMNS}


STEP = Quality
