"""`height`: each point's height above the lowest one."""

from dataclasses import dataclass

from shardwright import MemberSpec, Role, Sample, SampleRng, Schema, Step


@dataclass(frozen=True)
class Height(Step):
    axis: int = 2

    name = "height"

    def __post_init__(self) -> None:
        self.require(self.axis in (0, 1, 2), "axis", "0, 1 or 2")

    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, "pcd.npy")
        # A later `resample` will keep the heights with their points, and `normalize` will scale them.
        return schema.with_members({"height.npy": MemberSpec(Role.LENGTH, rows="pcd.npy")})

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        heights = sample.array("pcd.npy")[:, self.axis]
        sample.put({"height.npy": heights - heights.min()})
        return sample
