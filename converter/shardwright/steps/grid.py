"""`grid`: thin a cloud to one point for each cell of a grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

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
        cloud = as_coordinates(cloud[:, :3], "points")
        cells = Cells(cloud, self.size, sample.origin or (0, 0, 0))
        count, rows = len(cloud), cells.central_rows(cloud)
        del cloud
        in_file_order = rows.argsort().astype(rows.dtype)
        rows.sort()
        # One member at a time, so that a large scene is never in memory twice.
        for suffix in [name for name in sample.schema.sharing_rows(POINTS) if name in sample.members]:
            array, is_attribute = sample.array(suffix), sample.schema[suffix].has(Role.ATTRIBUTE)
            if is_attribute and array.dtype.kind in "biu" and array.size == count:
                thinned = cells.majorities(array.ravel())[in_file_order].reshape(-1, *array.shape[1:])
            else:
                thinned = np.ascontiguousarray(array[rows])
            sample.members[suffix] = thinned
        return sample


STEP = Grid
