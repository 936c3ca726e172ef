"""`normalize`: centre and scale the shape, with every member that has a place or a size in its frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.checks.shared.precision import COARSE_COORDINATES, coarseness
from shardwright.geometry.checks import WRONG_SHAPE
from shardwright.geometry.normalize import SHAPES, Normalization, fit, without_far_strays
from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import NORMALIZATION, Sample
from shardwright.model.schema import FACES, FILE, LABELS, POINTS, VERTICES, MemberSpec, Role, Schema
from shardwright.steps.base import Step
from shardwright.steps.pipeline.origin import LABEL_TAKEN, take_origin

NOT_NORMALIZED = FindingKind(
    "not-normalized",
    Severity.NOTE,
    "`normalize` left an array as it was, because nothing says whether it holds positions or lengths.",
    "If it does, or to silence this, declare its roles (see docs/steps.md).",
)

_MOVED = (Role.POSITION, Role.LENGTH, Role.LOG_LENGTH)


@dataclass(frozen=True)
class Normalize(Step):
    to: str = "sphere"
    radius: float = 1.0
    """Of the sphere, or half the side of the cube."""

    name = "normalize"
    moves_shape = True

    def __post_init__(self) -> None:
        self.require(self.to in SHAPES, "to", '"sphere" or "cube"')
        is_radius = isinstance(self.radius, int | float) and 1e-30 < self.radius < 1e30
        self.require(is_radius, "radius", "a number above 0")

    def plan(self, schema: Schema) -> Schema:
        if VERTICES not in schema:
            schema.require(self.name, POINTS)
        for suffix in schema.with_role(Role.BAKED):
            raise UsageError(
                f"normalize cannot move {suffix} with the shape. Normalize before the step that makes it, "
                f"or leave it out first with --step 'drop(members=\"{suffix}\")'."
            )
        return schema.with_members({LABELS: FILE})

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        move = fit(_outline(sample), self.to, self.radius)
        for suffix, array in sample.arrays().items():
            spec = sample.schema[suffix]
            if spec.has(*_MOVED) and array.size:
                sample.members[suffix] = _moved(suffix, array, spec, move)
            if spec.has(Role.UNKNOWN):
                sample.findings.append(
                    NOT_NORMALIZED.finding("it was neither moved nor scaled", member=suffix)
                )
        if cause := coarseness(max(map(abs, move.center)), 2 * self.radius / move.scale):
            sample.findings.append(COARSE_COORDINATES.finding(cause))
        if origin := take_origin(sample):
            move = move.after(Normalization(list(origin), 1.0))
        if NORMALIZATION in sample.labels:
            move = move.after(_recorded(sample.labels[NORMALIZATION]))
        sample.set_label(NORMALIZATION, move._asdict())
        return sample


def _outline(sample: Sample) -> list[NDArray[Any]]:
    """The positions that must fit: those of the mesh and the cloud."""
    held = sample.arrays()
    points = [held[POINTS][:, :3]] if POINTS in held else []
    if VERTICES not in held:
        return [sample.array(POINTS)[:, :3]]
    vertices = held[VERTICES][:, :3]
    return [without_far_strays(vertices, held[FACES]) if FACES in held else vertices, *points]


def _moved(suffix: str, array: NDArray[Any], spec: MemberSpec, move: Normalization) -> NDArray[Any]:
    if spec.roles == (Role.POSITION,) and array.dtype == np.float32 and array.shape[1:] == (3,):
        return move.apply(array)
    columns = len(spec.roles) if len(spec.roles) > 1 else 3 if spec.has(Role.POSITION) else 1
    if array.dtype.kind != "f" or (columns > 1 and array.shape[-1:] != (columns,)):
        raise WRONG_SHAPE.error(
            f"it is {array.dtype} of shape {array.shape}, and its roles need floats in {columns} columns",
            member=suffix,
            remedy="Mend the array, or the roles that are declared for it.",
        )
    table = array.reshape(-1, columns).astype(np.float64)
    if positions := spec.columns(Role.POSITION, columns):
        table[:, positions] -= np.tile(move.center, len(positions) // 3)
    table[:, positions + spec.columns(Role.LENGTH, columns)] *= move.scale
    table[:, spec.columns(Role.LOG_LENGTH, columns)] += math.log(move.scale)
    return table.astype(array.dtype).reshape(array.shape)


def _recorded(label: Any) -> Normalization:
    """An earlier normalization, so that the label still leads back to the source's positions."""
    match label:
        case {"center": [float(x), float(y), float(z)], "scale": float(scale)} if (
            len(label) == 2 and scale > 0
        ):
            return Normalization([x, y, z], scale)
    raise LABEL_TAKEN.error(f"--normalize would overwrite its label {NORMALIZATION!r}")


STEP = Normalize
