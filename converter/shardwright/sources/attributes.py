"""Per-point attributes as the members of a sample, for every source that reads mesh or cloud files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from numpy.typing import NDArray

from shardwright.codecs.attributes import ATTRIBUTE_CHANGED, COLUMNS_GUESSED, Arrays
from shardwright.codecs.meshes.mesh import Mesh, ReadOptions
from shardwright.geometry.paint import Paint
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, POINTS, VERTICES, MemberSpec, Role

ATTRIBUTES_LEFT_OUT = FindingKind(
    "attributes-left-out",
    Severity.NOTE,
    "Files hold values beside their positions, such as colours or labels, that are in no shard.",
    "To keep them, add --attributes all, or name those that you want.",
)

_PREFIXES = {POINTS: "", VERTICES: "vertex_", FACES: "face_"}
_ROLES = {"normals": Role.DIRECTION}
_LENGTH = re.compile(r"[stu]df|dist|depth|radi|height|offset|thickness")
_ABOUT_THE_DATASET = (ATTRIBUTE_CHANGED.name, COLUMNS_GUESSED.name)


def attribute_settings(options: ReadOptions) -> dict[str, Any]:
    """For `Catalog.options`. Keys are absent where the bytes are those of a run without the option."""
    settings = {"attributes": options.attributes, "drop_invalid_points": options.drop_invalid}
    return {name: value for name, value in settings.items() if value}


def add_file(sample: Sample, content: Mesh, rows: str, file: object) -> None:
    """Take in what a file holds beside its positions, which are the member `rows`."""
    add_attributes(sample, content.attributes, rows, content.log_lengths)
    add_attributes(sample, content.face_attributes, FACES)
    sample.paint = content.paint or sample.paint
    note_left_out(sample, (name for name in content.left_out if f"{name}.npy" not in sample.members))
    sample.findings += (
        finding if finding.code in _ABOUT_THE_DATASET else finding.located(sample=sample.id, file=file)
        for finding in content.findings
    )


def with_painted_vertices(mesh: Mesh, options: ReadOptions) -> Mesh:
    """`--attributes colors` is for the cloud. A member for vertex colours would be in only some samples."""
    if (
        "colors" not in mesh.attributes
        or options.attributes == "all"
        or "vertex_colors" in (options.attributes or ())
    ):
        return mesh
    others = dict(mesh.attributes)
    colors = others.pop("colors")
    return mesh._replace(attributes=others, paint=mesh.paint or Paint.of_vertices(colors, mesh.faces))


def add_attributes(
    sample: Sample, arrays: Arrays, rows: str | None, log_lengths: Collection[str] = ()
) -> None:
    """`colors` becomes `colors.npy` for the cloud's points, and `vertex_colors.npy` for a mesh's vertices."""
    prefix, members, specs = _PREFIXES.get(rows or "", ""), {}, {}
    for name, array in arrays.items():
        if (suffix := f"{prefix}{name.removeprefix(prefix)}.npy") not in sample.members:
            members[suffix] = array
            is_plain = rows and (log_lengths or not _may_move(name, array))
            role = _ROLES.get(name, Role.ATTRIBUTE if is_plain else Role.UNKNOWN)
            specs[suffix] = MemberSpec(Role.LOG_LENGTH if name in log_lengths else role, rows)
    if members:
        sample.put(members)
        sample.schema = sample.schema.with_members(specs)


def _may_move(name: str, array: NDArray[Any]) -> bool:
    """Whether the values may be positions or lengths, which must not silently stay as a shape is scaled."""
    return array.dtype.kind == "f" and (array.shape[1:] == (3,) or bool(_LENGTH.search(name)))


def note_left_out(sample: Sample, names: Iterable[str]) -> None:
    if listed := sorted(names):
        shown = ", ".join(listed[:12]) + (f" and {len(listed) - 12:,} more" if len(listed) > 12 else "")
        sample.findings.append(ATTRIBUTES_LEFT_OUT.finding(f"left out {shown}"))
