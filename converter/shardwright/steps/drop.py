"""`drop`: leave members out from here on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from shardwright.geometry.rng import SampleRng
from shardwright.model.options import names
from shardwright.model.sample import Sample
from shardwright.model.schema import Schema, choose_members
from shardwright.steps.base import Step


@dataclass(frozen=True)
class Drop(Step):
    members: str | Sequence[str]

    name = "drop"

    def __post_init__(self) -> None:
        is_names = isinstance(self.members, str | list | tuple) and all(
            isinstance(n, str) for n in self.members
        )
        self.require(is_names and names(self.members), "members", 'names such as "vertices,faces"')

    def plan(self, schema: Schema) -> Schema:
        return schema.only(set(schema) - set(choose_members(names(self.members), schema, strict=False)))

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        for suffix in choose_members(names(self.members), sample.members, strict=False):
            del sample.members[suffix]
        return sample


STEP = Drop
