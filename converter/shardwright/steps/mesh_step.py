"""What the steps that derive training targets from a mesh have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.grid import Grid, touched_cells
from shardwright.geometry.interior import Interior
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import NO_SURFACE
from shardwright.geometry.tree import TriangleTree, bounds_of
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, VERTICES, MemberSpec, Role, Schema
from shardwright.steps.base import Step

if TYPE_CHECKING:
    from shardwright.geometry.sharp import SharpEdges

NO_INSIDE = FindingKind(
    "no-inside",
    Severity.NOTE,
    "A mesh encloses nothing, like a flat sheet, so every point counts as outside it.",
    "Give it a thickness with the step `close`, or leave out the samples whose `sign_trust` is 0.",
)
NO_SHARP_EDGES = FindingKind(
    "no-sharp-edges",
    Severity.NOTE,
    "A mesh has no edge that bends by more than the angle that was asked for.",
    "Nothing needs to be done for a smooth shape. The column `sharp_edges` counts them for each sample.",
)
DOES_NOT_FIT_DTYPE = FindingKind(
    "does-not-fit-dtype",
    Severity.ERROR,
    "A shape is too large, too small or too far from the origin for the dtype of the points around it.",
    "Add --normalize, or use float32.",
    skippable=True,
)
BOUNDS_MISS_SHAPE = FindingKind(
    "bounds-miss-shape",
    Severity.WARNING,
    "No part of a mesh's surface lies within a step's `bounds`, so what is derived there shows no shape.",
    "Add --normalize, widen the bounds, or leave them out so that each shape gets its own.",
)
OUTDATED_MEMBER = FindingKind(
    "outdated-member",
    Severity.NOTE,
    "A step made its members anew, so those that belonged to the old points or cameras were left out.",
    "If you need them, make them again after that step.",
)

MAX_ROWS = 200_000_000
FRAME = MemberSpec([Role.POSITION] * 3 + [Role.LENGTH, Role.ATTRIBUTE], None, "float64", (5,), of_mesh=True)
"""Where a grid lies, as `Grid.frame` gives it."""

Bounds = Sequence[float] | None
Mesh = tuple[NDArray[np.float32], NDArray[np.int32]]

_MARGIN = 1.1
_COARSEST_HALF = 0.01
"""The largest step between float16 values that is of use, as a share of the shape's size."""


@dataclass(frozen=True)
class MeshStep(Step):
    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, VERTICES, FACES)
        return schema.only(schema.keys() - self.outdated(schema)).with_members(self.members())

    def members(self) -> dict[str, MemberSpec]:
        """Those that it adds."""
        return {}

    def outdated(self, schema: Schema) -> set[str]:
        """Members that belong to those which it replaces, and that it does not make again."""
        made = self.members()
        return {suffix for owner in made for suffix in schema.sharing_rows(owner)} - made.keys()

    def drop_outdated(self, sample: Sample) -> None:
        if outdated := sorted(self.outdated(sample.schema) & sample.members.keys()):
            for suffix in outdated:
                del sample.members[suffix]
            named = ", ".join(outdated[:3]) + ", ..." * (len(outdated) > 3)
            sample.findings.append(OUTDATED_MEMBER.finding(f"{self.name} left out {named}"))

    def check_bounds(self, sample: Sample, bounds: Bounds) -> None:
        if bounds is not None and not (shape := Shape.of(sample)).touches(bounds):
            centre = ", ".join(f"{value:.3g}" for value in shape.centre)
            cause = (
                f"{self.name} has the bounds {bounds[0]:g} to {bounds[1]:g}, "
                f"and the shape has the size {shape.size:.3g} around ({centre})"
            )
            sample.findings.append(BOUNDS_MISS_SHAPE.finding(cause, sample=sample.id, file=sample.file))

    def require_flags(self, *arguments: str) -> None:
        for argument in arguments:
            self.require(isinstance(getattr(self, argument), bool), argument, "True or False")

    def require_bounds(self, bounds: Bounds) -> None:
        is_range = are_numbers(bounds) and len(bounds) == 2 and bounds[0] < bounds[1]
        self.require(bounds is None or is_range, "bounds", "a low and a high number, such as (-1, 1)")

    def require_dtype(self, dtype: str) -> None:
        self.require(dtype in ("float32", "float16"), "dtype", '"float32" or "float16"')

    def require_angle(self, argument: str, most: int = 180) -> None:
        angle = getattr(self, argument)
        self.require(are_numbers([angle]) and 1 <= angle < most, argument, f"degrees, from 1 to below {most}")


