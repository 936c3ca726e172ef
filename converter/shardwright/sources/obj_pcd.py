"""The obj/pcd layout: a mesh in obj/, a cloud in pcd/ and a row of metadata.csv for each sample."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.extensions import SHAPE_FILES
from shardwright.codecs.npy import MAX_HEADER_BYTES, Header, decode_npy, header_for, parse_header
from shardwright.codecs.npz import Npz
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.sample import FACES, LABELS, POINTS, VERTICES, Member, MemberSize, Sample
from shardwright.model.wording import counted
from shardwright.sources.base import CLOUDS, LABEL_TABLE, MESHES, Catalog, CloudsApart, Entry
from shardwright.sources.gather import Address, gather
from shardwright.sources.sample_files import SampleFiles, read_copies
from shardwright.storage import Location

MISSING_ARRAY = FindingKind(
    "missing-array",
    Severity.ERROR,
    "A mesh's .npz file lacks the array `vertices` or `faces`.",
    "Save it with `np.savez(path, vertices=..., faces=...)`.",
    skippable=True,
)
PART_ABSENT = FindingKind(
    "part-absent",
    Severity.WARNING,
    "The source has no obj/, no pcd/ or no metadata.csv, so no sample has a mesh, a cloud or labels.",
    "If that is not meant, check that the copy is complete and that its links lead somewhere.",
)
NOT_IN_LAYOUT = FindingKind(
    "not-in-layout",
    Severity.WARNING,
    "A source with an obj/ or pcd/ folder lacks a part, and holds mesh or cloud files that are not read.",
    "To convert those, put each cloud beside its mesh, in folders that are not called obj and pcd.",
)

_OPTIONAL_PARTS = {
    MESHES: ("obj", "meshes"),
    CLOUDS: ("pcd", "point clouds"),
    LABEL_TABLE: ("metadata.csv", "labels"),
}
_MESH_FILES = tuple(f".{extension}" for extension in SHAPE_FILES)
_SUFFIXES = {"obj": ".npz", "pcd": ".npy"}
_DTYPES: dict[str, np.dtype[Any]] = {VERTICES: np.dtype("f4"), FACES: np.dtype("i4"), POINTS: np.dtype("f4")}


def recognises(root: Location) -> bool:
    folders = _folders(root)
    # One of the two names alone is not enough: a folder of OBJ files is often called obj.
    return len(folders) == len(_SUFFIXES) or any(
        path.lower().endswith(_SUFFIXES[name])
        for name, folder in folders.items()
        for path, _ in folder.walk()
    )


def catalog(root: Location, *, splits: Location | None = None, encoding: str | None = None) -> Catalog:
    folders = _folders(root)
    kinds = [SampleFiles(folder, [_SUFFIXES[name]]) for name, folder in folders.items()]
    gathered = gather(root, kinds, splits=splits, encoding=encoding)
    meshes, clouds = folders.get("obj"), folders.get("pcd")
    parts = [MESHES] * bool(meshes) + [CLOUDS] * bool(clouds) + gathered.parts
    absent = [
        PART_ABSENT.finding(f"it is not there, so the samples have no {what} from it", file=root / name)
        for part, (name, what) in _OPTIONAL_PARTS.items()
        if part not in parts
    ]
    is_incomplete = len(kinds) < len(_SUFFIXES) or not all(kind.by_name for kind in kinds)
    return Catalog(
        description="obj/pcd layout",
        splits=gathered.splits,
        reader=ObjPcdReader(meshes, clouds, waits_on_network=not root.is_local),
        inputs=[*folders.values(), *gathered.inputs],
        members=[*([VERTICES, FACES] if meshes else []), *([POINTS] if clouds else []), LABELS],
        findings=[*absent, *(_mesh_files(root) if is_incomplete else ()), *gathered.findings],
        parts=parts,
    )


def _mesh_files(root: Location) -> Iterator[Finding]:
    """They may be what the user takes for the missing part."""
    if found := [path for path, _ in root.walk() if path.lower().endswith(_MESH_FILES)]:
        cause = (
            f"the obj/pcd layout holds .npz and .npy files, which leaves out {counted(len(found), 'file')}"
        )
        yield NOT_IN_LAYOUT.finding(cause, file=root / min(found))


def _folders(root: Location) -> dict[str, Location]:
    found = {}
    for name in _SUFFIXES:
        for folder in (root / spelling for spelling in (name, name.upper(), name.title())):
            # A link to a disk that is not mounted counts, so that its files are reported missing.
            if folder.is_dir() or (folder.is_local and os.path.islink(folder.address)):
                found[name] = folder
                break
    return found


class ObjPcdReader(CloudsApart):
    knows_sizes = True

    def __init__(self, meshes: Location | None, clouds: Location | None, *, waits_on_network: bool) -> None:
        self._meshes, self._clouds = meshes, clouds
        self.waits_on_network = waits_on_network

    def read(self, entry: Entry) -> Sample:
        return self.read_around(entry, None)

    def read_cloud(self, entry: Entry) -> NDArray[np.float32]:
        assert self._clouds
        return as_coordinates(decode_npy(read_copies(self._clouds, Address.of(entry).paths[-1])), "points")

    def read_around(self, entry: Entry, cloud: NDArray[np.float32] | None) -> Sample:
        text, paths = Address.of(entry)
        members: dict[str, Member] = {}
        problems = _Problems(entry.id)
        if self._meshes:
            with problems.noted(self._meshes, paths[0]):
                members |= _read_mesh(read_copies(self._meshes, paths[0]))
        if self._clouds:
            with problems.noted(self._clouds, paths[-1]):
                members[POINTS] = self.read_cloud(entry) if cloud is None else cloud
        problems.raise_any()
        members[LABELS] = text
        labels = json.loads(text)
        del labels["id"]
        return Sample(entry.id, self.key(entry), members, labels)

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        text, paths = Address.of(entry)
        headers: dict[str, Header] = {}
        try:
            if self._meshes:
                with (self._meshes / paths[0][0]).open() as file:
                    archive = Npz(file)
                    headers[VERTICES] = archive.header(_stored_name(archive, "vertices"))
                    headers[FACES] = archive.header(_stored_name(archive, "faces"))
            if self._clouds:
                with (self._clouds / paths[-1][0]).open() as file:
                    headers[POINTS] = parse_header(file.read_at(0, MAX_HEADER_BYTES), file.size)
        except (DataError, OSError):
            return super().sizes(entry)  # Reading it all words every problem that the sample has.
        if any(header.shape[1:] != (3,) for header in headers.values()):
            return super().sizes(entry)
        sizes = {suffix: _array_size(header.shape, _DTYPES[suffix]) for suffix, header in headers.items()}
        return sizes | {LABELS: MemberSize(len(text))}


class _Problems:
    """Collects the problems of all of a sample's files, so that one run shows them all."""

    def __init__(self, sample_id: str) -> None:
        self._id, self._findings = sample_id, list[Finding]()

    @contextmanager
    def noted(self, folder: Location, paths: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self._findings += error.located(sample=self._id, file=folder / paths[0]).findings

    def raise_any(self) -> None:
        if self._findings:
            raise DataError(self._findings)


def _read_mesh(data: bytes) -> dict[str, Member]:
    archive, findings = Npz(data), list[Finding]()

    def checked(name: str, cast: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any] | None:
        try:
            return cast(archive.array(_stored_name(archive, name)))
        except DataError as error:
            findings.extend(error.located(member=name).findings)
            return None

    vertices = checked("vertices", lambda array: as_coordinates(array, "vertices"))
    vertex_count = _claimed_vertices(archive) if vertices is None else len(vertices)
    faces = checked("faces", lambda array: as_faces(array, vertex_count))
    if vertices is None or faces is None:
        raise DataError(findings)
    return {VERTICES: vertices, FACES: faces}


def _claimed_vertices(archive: Npz) -> int:
    """What to check the faces against when the vertices are bad: never so few that sound faces are blamed."""
    try:
        shape = archive.header(_stored_name(archive, "vertices")).shape
    except DataError:
        shape = ()
    return shape[0] if shape[1:] == (3,) else np.iinfo(np.int32).max


def _stored_name(archive: Npz, name: str) -> str:
    names = archive.names
    if name in names:
        return name
    alike = [other for other in names if other.lower() == name]
    if len(alike) != 1:
        held = ", ".join(repr(other[:40]) for other in names[:8]) or "nothing"
        raise MISSING_ARRAY.error(f"there is no array called {name!r}; the file holds {held}")
    return alike[0]


def _array_size(shape: tuple[int, ...], dtype: np.dtype[Any]) -> MemberSize:
    return MemberSize(len(header_for(shape, dtype)) + shape[0] * shape[1] * dtype.itemsize, shape, dtype.name)
