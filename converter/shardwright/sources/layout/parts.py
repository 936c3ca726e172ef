"""Collects what a sample's files hold, and makes members of it under our names and types."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import common_name, is_label, safe_name, to_attributes, unnamed_attributes
from shardwright.codecs.meshes.mesh import UNSUPPORTED_MESH, WHEN_FAR, Mesh, ReadOptions, cloud
from shardwright.codecs.meshes.npy import MAX_COLUMNS
from shardwright.model.findings import DataError
from shardwright.model.sample import ROW_MISMATCH, Member, Sample
from shardwright.model.schema import FILE, LABELS, NORMALS, POINTS, POSITIONS, VERTICES, MemberSpec, Role
from shardwright.model.wording import counted
from shardwright.sources.attributes import add_attributes, add_file, note_left_out
from shardwright.sources.mesh_folder.reader import NO_NORMALS

POSITION_NAMES = (
    *("coord", "coords", "xyz", "points", "pcd", "pointcloud", "point_cloud", "pc", "pos", "positions"),
    *("cloud", "vertices", "data"),
)
"""What people call a cloud's positions, the surest first."""

_ALWAYS_PER_POINT = ("colors", "normals", "intensity")
_LONGEST_LABEL_LIST = 4


def is_attribute(name: str) -> bool:
    """Whether an array of this name has a row for each point, unless it is a single value."""
    return (plain := common_name(name)) in _ALWAYS_PER_POINT or is_label(plain)


def positions_among(shapes: Mapping[str, tuple[int, ...]], dimensions: int = 2) -> str | None:
    """The array that holds the positions: by its name, or because no other could."""
    fitting = [n for n, shape in shapes.items() if len(shape) == dimensions and 3 <= shape[-1] <= MAX_COLUMNS]
    named = {name.lower(): name for name in fitting}
    only = fitting[0] if len(fitting) == 1 and not is_attribute(fitting[0]) else None
    return next((named[name] for name in POSITION_NAMES if name in named), only)


def label_value(array: NDArray[Any]) -> Any:
    """As JSON holds it."""
    values = array.reshape(-1).tolist()
    values = [one.decode(errors="replace") if isinstance(one, bytes) else one for one in values]
    return values[0] if len(values) == 1 else values


