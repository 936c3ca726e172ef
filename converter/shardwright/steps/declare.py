"""`declare`: say what a member of other people's shards is, so that later steps treat it rightly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import MemberSpec, Schema
from shardwright.steps.base import Step


@dataclass(frozen=True)
class Declare(Step):
    member: str
    roles: str | Sequence[str] = "attribute"
    rows: str | None = None
    of_mesh: bool = False
    classes: Sequence[str] | None = None

    name = "declare"

    def __post_init__(self) -> None:
        self.require(isinstance(self.member, str), "member", 'a suffix such as "sdf.npy"')
        self.require(isinstance(self.rows, str | None), "rows", 'a suffix such as "pcd.npy", or None')
        MemberSpec(self.roles, classes=self.classes)

    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, self.member, *filter(None, [self.rows]))
        old = schema.get(self.member, MemberSpec())
        new = MemberSpec(
            self.roles, self.rows, old.dtype, old.shape, old.indexes, bool(self.of_mesh), self.classes
        )
        return schema.with_members({self.member: new})

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        return sample


STEP = Declare
