"""`close`: replace the mesh by a watertight shell around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shardwright.geometry.grid import MAX_RESOLUTION
from shardwright.geometry.interior import Interior
from shardwright.geometry.repaint import repainted
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.shell import shell_of
from shardwright.model.findings import UsageError
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTICES, Schema
from shardwright.steps.mesh_step import MeshStep, Shape

_BYTES_A_CELL_OF_A_SIDE = 6000
"""For a surface like the cube's own, with what later steps work out about the shell."""


@dataclass(frozen=True)
class Close(MeshStep):
    resolution: int = 256
    fill: bool = False
    """Whether to cap holes. Otherwise the shell follows the surface in through those over two cells wide."""

    name = "close"
    replaces_mesh = True

    def __post_init__(self) -> None:
        self.require_count("resolution", MAX_RESOLUTION, 4)
        self.require_flags("fill")

    def plan(self, schema: Schema) -> Schema:
        for suffix, spec in schema.items():
            if suffix != FACES and spec.indexes in (VERTICES, FACES):
                raise UsageError(
                    f"close replaces the rows that {suffix} refers to. "
                    f"Leave it out first with --step 'drop(members=\"{suffix}\")'."
                )
        return super().plan(schema)

    def memory(self) -> int:
        return self.resolution**3 + _BYTES_A_CELL_OF_A_SIDE * self.resolution**2

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        shape = Shape.of(sample)
        tree, cell = shape.tree(), shape.grid(None, self.resolution).cell
        vertices, faces = shell_of(tree, cell, Interior(tree) if self.fill else None)
        if len(sample.schema.sharing_rows(VERTICES) + sample.schema.sharing_rows(FACES)) > 2:
            # Each new vertex and face takes its attributes from the nearest old one.
            nearest = tree.nearest(vertices).faces
            corners = tree.barycentric(vertices, nearest).argmax(axis=1)
            sample.take_rows(VERTICES, tree.faces[nearest, corners])
            sample.take_rows(FACES, tree.nearest(vertices[faces].mean(axis=1, dtype=np.float64)).faces)
        sample.paint = sample.paint and repainted(sample.paint, tree, vertices, faces)
        sample.put({VERTICES: vertices, FACES: faces})
        return sample


STEP = Close