@dataclass
class Parts:
    options: ReadOptions
    per_point: Mapping[str, bool] = field(default_factory=dict)
    """Whether further arrays have a row for each point, where other samples have shown it."""
    positions: NDArray[Any] | None = None
    """With any further columns."""
    cloud: Mesh | None = None
    """In place of `positions`, where a file's reader has done the work."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    files: dict[str, object] = field(default_factory=dict)
    """Where each of the arrays came from."""
    others: dict[str, Mesh] = field(default_factory=dict)
    """Further clouds of the same shape, such as partial views."""
    members: dict[str, tuple[Member, MemberSpec]] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of an attribute's class numbers."""
    left_out: list[str] = field(default_factory=list)

    def wants(self, name: str) -> bool:
        if not (is_wanted := self.options.wants(common_name(name))):
            self.left_out.append(common_name(name))
        return is_wanted

    def add_cloud(self, named: Mapping[str, NDArray[Any]], file: object) -> None:
        """The arrays of one file, among which are the positions."""
        arrays = dict(named)
        if all(axis in arrays and arrays[axis].shape == (arrays["x"].size,) for axis in "xyz"):
            self.positions = np.column_stack([arrays.pop(axis) for axis in "xyz"])
        elif name := positions_among({name: array.shape for name, array in arrays.items()}):
            self.positions = arrays.pop(name)
        else:
            held = ", ".join(f"{name} {array.shape}" for name, array in list(arrays.items())[:8])
            raise UNSUPPORTED_MESH.error(
                f"it is not clear which of its arrays holds the positions: {held or 'it has none'}",
                remedy="Save the positions with the shape (N, 3) under the name `points`.",
            )
        for name, array in arrays.items():
            self.add_array(name, array, file)

    def add_array(self, name: str, array: NDArray[Any], file: object) -> None:
        if name in self.arrays:
            raise UNSUPPORTED_MESH.error(f"it holds {name!r}, and so does {self.files[name]}")
        self.arrays[name], self.files[name] = array, file

    def add_bytes(self, suffix: str, data: bytes, spec: MemberSpec = FILE) -> None:
        self.members[re.sub(r"[^a-z0-9.]+", "_", suffix.lower())] = data, spec

    def complete(self, sample: Sample, *, needs_normals: bool = False) -> Sample:
        """Put everything into a sample, which may already have a mesh or a cloud."""
        count, rows = self._rows(sample)
        per_row = {name: array for name, array in self.arrays.items() if self._shares(name, array, count)}
        whole = [name for name in self.arrays if name not in per_row]
        if self.positions is not None:
            self.cloud, per_row = self._from_positions(self.positions, per_row), {}
        if self.cloud is not None:
            sample.origin = sample.origin if VERTICES in sample.members else self.cloud.origin
            sample.put({POINTS: self.cloud.relative_to(sample.origin).vertices})
            if POINTS not in sample.schema:
                sample.schema = sample.schema.with_members({POINTS: POSITIONS})
            add_file(sample, self.cloud._replace(left_out=()), POINTS, sample.file)
            self.left_out += self.cloud.left_out
        if per_row:
            found = to_attributes(per_row, self.options.attributes)
            if twice := [name for name in found.arrays if rows == POINTS and f"{name}.npy" in sample.members]:
                raise UNSUPPORTED_MESH.error(f"both the cloud's file and another hold its {twice[0]}")
            add_attributes(sample, found.arrays, rows)
            sample.findings += found.findings
            self.left_out += found.left_out
        for name in whole:
            self._add_whole(name, self.arrays[name])
        for name, other in self.others.items():
            self.members[f"{name}.npy"] = other.relative_to(sample.origin).vertices, POSITIONS
        if taken := self.members.keys() & sample.members.keys():
            raise UNSUPPORTED_MESH.error(f"two of its files would both be the member {min(taken)}")
        self._put(sample, self.members)
        for name, classes in self.classes.items():
            if f"{name}.npy" in sample.members:
                sample.schema = sample.schema.with_changes(f"{name}.npy", classes=classes)
        self._label(sample)
        note_left_out(sample, set(self.left_out))
        if needs_normals and POINTS in sample.members and NORMALS not in sample.members:
            raise NO_NORMALS.error("the cloud has no normals")
        return sample

    def _rows(self, sample: Sample) -> tuple[int, str]:
        if self.positions is not None:
            _require_cloud(self.positions)
            return len(self.positions), POINTS
        if self.cloud is not None:
            return len(self.cloud.vertices), POINTS
        rows = POINTS if POINTS in sample.members else VERTICES
        return len(sample.array(rows)), rows

    def _shares(self, name: str, array: NDArray[Any], count: int) -> bool:
        """Whether it has a row for each point. Raises `DataError` if it should have."""
        if array.dtype.kind not in "biuf" or not array.ndim:
            return False
        if len(array) == count:
            return is_attribute(name) or self.per_point.get(name, True)
        if array.size != 1 and (is_attribute(name) or self.per_point.get(name)) and self.wants(name):
            raise ROW_MISMATCH.error(
                f"it has {counted(len(array), 'row')}, and the sample has {counted(count, 'point')}",
                file=self.files[name],
                member=f"{common_name(name)}.npy",
                remedy="Make the file again, or name the attributes to keep with --attributes.",
            )
        return False

    def _from_positions(self, table: NDArray[Any], named: dict[str, NDArray[Any]]) -> Mesh:
        options = replace(self.options, recentre=WHEN_FAR)
        if table.shape[1] == 3:
            return cloud(table, options, columns=named)
        guessed = unnamed_attributes(table[:, 3:], options.attributes)
        self.left_out += guessed.left_out
        taken = set(map(common_name, named))
        columns = {f"{name}_2" if name in taken else name: array for name, array in guessed.arrays.items()}
        return cloud(table[:, :3], options, columns=columns | named).noting(*guessed.findings)

    def _add_whole(self, name: str, array: NDArray[Any]) -> None:
        """An array that is about the whole sample. A few values become a label."""
        is_short = array.size == 1 or (array.ndim == 1 and len(array) <= _LONGEST_LABEL_LIST)
        if array.dtype.kind in "SU" or (array.dtype.kind in "biuf" and is_short):
            if self.wants(name):
                self.labels.setdefault(name, label_value(array))
        elif self.wants(name):
            suffix = f"{safe_name(name)}.npy"
            if suffix in self.members:
                raise UNSUPPORTED_MESH.error(f"two of its arrays would both be the member {suffix}")
            role = Role.ATTRIBUTE if "feat" in name or array.dtype.kind != "f" else Role.UNKNOWN
            self.members[suffix] = np.ascontiguousarray(array), MemberSpec(role, dtype=array.dtype.name)

    def _label(self, sample: Sample) -> None:
        """A table's labels override those of the files."""
        own = self.labels.pop("id", None)
        labels = self.labels | ({} if own is None else {"original_id": own})
        if new := {name: value for name, value in labels.items() if name not in sample.labels}:
            sample.labels |= new
            sample.members[LABELS] = json.dumps({"id": sample.id, **sample.labels}).encode()

    @staticmethod
    def _put(sample: Sample, members: Mapping[str, tuple[Member, MemberSpec]]) -> None:
        if members:
            sample.put({suffix: member for suffix, (member, _) in members.items()})
            sample.schema = sample.schema.with_members(
                {suffix: spec for suffix, (_, spec) in members.items()}
            )


def _require_cloud(table: NDArray[Any]) -> None:
    if table.ndim != 2 or not 3 <= table.shape[1] <= MAX_COLUMNS or table.dtype.kind not in "fiu":
        raise UNSUPPORTED_MESH.error(
            f"an array of {table.dtype} with the shape {table.shape} is not a point cloud",
            remedy="Save the positions as numbers with the shape (N, 3).",
        )


def flattened(name: str, value: Any, parts: Parts, file: object) -> None:
    """Take in a value of a saved dict. Nested names are joined, and lists of arrays are stacked."""
    items = value if isinstance(value, list | tuple) else ()
    if isinstance(value, np.ndarray):
        parts.add_array(name, np.asarray(value), file)
    elif isinstance(value, dict) and _has_arrays(value.values()):
        for key, inner in value.items():
            flattened(f"{name}_{key}", inner, parts, file)
    elif items and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        for key in items[0]:
            flattened(f"{name}_{key}", [item[key] for item in items], parts, file)
    elif items and all(isinstance(item, np.ndarray) and item.shape == items[0].shape for item in items):
        parts.add_array(name, np.asarray(np.stack(items)), file)
    elif parts.wants(name) and not (name.endswith("_feat") and not value):
        try:
            parts.labels[name] = json.loads(json.dumps(value))
        except (TypeError, ValueError):
            raise DataError(
                [UNSUPPORTED_MESH.finding(f"{name!r} is neither arrays nor JSON values")]
            ) from None


def _has_arrays(values: Iterable[Any]) -> bool:
    return any(isinstance(value, np.ndarray | dict | list) for value in values)
