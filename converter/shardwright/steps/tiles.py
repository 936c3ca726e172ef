"""`tiles`: cut a scene into squares, each of which becomes a sample."""

from __future__ import annotations

from dataclasses import dataclass

from shardwright.geometry.cells import tile_rows
from shardwright.geometry.checks import as_coordinates
from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, POINTS, VERTICES, Schema
from shardwright.steps.base import Step
from shardwright.steps.resample import NO_POINTS, with_point_count

_GROUND = {"x": slice(1, 3), "y": slice(0, 3, 2), "z": slice(0, 2)}
_MOST_OVERLAP = 0.9


@dataclass(frozen=True)
class Tiles(Step):
    """A tile has the points above its square, with their attributes and the scene's labels, and no mesh."""

    size: float
    overlap: float = 0.0
    up: str = "z"

    name = "tiles"
    makes_cloud = True
    makes_parts = True

    def __post_init__(self) -> None:
        self.require_length("size")
        most = _MOST_OVERLAP * self.size
        is_number = isinstance(self.overlap, int | float)
        self.require(is_number and 0 <= self.overlap <= most, "overlap", f"a length from 0 to {most:g}")
        self.require(self.up in list(_GROUND), "up", '"x", "y" or "z"')

    def plan(self, schema: Schema) -> Schema:
        return with_point_count(schema, self.name, None).only(schema.keys() - _of_the_mesh(schema))

    def apply(self, sample: Sample, rng: SampleRng) -> list[Sample]:
        if not len(sample.array(POINTS)):
            raise NO_POINTS.error("the cloud has no points to make tiles from", member=POINTS)
        for suffix in _of_the_mesh(sample.schema):
            sample.members.pop(suffix, None)
        plane = as_coordinates(sample.array(POINTS)[:, :3], "points")[:, _GROUND[self.up]]
        tiles = [(f"{i}_{j}", rows) for (i, j), rows in tile_rows(plane, self.size, self.overlap).items()]
        del plane
        parts = [sample.part(name) for name, _ in tiles]
        # One member at a time, so that a large scene is never in memory twice.
        for suffix in sample.members.keys() & sample.schema.sharing_rows(POINTS):
            whole = sample.array(suffix)
            del sample.members[suffix]
            for part, (_, rows) in zip(parts, tiles, strict=True):
                part.members[suffix] = whole.take(rows, axis=0)
        return parts


def _of_the_mesh(schema: Schema) -> set[str]:
    return {*schema.sharing_rows(VERTICES), *schema.sharing_rows(FACES)}


STEP = Tiles
