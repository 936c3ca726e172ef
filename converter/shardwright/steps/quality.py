"""`quality`: the measures of a shape that cost too much to take by default."""

from __future__ import annotations

from dataclasses import dataclass

from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import UsageError
from shardwright.model.sample import QUALITY_COLUMNS, Sample
from shardwright.model.schema import POINTS, VERTICES, Schema
from shardwright.steps.base import Step


@dataclass(frozen=True)
class Quality(Step):
    name = "quality"

    def plan(self, schema: Schema) -> Schema:
        if not (schema.is_open or VERTICES in schema or POINTS in schema):
            raise UsageError(f"quality needs a mesh or a cloud, and the samples have {', '.join(schema)}.")
        return schema

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        sample.columns |= dict.fromkeys(QUALITY_COLUMNS)
        measure(sample)
        return sample


def measure(sample: Sample) -> None:
    """Fill the sample's quality columns, if it has them, from its mesh or else its cloud."""
    if not sample.columns.keys() >= set(QUALITY_COLUMNS):
        return
    from shardwright.geometry.quality import measure_quality
    from shardwright.reading.shapes import shape_among

    values = measure_quality(shape) if (shape := shape_among(sample.arrays())) else {}
    sample.columns |= {name: values.get(name) for name in QUALITY_COLUMNS}


STEP = Quality
