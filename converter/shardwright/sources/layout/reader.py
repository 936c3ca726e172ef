"""Reads a sample from the files that a layout has found for it."""

from __future__ import annotations

import io
import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import safe_name
from shardwright.codecs.meshes import read_mesh
from shardwright.codecs.meshes.lines import plain_text
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, UNSUPPORTED_MESH, WHEN_FAR, Mesh, ReadOptions
from shardwright.codecs.meshes.xyz import read_named
from shardwright.codecs.npy import decode_npy
from shardwright.codecs.npz import Npz
from shardwright.codecs.plain_pickle import load_saved_dict, saved_dict_start
from shardwright.codecs.text import decode
from shardwright.model.findings import DataError
from shardwright.model.sample import Sample
from shardwright.model.schema import FILE, LABELS, POINTS, POSITIONS, MemberSpec, Role, Schema
from shardwright.sources.base import Entry, SampleReader, Stamps
from shardwright.sources.census import Text, kind_of_text
from shardwright.sources.layout.parts import Parts, flattened, is_attribute
from shardwright.sources.layout.patterns import CLOUD, MESH
from shardwright.sources.mesh_folder.formats import extension, is_cloud_file, is_mesh_file
from shardwright.sources.mesh_folder.reader import MeshReader
from shardwright.sources.sample_files import read_copies
from shardwright.sources.side_files import stamp_of
from shardwright.storage import Location

LABEL_FILES = ("seg", "label", "labels")
ARRAY_FILES = ("npy", "npz", *LABEL_FILES)
PICTURES = ("png", "jpg", "jpeg", "webp")

_LABEL_LINES = re.compile(rb"(?:\s*+-?\d++[ \t]*+(?:[\r\n]|\Z)){5,}+\s*")
_LARGEST_RECORD = 1_000_000
_IN_THE_OLD_FRAME = ("binvox", "npz", "obj", "off", "ply", "stl", "glb")


class LayoutAddress(NamedTuple):
    labels: bytes
    """The sample's JSON."""
    files: tuple[tuple[str, str], ...]
    row: int | None = None