def are_numbers(values: object) -> TypeGuard[Sequence[float]]:
    """Whether this is a list of numbers that float32 can hold."""
    return isinstance(values, list | tuple) and all(
        isinstance(one, int | float) and not isinstance(one, bool) and -1e38 < one < 1e38 for one in values
    )


class Shape:
    """A sample's mesh, with what the steps work out about it. They share it until the mesh changes."""

    def __init__(self, sample: Sample) -> None:
        vertices = as_coordinates(sample.array(VERTICES), "vertices")
        self.mesh: Mesh = vertices, as_faces(sample.array(FACES), len(vertices))
        if not len(self.mesh[1]):
            raise NO_SURFACE.error("the mesh has no faces", remedy="Leave it out with --on-error skip.")
        low, high = bounds_of(*self.mesh)
        self.centre, self.size = (low + high) / 2, float((high - low).max())
        if not self.size:
            raise NO_SURFACE.error("the mesh is a single point", remedy="Leave it out with --on-error skip.")
        self._tree: TriangleTree | None = None
        self._interior: Interior | None = None
        self._edges: dict[float, SharpEdges] = {}

    @classmethod
    def of(cls, sample: Sample) -> Shape:
        shape: Shape = sample.cache.get("shape") or cls(sample)
        sample.cache["shape"] = shape
        return shape

    def tree(self) -> TriangleTree:
        self._tree = self._tree or TriangleTree(*self.mesh)
        return self._tree

    def interior(self, sample: Sample) -> Interior:
        """Also records with the sample how far its answers can be trusted."""
        if self._interior is None:
            self._interior = Interior(self.tree())
            sample.columns["sign_trust"] = self._interior.trust
            if not self._interior.trust:
                sample.findings.append(NO_INSIDE.finding("the mesh has no inside", sample=sample.id))
        return self._interior

    def sharp_edges(self, sample: Sample, angle: float) -> SharpEdges:
        """Also records their number with the sample."""
        from shardwright.geometry.sharp import sharp_edges

        if angle not in self._edges:
            self._edges[angle] = sharp_edges(*self.mesh, angle)
        sample.columns["sharp_edges"] = count = len(self._edges[angle].starts)
        if not count:
            sample.findings.append(NO_SHARP_EDGES.finding(f"some meshes have no edge over {angle:g} degrees"))
        return self._edges[angle]

    def grid(self, bounds: Bounds, resolution: int = 1) -> Grid:
        """A cube of cells. Without `bounds`, it is a tenth larger than the shape's own."""
        side = _MARGIN * self.size if bounds is None else bounds[1] - bounds[0]
        low = self.centre - side / 2 if bounds is None else np.full(3, float(bounds[0]))
        self.require_fit(np.array([low, low + side]), "float32")
        return Grid(low, side / resolution, (resolution,) * 3)

    def touches(self, bounds: Sequence[float]) -> bool:
        """Whether any of the surface lies within the bounds. Most often its first corner does."""
        corner = self.mesh[0][self.mesh[1][0, 0]]
        is_within = bounds[0] <= corner.min() and corner.max() <= bounds[1]
        return bool(is_within or touched_cells(*self.mesh, self.grid(bounds)).any())

    def uniform_points(self, bounds: Bounds, count: int, rng: SampleRng) -> NDArray[np.float64]:
        cube = self.grid(bounds)
        return rng.fractions(3 * count).reshape(-1, 3) * cube.cell + cube.low

    def stored(self, values: NDArray[Any], dtype: str) -> NDArray[Any]:
        self.require_fit(values, dtype)
        return values.astype(dtype, copy=False)

    def require_fit(self, values: NDArray[Any], dtype: str) -> None:
        limits, farthest = np.finfo(dtype), float(np.abs(self.centre).max()) + self.size / 2
        step = max(farthest * float(limits.eps), float(limits.smallest_subnormal))
        is_coarse = dtype == "float16" and step > _COARSEST_HALF * self.size
        if is_coarse or not max(values.max(initial=0), -values.min(initial=0)) <= float(limits.max):
            where = f"{math.hypot(*self.centre):.3g} from the origin"
            raise DOES_NOT_FIT_DTYPE.error(f"{dtype} is unfit for a shape of size {self.size:.3g}, {where}")
