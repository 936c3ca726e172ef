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
        member, rows = _suffix(self.member, schema), self.rows and _suffix(self.rows, schema)
        schema.require(self.name, member, *filter(None, [rows]))
        old = schema.get(member, MemberSpec())
        new = MemberSpec(
            self.roles, rows, old.dtype, old.shape, old.indexes, bool(self.of_mesh), self.classes
        )
        return schema.with_members({member: new})

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        return sample


def _suffix(name: str, schema: Schema) -> str:
    """`pcd` stands for `pcd.npy`, also where only the samples will show their members."""
    return name if "." in name or name in schema else f"{name}.npy"


STEP = Declare
