"""The forms that samples can take as files: which files each gets, and their bytes."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from shardwright.codecs.json_values import parse_json
from shardwright.codecs.meshes.encode import encode_mesh
from shardwright.codecs.npy import decode_npy, header_for, parse_header
from shardwright.codecs.npz import encode_npz
from shardwright.commands.extraction.paths import member_path
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.model.sample import ROW_MISMATCH, key_for
from shardwright.model.schema import FACES, LABELS, POINTS, VERTICES, Schema
from shardwright.reading.rows import labels_of
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.labels.metadata import sample_json
from shardwright.sources.names import file_stem
from shardwright.storage import Buffer

LAYOUT = "layout"
FORMS = (LAYOUT, "obj", "ply", "files")

UNFIT_FOR_FORM = FindingKind(
    "unfit-for-form",
    Severity.ERROR,
    "A sample cannot be extracted in this form without losing part of it.",
    "Extract with --to files, which keeps every member as it is.",
    skippable=True,
)
INEXACT_LAYOUT = FindingKind(
    "inexact-layout",
    Severity.WARNING,
    "Converting the extracted layout will not give a sample's very bytes: `convert` writes float32, int32, "
    "its own keys and its own spacing of JSON.",
    "If the bytes matter, extract with --to files.",
)
CLOUD_NOT_EXTRACTED = FindingKind(
    "cloud-not-extracted",
    Severity.NOTE,
    "Samples have both a mesh and a cloud with attributes, and `extract --to ply` writes the mesh.",
    "To get the clouds, name them and their attributes, as in --members pcd,colors,json.",
)
ATTRIBUTES_NOT_EXTRACTED = FindingKind(
    "attributes-not-extracted",
    Severity.NOTE,
    "Samples have values for each vertex, face or point, and `extract --to obj` writes none of them.",
    "To keep them, extract with --to ply or --to files.",
)

_EMPTY_ARRAY_BYTES = 128
_Members = Mapping[str, Buffer]
_LAYOUT_DTYPES = {VERTICES: "<f4", FACES: "<i4", POINTS: "<f4"}


class Made(NamedTuple):
    contents: list[Buffer]
    """In the order of `Form.paths`."""
    labels: dict[str, Any] | None = None
    """Its row of metadata.csv."""
    warning: Finding | None = None


@dataclass(frozen=True)
class Form(ABC):
    """One way to write samples as files. Each task gets a copy."""

    name: str
    members: frozenset[str]
    """The suffixes to extract."""
    schema: Schema
    has_labels: ClassVar[bool] = True
    """Whether the JSON goes into metadata.csv."""

    @abstractmethod
    def paths(self, entry: Entry) -> list[str]:
        """Relative to OUT. Empty if the sample has nothing that this form holds."""

    @abstractmethod
    def make(self, entry: Entry, data: _Members) -> Made:
        """Raises `DataError`."""

    def reads(self, entry: Entry) -> list[str]:
        return [suffix for suffix in entry.address.suffixes if suffix in self.members]

    def notes(self, entries: Iterable[Entry]) -> list[Finding]:
        """What this form leaves out of these samples, where the user may not expect it."""
        return []


class FilesForm(Form):
    has_labels = False

    def paths(self, entry: Entry) -> list[str]:
        return [f"{entry.address.shard.split}/{member_path(entry.address.key, s)}" for s in self.reads(entry)]

    def make(self, entry: Entry, data: _Members) -> Made:
        return Made([data[suffix] for suffix in self.reads(entry)])


class MeshForm(Form):
    """A file a sample: its mesh, or else its cloud. PLY has the attributes of what it holds."""

    def reads(self, entry: Entry) -> list[str]:
        held = super().reads(entry)
        shape = self._shape_of(entry, held)
        wanted = {LABELS, shape, *self._attributes(shape, held)}
        if shape == VERTICES and FACES in held:
            wanted |= {FACES, *self._attributes(FACES, held)}
        return [suffix for suffix in held if suffix in wanted]

    def paths(self, entry: Entry) -> list[str]:
        has_shape = {VERTICES, POINTS} & set(self.reads(entry))
        return [f"{entry.address.shard.split}/{file_stem(entry.id)}.{self.name}"] if has_shape else []

    def make(self, entry: Entry, data: _Members) -> Made:
        shape = suffix = VERTICES if VERTICES in data else POINTS
        try:
            points = decode_npy(data[shape])
            checked = as_coordinates(points, "vertices" if shape == VERTICES else "points")
            suffix = FACES
            faces = as_faces(decode_npy(data[FACES]), len(checked)) if FACES in data else None
        except DataError as error:
            raise error.located(member=suffix) from None
        attributes = self._arrays_beside(shape, checked, data)
        face_attributes = {} if faces is None else self._arrays_beside(FACES, faces, data)
        try:
            file = encode_mesh(points.reshape(checked.shape), faces, self.name, attributes, face_attributes)
        except ValueError as error:
            raise UNFIT_FOR_FORM.error(str(error)) from None
        labels = labels_of(entry.address.key, data)
        if "id" in labels:  # The table has a column of that name already.
            labels["json_id"] = labels.pop("id")
        return Made([file], labels if LABELS in data else None)

    def notes(self, entries: Iterable[Entry]) -> list[Finding]:
        if self.name == "obj":
            beside = (suffix for rows in _LAYOUT_DTYPES for suffix in self.schema.sharing_rows(rows)[1:])
            lost = ", ".join(suffix for suffix in beside if suffix in self.members)
            return [ATTRIBUTES_NOT_EXTRACTED.finding(f"the OBJ files do not hold {lost}")] if lost else []
        for entry in entries if self._attributes(POINTS, self.members) else ():
            held = super().reads(entry)
            if POINTS in held and self._shape_of(entry, held) == VERTICES:
                cause = f"meshes are written, so {', '.join(self._attributes(POINTS, self.members))} are not"
                return [CLOUD_NOT_EXTRACTED.finding(cause)]
        return []

    def _attributes(self, shape: str, held: Container[str]) -> list[str]:
        sharing = self.schema.sharing_rows(shape)[1:] if self.name == "ply" else []
        return [suffix for suffix in sharing if suffix in held and suffix.endswith(".npy")]

    def _arrays_beside(self, owner: str, rows: NDArray[Any], data: _Members) -> dict[str, NDArray[Any]]:
        arrays = {}
        for suffix in self._attributes(owner, data):
            try:
                arrays[suffix.removesuffix(".npy")] = array = decode_npy(data[suffix])
                if array.shape[:1] != rows.shape[:1]:
                    raise ROW_MISMATCH.error(f"it has the shape {array.shape}, and {owner} {rows.shape}")
            except DataError as error:
                raise error.located(member=suffix) from None
        return arrays

    def _shape_of(self, entry: Entry, held: list[str]) -> str:
        """A folder of clouds gives each sample vertices with no faces too. Its attributes are the cloud's."""
        if VERTICES in held and POINTS in held and self._attributes(POINTS, held):
            has_faces = any(m.suffix == FACES and m.size > _EMPTY_ARRAY_BYTES for m in entry.address.members)
            return VERTICES if has_faces else POINTS
        return VERTICES if VERTICES in held else POINTS


