"""The normals and custom attributes of a glTF scene that has only points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import distinct_names, sources_of, to_attributes
from shardwright.codecs.meshes.gltf.primitive import Primitive
from shardwright.codecs.meshes.mesh import VALUES_LEFT_OUT, Mesh, ReadOptions, named_normals
from shardwright.model.findings import Finding

_NORMAL = "NORMAL"
_MOST_NAMES = 256


class Posed(NamedTuple):
    groups: list[list[Primitive]]
    """The primitives of each group share their vertices."""
    weights: Sequence[float]
    is_skinned: bool


class Points(NamedTuple):
    """Copy i is `shapes[shown[i]]` under `transforms[i]`. Of all their points, the rows `kept` remain."""

    shapes: list[Posed]
    shown: NDArray[np.intp]
    transforms: NDArray[np.float64]
    kept: NDArray[np.intp]
    spend: Callable[[int], None]
    """Counts bytes against the file's limit."""


def with_point_values(mesh: Mesh, points: Points, options: ReadOptions) -> Mesh:
    found = _attribute_names(points.shapes)
    widths = {name: _width(name, points.shapes) for name in found[:_MOST_NAMES]}
    readable = {name: width for name, width in widths.items() if width}
    labels = distinct_names([*mesh.attributes, *(name.lstrip("_").lower() for name in readable)])
    names = dict(zip(labels[len(mesh.attributes) :], readable, strict=True))
    columns = dict(mesh.attributes)
    columns |= {label: _flat(np.empty((0, readable[name]))) for label, name in names.items()}
    normals = sources_of(columns, ("normals",)) if options.normals else []
    for label in names.keys() & {*sources_of(columns, options.attributes), *normals}:
        columns[label] = _flat(_column(names[label], readable[names[label]], points))
    mesh = mesh._replace(normals=named_normals(columns) if options.normals else None)
    unread = [name for name in found if name not in readable]
    cause = "are read only where every point has them as a number or a vector, and no skin turns them"
    return mesh.having(to_attributes(columns, options.attributes)).noting(*_notes(unread, cause, options))


def mesh_notes(shapes: list[Posed], options: ReadOptions) -> list[Finding]:
    """Welding joins vertices whose values differ. Normals need no note, since faces give their own."""
    custom = [name for name in _attribute_names(shapes) if name != _NORMAL]
    return _notes(custom, "are read only in a scene without triangles", options)


def _notes(names: list[str], cause: str, options: ReadOptions) -> list[Finding]:
    if not names or not options.attributes:
        return []
    return [VALUES_LEFT_OUT.finding(f"the values of {', '.join(map(repr, names)):.200} {cause}")]


def _groups(shapes: list[Posed]) -> Iterable[list[Primitive]]:
    return (group for shape in shapes for group in shape.groups)


def _attribute_names(shapes: list[Posed]) -> list[str]:
    """An application's own begin with `_`, and those of an extension hold a colon."""
    names = {name for group in _groups(shapes) for primitive in group for name in primitive.attributes}
    return sorted(name for name in names if name == _NORMAL or name.startswith("_") or ":" in name)


def _holder(name: str, group: list[Primitive]) -> Primitive:
    return next((primitive for primitive in group if name in primitive.attributes), group[0])


def _width(name: str, shapes: list[Posed]) -> int | None:
    """None unless all points have the attribute, in one shape."""
    holders = (_holder(name, group) for group in _groups(shapes))
    widths = {one.stated_width(name) if name in one.attributes else None for one in holders}
    if name == _NORMAL and (widths != {3} or any(shape.is_skinned for shape in shapes)):
        return None
    return widths.pop() if len(widths) == 1 else None


def _flat(rows: NDArray[Any]) -> NDArray[Any]:
    return rows[:, 0] if rows.shape[1] == 1 else rows


def _column(name: str, width: int, points: Points) -> NDArray[Any]:
    parts = [
        [_holder(name, group).attribute(name, width, shape.weights) for group in shape.groups]
        for shape in points.shapes
    ]
    sizes = np.array([sum(map(len, own)) for own in parts])
    ends = np.cumsum(sizes[points.shown])
    copies = np.searchsorted(ends, points.kept, side="right")
    # Counted back from the end of its copy, a point has the same place as in its shape.
    places = points.kept - ends[copies] + np.cumsum(sizes)[points.shown[copies]]
    rows = np.concatenate([part for own in parts for part in own])
    points.spend(len(places) * width * rows.itemsize)
    return _turned(rows[places], points.transforms, copies) if name == _NORMAL else rows[places]


def _turned(normals: NDArray[Any], transforms: NDArray[np.float64], copies: NDArray[np.intp]) -> NDArray[Any]:
    """By the inverse transpose, here as cofactors, which a flattening transform has too. Lengths stay."""
    x, y, z = transforms[:, :3, :3].transpose(2, 0, 1)
    signs = np.where(np.linalg.det(transforms[:, :3, :3]) < 0, -1, 1)[:, None]
    normals, turned = normals.astype(np.float64), np.zeros(normals.shape)
    for axis, (one, other) in enumerate([(y, z), (z, x), (x, y)]):
        turned += normals[:, axis, None] * (signs * np.cross(one, other))[copies]
    before, after = (np.linalg.norm(rows, axis=1, keepdims=True) for rows in (normals, turned))
    return np.asarray(turned * (before / np.where(after > 0, after, 1)), np.float32)
