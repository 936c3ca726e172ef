"""`grid`: thin a cloud to one point for each cell of a grid."""

from __future__ import annotations

from dataclasses import dataclass

from shardwright.geometry.cells import Grid as Cells
from shardwright.geometry.checks import as_coordinates
from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import POINTS, Role, Schema
from shardwright.steps.base import Step
from shardwright.steps.resample import with_point_count


@dataclass(frozen=True)
class Grid(Step):
    """Keeps the point nearest to each cell's centre. Its integer labels become the commonest in the cell."""

    size: float

    name = "grid"
    makes_cloud = True

    def __post_init__(self) -> None:
        self.require_length("size")

    def plan(self, schema: Schema) -> Schema:
        return with_point_count(schema, self.name, None)

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        if not len(cloud := sample.array(POINTS)):
            return sample
        cells = Cells(as_coordinates(cloud[:, :3], "points"), self.size, sample.origin or (0, 0, 0))
        rows = cells.central_rows()
        in_file_order, labels = rows.argsort(), {}
        for suffix in sample.members.keys() & sample.schema.sharing_rows(POINTS):
            array, is_attribute = sample.array(suffix), sample.schema[suffix].has(Role.ATTRIBUTE)
            if is_attribute and array.dtype.kind in "biu" and array.size == len(cloud):
                labels[suffix] = cells.majorities(array.ravel())[in_file_order].reshape(-1, *array.shape[1:])
        sample.take_rows(POINTS, rows[in_file_order])
        sample.put(labels)
        return sample


STEP = Grid