class LayoutForm(Form):
    """The obj/pcd layout. Arrays are not checked, so that a bad one can be taken out and mended."""

    def paths(self, entry: Entry) -> list[str]:
        name = f"{entry.address.shard.split}/{file_stem(entry.id)}"
        files = {VERTICES: f"obj/{name}.npz", POINTS: f"pcd/{name}.npy"}
        return [path for suffix, path in files.items() if suffix in self.members]

    def make(self, entry: Entry, data: _Members) -> Made:
        contents: list[Buffer] = []
        if VERTICES in data:
            # Not deflated: that is many times slower, and its bytes would depend on the zlib at hand.
            contents.append(encode_npz({"vertices": data[VERTICES], "faces": data[FACES]}, compressed=False))
        if POINTS in data:
            contents.append(data[POINTS])
        labels = _exact_labels(entry, data[LABELS]) if LABELS in data else None
        changed = [suffix for suffix in data if not _comes_back(entry.id, suffix, data[suffix], labels)]
        if entry.address.key != key_for(entry.id):
            changed.append("key")
        cause = f"its {' and '.join(changed)} would be written otherwise"
        return Made(contents, labels, INEXACT_LAYOUT.finding(cause, sample=entry.id) if changed else None)


def choose_form(to: str | None, catalog: Catalog, members: frozenset[str]) -> Form:
    """By default the layout, if the samples fit it."""
    obstacle = _against_layout(catalog, members)
    name = to or ("files" if obstacle else LAYOUT)
    if name == LAYOUT and obstacle:
        raise UsageError(
            f"The samples do not fit the obj/pcd layout: {obstacle}. Use --members, or --to files."
        )
    if name in ("obj", "ply") and not members & {VERTICES, POINTS}:
        raise UsageError(f"--to {name} needs the member {VERTICES} or {POINTS}. For others, use --to files.")
    kind: type[Form] = LayoutForm if name == LAYOUT else FilesForm if name == "files" else MeshForm
    return kind(name, members, catalog.schema)


def _against_layout(catalog: Catalog, members: frozenset[str]) -> str | None:
    if others := sorted(members - {*_LAYOUT_DTYPES, LABELS}):
        return f"it has no place for {', '.join(others[:5])}"
    if (VERTICES in members) != (FACES in members) or not members & _LAYOUT_DTYPES.keys():
        return f"it needs {VERTICES} with {FACES}, or {POINTS}"
    if not catalog.uniform:
        return "not all have the same members"
    splits = Counter(name for entries in catalog.splits.values() for name in {entry.id for entry in entries})
    if shared := [name for name, count in splits.items() if count > 1]:
        return f"the id {shared[0]!r} is in two splits"
    return None


def _exact_labels(entry: Entry, text: Buffer) -> dict[str, Any]:
    fields = parse_json(text)
    if not isinstance(fields, dict):
        raise UNFIT_FOR_FORM.error(f"its JSON is a {type(fields).__name__}, not an object", member=LABELS)
    own = fields.pop("id", entry.id)
    if not any(_is_numbered(name, str(own)) for name in (entry.id, entry.address.key)):
        raise UNFIT_FOR_FORM.error(f"its JSON has another id, {own!r:.60}", member=LABELS)
    return fields


def _is_numbered(name: str, own: str) -> bool:
    """Whether `name` is `own`, after any numbers that `merge --number-keys` has put before it."""
    return name.endswith(own) and bool(re.fullmatch(r"(?:\d+-)*", name.removesuffix(own)))


def _comes_back(sample_id: str, suffix: str, data: Buffer, labels: dict[str, Any] | None) -> bool:
    if suffix == LABELS:
        return data == sample_json(sample_id, labels or {})
    try:
        shape, dtype, _, offset = parse_header(data)
    except DataError:
        return False
    return dtype == _LAYOUT_DTYPES[suffix] and data[:offset] == header_for(shape, dtype)
