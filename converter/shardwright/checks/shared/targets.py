"""Whether a sample's training targets describe its mesh."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shardwright.checks.base import Check
from shardwright.model import targets
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTICES

TARGET_OFF_MESH = FindingKind(
    "target-off-mesh",
    Severity.WARNING,
    "Distances, occupancy, sharp points, voxels or depth maps do not describe the sample's mesh.",
    "Derive them again, after every step that changes the mesh. If another tool made them, this is a note.",
)

_PROBES = {
    targets.SDF: "sdf",
    targets.SDF_GRID: "sdf_grid",
    targets.OCCUPANCY: "occupancy",
    targets.SHARP: "sharp",
    targets.VOXELS: "voxels",
    targets.DEPTH: "depth",
}
"""The method of `MeshProbe` for each member."""


class Targets(Check):
    costly = True

    def sample(self, sample: Sample) -> Iterator[Finding]:
        arrays = sample.arrays()
        if not (present := [suffix for suffix in _PROBES if suffix in arrays]):
            return
        from shardwright.checks.mesh_probe import MeshProbe, has_rows  # It loads the kernels.

        if not all(has_rows(arrays.get(suffix), "iuf", 3) for suffix in (VERTICES, FACES)):
            return
        mesh = MeshProbe(sample)
        for suffix in present:
            array = arrays[suffix]
            if suffix == targets.SHARP and not array.size:
                continue  # A smooth shape has no sharp points.
            if cause := getattr(mesh, _PROBES[suffix])(array) if array.size else "it is empty":
                finding = TARGET_OFF_MESH.finding(cause, member=suffix)
                is_ours = suffix in sample.schema and sample.schema[suffix].of_mesh
                yield finding if is_ours else replace(finding, severity=Severity.NOTE)


CHECK = Targets