@dataclass
class LayoutReader(SampleReader):
    """A dataset with a file format of its own overrides `take`."""

    root: Location
    options: ReadOptions
    normals: bool = False
    encoding: str | None = None
    columns: str | None = None
    """The names of the columns of clouds in text files, such as `x y z nx ny nz`."""
    per_point: Mapping[str, bool] = field(default_factory=dict)
    meshes: MeshReader | None = None
    """Reads the files of the member `mesh`."""

    def __post_init__(self) -> None:
        self.waits_on_network = not self.root.is_local

    @property
    def schema(self) -> Schema:
        return self.meshes.schema.with_members({}, is_open=True) if self.meshes else _CLOUDS

    def read(self, entry: Entry) -> Sample:
        return self.read_noting(entry, {})

    def side_stamp(self, path: str) -> str:
        return stamp_of(self.root, path)

    def read_noting(self, entry: Entry, side_files: Stamps) -> Sample:
        text, files, row = entry.address
        if self.meshes and (shapes := tuple(path for member, path in files if member == MESH)):
            sample = self.meshes.read_noting(entry._replace(address=(text, shapes)), side_files)
        else:
            labels, first = json.loads(text), str(self.root / files[0][1])
            del labels["id"]
            sample = Sample(entry.id, self.key(entry), {LABELS: text}, labels, schema=_CLOUDS, file=first)
        parts = Parts(self.options, self.per_point)
        try:
            self.take_all(parts, [file for file in files if file[0] != MESH], row)
            return parts.complete(sample, needs_normals=self.normals)
        except DataError as error:
            raise error.located(file=sample.file) from None

    def take_all(self, parts: Parts, files: list[tuple[str, str]], row: int | None) -> None:
        for member, path in files:
            try:
                self.take(parts, member, path)
            except DataError as error:
                raise error.located(file=self.root / path) from None

    def take(self, parts: Parts, member: str, path: str) -> None:
        """A member's name is `pcd`, `json`, that of an array, or a file's suffix such as `view.png`."""
        kind, name = extension(path), member.removesuffix(".npy")
        if member == CLOUD:
            self._take_cloud(parts, path)
        elif member == LABELS:
            if parts.wants(LABELS):
                parts.labels |= _record(self.bytes_of(path), self.encoding)
        elif (
            member == "txt" and parts.options.wants("segment") and _LABEL_LINES.fullmatch(self.bytes_of(path))
        ):
            parts.add_array("segment", _text_array(self.bytes_of(path)), self.root / path)
        elif "." in name or name == kind != "label":
            self._take_file(parts, name, path)
        elif kind == "npz":
            for inner, array in arrays_of(self.bytes_of(path)).items():
                parts.add_array(array_name(name, inner), array, self.root / path)
        elif kind in LABEL_FILES and is_packed_labels(data := self.bytes_of(path)):
            self.take_packed_labels(parts, data, path)
        elif not parts.wants(name):
            return
        elif kind == "npy":
            parts.add_array(name, decode_npy(self.bytes_of(path)), self.root / path)
        elif is_mesh_file(path) and (is_cloud_file(path) or kind == "ply") and not is_attribute(name):
            options = replace(self.options, attributes=None, recentre=WHEN_FAR)
            parts.others[safe_name(name)] = _points_only(read_mesh(self.bytes_of(path), kind, options))
        elif kind in LABEL_FILES or (kind in ("txt", "csv") and self._holds_numbers(name, path)):
            parts.add_array(name, _text_array(self.bytes_of(path)), self.root / path)
        elif is_attribute(name) and kind not in PICTURES:
            raise UNSUPPORTED_MESH.error(
                f"a .{kind} file cannot be read as {name}, which has a row for each point",
                remedy=f'Save it as .npy or text. To store the file as it is, name it "{name}.{kind}".',
            )
        else:
            self._take_file(parts, f"{name}.{kind}", path)

    def take_packed_labels(self, parts: Parts, data: bytes, path: str) -> None:
        """As SemanticKITTI has them: the class in the low half of a uint32, and the instance in the high."""
        if len(data) % 4:
            raise DAMAGED_MESH.error(f"its {len(data):,} bytes are no whole number of 4-byte labels")
        halves = np.frombuffer(data, "<u2").reshape(-1, 2)
        parts.add_array("segment", halves[:, 0], self.root / path)
        parts.add_array("instance", halves[:, 1], self.root / path)

    def bytes_of(self, path: str) -> bytes:
        return read_copies(self.root, [path])

    def _take_cloud(self, parts: Parts, path: str) -> None:
        kind, data, file = extension(path), self.bytes_of(path), self.root / path
        if kind == "npz":
            arrays = arrays_of(data)
            if "faces" in arrays:
                raise UNSUPPORTED_MESH.error(
                    "it holds faces, so it is a mesh and not a cloud",
                    remedy="Put such files into a folder called obj, or export them as PLY.",
                )
            parts.add_cloud(arrays, file)
        elif kind == "npy" and saved_dict_start(data):
            for name, value in load_saved_dict(data).items():
                flattened(str(name), value, parts, file)
            arrays, parts.arrays = parts.arrays, {}
            parts.add_cloud(arrays, file)
        elif kind == "npy":
            parts.positions = decode_npy(data)
        elif self.columns and data:
            parts.cloud = read_named(self.columns.encode(), data, replace(self.options, recentre=WHEN_FAR))
        else:
            options = replace(self.options, recentre=WHEN_FAR)
            parts.cloud = _points_only(read_mesh(data, "txt" if kind == "csv" else kind, options))

    def _take_file(self, parts: Parts, suffix: str, path: str) -> None:
        name, _, kind = suffix.rpartition(".")
        if self.options.wants(kind) or parts.wants(name or kind):
            data = self.bytes_of(path)
            if kind == "txt":
                data = decode(data, self.encoding).text.encode()
            parts.add_bytes(suffix, data, MemberSpec(Role.BAKED) if kind in _IN_THE_OLD_FRAME else FILE)

    def _holds_numbers(self, name: str, path: str) -> bool:
        start = self.bytes_of(path)[:4096]
        return kind_of_text(start) in (Text.CLOUD, Text.NUMBERS) or is_attribute(name)


_CLOUDS = Schema({POINTS: POSITIONS, LABELS: FILE}, is_open=True)


def array_name(member: str, inner: str) -> str:
    """For an array in the .npz file of a member."""
    return member if inner == "arr_0" else f"{member}_{inner}"


def arrays_of(data: bytes) -> dict[str, NDArray[Any]]:
    npz = Npz(data)
    return {name: npz.array(name) for name in npz.names}


def is_packed_labels(data: bytes) -> bool:
    return b"\0" in data[:4096] and not data.startswith((b"\xff\xfe", b"\xfe\xff"))


def _points_only(content: Mesh) -> Mesh:
    if len(content.faces):
        raise UNSUPPORTED_MESH.error(
            "it holds faces, so it is a mesh and not a cloud", remedy="Name it as `mesh` in the patterns."
        )
    return content


def _record(data: bytes, encoding: str | None) -> dict[str, Any]:
    if len(data) > _LARGEST_RECORD:
        raise UNSUPPORTED_MESH.error(
            f"its {len(data):,} bytes are too many for labels, of which a sample may have 1 MB",
            remedy="Name the attributes to keep with --attributes, without json.",
        )
    try:
        record = json.loads(decode(data, encoding).text)
    except (ValueError, RecursionError) as error:
        raise DAMAGED_MESH.error(f"it is not JSON: {error}") from None
    return record if isinstance(record, dict) else {"data": record}


def _text_array(data: bytes) -> NDArray[Any]:
    """Whole numbers stay whole, also those that a float64 would round."""
    text = plain_text(data).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    first = text.lstrip().partition(b"\n")[0]
    separator = next((mark for mark in ";," if mark.encode() in first), None)
    dtype = np.int64 if not text.translate(None, b"0123456789-,; \t\n") else np.float64
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.loadtxt(io.StringIO(text.decode("latin-1")), dtype, delimiter=separator, ndmin=1)
    except ValueError as error:
        raise DAMAGED_MESH.error(f"it is not a table of numbers: {str(error).partition(';')[0]}") from None
