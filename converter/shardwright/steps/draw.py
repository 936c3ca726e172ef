"""`draw`: a cloud from the surface of the mesh."""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import (
    COLORS,
    FACES,
    NORMALS,
    POINT_NORMALS,
    POINTS,
    POSITIONS,
    VERTEX_COLORS,
    VERTICES,
    MemberSpec,
    Role,
    Schema,
)
from shardwright.steps.base import Step
from shardwright.steps.colors import has_colors, surface_colors

GONE_WITH_CLOUD = FindingKind(
    "gone-with-cloud",
    Severity.NOTE,
    "`draw` replaced a cloud, and could not give the new one all the attributes of the old.",
    "To keep them, choose among the old points with --points, or draw from the mesh files.",
)

DEFAULT_POINTS = 8192
MAX_POINTS = 50_000_000

_DRAWN = replace(POSITIONS, of_mesh=True)
_COLORS = MemberSpec(Role.ATTRIBUTE, POINTS, "uint8", (None, 3))


@dataclass(frozen=True)
class Draw(Step):
    points: int = DEFAULT_POINTS
    normals: bool = False
    keep: bool = False
    """Whether a sample that has a cloud keeps it."""
    colors: bool | None = None
    """By default the points get colours if the mesh has any. With True, one that has none is grey."""
    smooth: bool = False
    """Whether normals are blended across edges, or are those of the triangles."""

    name = "draw"
    makes_cloud = True

    def __post_init__(self) -> None:
        self.require_count("points", 4 * MAX_POINTS)
        self.require(isinstance(self.colors, bool | None), "colors", "True, False or None")
        self.require(self.normals or not self.smooth, "smooth", "True only together with normals=True")

    @property
    def stream(self) -> str:
        return "surface"

    def plan(self, schema: Schema) -> Schema:
        schema.require(self.name, VERTICES, FACES)
        # Only an open schema can hide paint. `apply` has then put the colours in.
        may_have_colors = VERTEX_COLORS in schema or (schema.is_open and COLORS in schema)
        gives_colors = self.colors or (self.colors is None and may_have_colors)
        if not self.keep:
            schema = schema.only(set(schema) - set(schema.sharing_rows(POINTS)[1:]))
        cloud = schema[POINTS] if self.keep and POINTS in schema else _DRAWN
        members = {POINTS: cloud} | ({NORMALS: POINT_NORMALS} if self.normals else {})
        return schema.with_members(members | ({COLORS: schema.get(COLORS, _COLORS)} if gives_colors else {}))

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        from shardwright.geometry.surface import draw_points

        if self.keep and POINTS in sample.members:
            return sample
        mesh = sample.array(VERTICES), sample.array(FACES)
        drawn = draw_points(*mesh, self.points, rng, normals=self.normals, smooth=self.smooth)
        old = [suffix for suffix in sample.schema.sharing_rows(POINTS)[1:] if suffix in sample.members]
        for suffix in old:
            del sample.members[suffix]
        sample.put({POINTS: drawn.points} | ({} if drawn.normals is None else {NORMALS: drawn.normals}))
        specs = {POINTS: _DRAWN}
        if has_colors(sample) if self.colors is None else self.colors:
            sample.put({COLORS: surface_colors(sample, drawn.faces, drawn.weights)})
            specs[COLORS] = _COLORS
        sample.schema = sample.schema.with_members(specs)
        if gone := [suffix for suffix in old if suffix not in sample.members]:
            sample.findings.append(GONE_WITH_CLOUD.finding(f"the new cloud has no {', '.join(gone)}"))
        return sample


STEP = Draw
