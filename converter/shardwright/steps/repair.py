"""`repair`: mend what can be mended without moving a vertex."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTICES, Role, Schema
from shardwright.steps.base import Step

if TYPE_CHECKING:
    from shardwright.geometry.connectivity import Connectivity

NOTHING_LEFT = FindingKind(
    "nothing-left",
    Severity.ERROR,
    "No face of a mesh has any area, so `repair` would leave none.",
    "Export the mesh again, or leave it out with --on-error skip.",
    skippable=True,
)

_COUNTS = (
    "duplicate_faces",
    "degenerate_faces",
    "tiny_component_faces",
    "unreferenced_vertices",
    "flipped_faces",
)


@dataclass(frozen=True)
class Repair(Step):
    orient: bool = True
    unreferenced: bool = True
    degenerate: bool = True
    duplicate: bool = True
    tiny: float = 0.001

    name = "repair"
    replaces_mesh = True

    def __post_init__(self) -> None:
        for switch in ("orient", "unreferenced", "degenerate", "duplicate"):
            self.require(isinstance(getattr(self, switch), bool), switch, "True or False")
        self.require(
            isinstance(self.tiny, int | float) and 0 <= self.tiny < 1, "tiny", "a share from 0 up to 1"
        )

    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, VERTICES, FACES)
        for suffix, spec in schema.items():
            if spec.indexes == FACES and (self.degenerate or self.duplicate or self.tiny):
                raise UsageError(f"repair may drop faces, and {suffix} holds their numbers. Drop it first.")
        return schema

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        from shardwright.geometry import repair
        from shardwright.geometry.orientation import orientation_of

        counts = dict.fromkeys(_COUNTS, 0)
        if len(sample.members.get(FACES, ())):
            mesh = _mesh_of(sample)
            drops: dict[str, Callable[[Connectivity], NDArray[np.bool_]]] = {
                "duplicate_faces": repair.repeated_faces,
                "degenerate_faces": repair.degenerate_faces,
                "tiny_component_faces": lambda mesh: repair.tiny_component_faces(mesh, self.tiny),
            }
            for name, is_wanted in zip(drops, (self.duplicate, self.degenerate, self.tiny), strict=True):
                if is_wanted and (dropped := drops[name](mesh)).any():
                    if dropped.all():
                        raise NOTHING_LEFT.error("all its faces are degenerate", member=FACES)
                    sample.take_rows(FACES, rows := np.flatnonzero(~dropped))
                    sample.paint = sample.paint and sample.paint.of_faces(rows)
                    counts[name], mesh = int(dropped.sum()), _mesh_of(sample)
            if self.orient and (flipped := orientation_of(mesh).flipped).any():
                counts["flipped_faces"] = _flip(sample, mesh, flipped)
            if self.unreferenced:
                counts["unreferenced_vertices"] = _drop_unreferenced(sample)
            # A new object tells the pipeline that the paint has followed the faces.
            sample.paint = sample.paint and sample.paint._replace()
        sample.columns |= {f"repaired_{name}": count for name, count in counts.items()}
        return sample


def _mesh_of(sample: Sample) -> Connectivity:
    from shardwright.geometry.checks import as_coordinates, as_faces
    from shardwright.geometry.connectivity import Connectivity

    vertices = as_coordinates(sample.array(VERTICES), "vertices")
    return Connectivity(vertices, as_faces(sample.array(FACES), len(vertices)))


def _flip(sample: Sample, mesh: Connectivity, flipped: NDArray[np.bool_]) -> int:
    """Values for each corner turn with their face. Stored normals turn if they would point against it."""
    facing = {FACES: mesh.normals * np.where(flipped, -1, 1)[:, None]}
    facing[VERTICES] = np.zeros(mesh.vertices.shape)
    np.add.at(facing[VERTICES], mesh.faces[flipped], facing[FACES][flipped, None])
    facing[FACES][~flipped] = 0
    for suffix, array in sample.arrays().items():
        if (spec := sample.schema.get(suffix)) is None:
            continue
        is_by_corner = array.shape[1:2] == (3,) and (array.ndim > 2 or spec.has(Role.INDEX))
        if suffix == FACES or (spec.rows == FACES and is_by_corner):
            sample.put({suffix: (array := _turned(array, flipped))})
        if "normal" in suffix and spec.rows in facing and array.shape[-1] == 3 and array.dtype.kind in "if":
            wanted = facing[spec.rows].reshape(len(array), *[1] * (array.ndim - 2), 3)
            sample.put({suffix: np.where((array * wanted).sum(axis=-1, keepdims=True) < 0, -array, array)})
    if paint := sample.paint:
        uvs, colors = (
            None if one is None else _turned(one, flipped) for one in (paint.uvs, paint.corner_colors)
        )
        sample.paint = paint._replace(uvs=uvs, corner_colors=colors)
    return int(flipped.sum())


def _turned(corners: NDArray[Any], flipped: NDArray[np.bool_]) -> NDArray[Any]:
    turned = corners.copy()
    turned[flipped] = corners[flipped][:, [0, 2, 1]]
    return turned


def _drop_unreferenced(sample: Sample) -> int:
    """A vertex stays if any member names it, such as a list of landmarks. Negative numbers name none."""
    named = {FACES, *(suffix for suffix, spec in sample.schema.items() if spec.indexes == VERTICES)}
    indexes = {suffix: array for suffix, array in sample.arrays().items() if suffix in named}
    is_used = np.zeros(len(sample.array(VERTICES)), bool)
    for array in indexes.values():
        is_used[array[array >= 0]] = True
    if not is_used.all():
        rows = is_used.cumsum() - 1
        sample.take_rows(VERTICES, np.flatnonzero(is_used))
        for suffix in indexes:
            array = sample.array(suffix)
            sample.put({suffix: np.where(array < 0, array, rows[array.clip(0)].astype(array.dtype))})
    return int((~is_used).sum())


STEP = Repair
