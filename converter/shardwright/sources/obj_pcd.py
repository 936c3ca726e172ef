"""The obj/pcd layout: a mesh in obj/, a cloud in pcd/ and a row of metadata.csv for each sample."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import to_attributes
from shardwright.codecs.extensions import SHAPE_FILES
from shardwright.codecs.meshes.mesh import Mesh, ReadOptions
from shardwright.codecs.meshes.mesh import cloud as cloud_of
from shardwright.codecs.meshes.npy import MAX_COLUMNS
from shardwright.codecs.npy import MAX_HEADER_BYTES, Header, decode_npy, header_for, parse_header
from shardwright.codecs.npz import Npz
from shardwright.geometry.checks import WRONG_SHAPE, as_coordinates, as_faces
from shardwright.geometry.origin import Origin, origin_if_coarse, relative
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.model.sample import MemberSize, Sample
from shardwright.model.schema import (
    FACES,
    FILE,
    LABELS,
    MESH,
    POINTS,
    POSITIONS,
    SHAPE_MEMBERS,
    VERTICES,
    Schema,
)
from shardwright.model.wording import counted
from shardwright.sources.attributes import add_attributes, add_file, attribute_settings, note_left_out
from shardwright.sources.base import CLOUDS, LABEL_TABLE, MESHES, Catalog, CloudsApart, Entry
from shardwright.sources.entries import PackedEntries
from shardwright.sources.gather import Address, gather
from shardwright.sources.labels.metadata import labels_in
from shardwright.sources.options import TABLE_OPTIONS
from shardwright.sources.sample_files import LARGE_FILE, SampleFiles, read_copies
from shardwright.sources.source import Fit, Listing, Request, Source
from shardwright.storage import Location, io_finding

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
_NO_FACES = np.empty((0, 3), np.int32)
_DTYPES: dict[str, np.dtype[Any]] = {VERTICES: np.dtype("f4"), FACES: np.dtype("i4"), POINTS: np.dtype("f4")}


class ObjPcd(Source):
    title = "the obj/pcd layout"
    takes = frozenset({"splits", "encoding", "attributes", "drop_invalid_points"}) | TABLE_OPTIONS
    in_place = True

    def fit(self, listing: Listing) -> Fit:
        folders = _folders(listing.root)
        # One of the two names alone is not enough: a folder of OBJ files is often called obj.
        fits = len(folders) == len(_SUFFIXES) or any(
            path.lower().endswith(_SUFFIXES[name])
            for name, folder in folders.items()
            for path, _ in folder.walk()
        )
        return Fit.EXACT if fits else Fit.NONE

    def catalog(self, request: Request) -> Catalog:
        return _catalog(request)


def _catalog(request: Request) -> Catalog:
    root, reading = request.root, request.read_options
    folders = _folders(root)
    if not folders:
        raise UsageError(f"{root} has no obj/ and no pcd/ folder.")
    kinds = [
        SampleFiles(folder, [_SUFFIXES[name]], request.listing.walk(folder))
        for name, folder in folders.items()
    ]
    gathered = gather(
        root, kinds, splits=request.splits, encoding=request.options.encoding, table=request.table
    )
    meshes, clouds = folders.get("obj"), folders.get("pcd")
    parts = [MESHES] * bool(meshes) + [CLOUDS] * bool(clouds) + gathered.parts
    absent = [
        PART_ABSENT.finding(f"it is not there, so the samples have no {what} from it", file=root / name)
        for part, (name, what) in _OPTIONAL_PARTS.items()
        if part not in parts
    ]
    is_incomplete = len(kinds) < len(_SUFFIXES) or not all(kind.by_name for kind in kinds)
    members = (MESH if meshes else {}) | ({POINTS: POSITIONS} if clouds else {}) | {LABELS: FILE}
    schema = Schema(members, is_open=bool(reading.attributes))
    return Catalog(
        description="obj/pcd layout",
        splits={split: PackedEntries(entries) for split, entries in gathered.splits.items()},
        reader=ObjPcdReader(meshes, clouds, schema, reading, waits_on_network=not root.is_local),
        inputs=[*folders.values(), *gathered.inputs],
        schema=schema,
        options=attribute_settings(reading),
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


@dataclass
class ObjPcdReader(CloudsApart):
    meshes: Location | None
    clouds: Location | None
    schema: Schema
    options: ReadOptions
    waits_on_network: bool = False

    def __post_init__(self) -> None:
        self.knows_sizes = self.gathers = not attribute_settings(self.options)

    def read(self, entry: Entry) -> Sample:
        return self.read_around(entry, None)

    def read_cloud(self, entry: Entry) -> NDArray[np.float32]:
        return self._cloud(Address.of(entry).paths[-1], entry.size).vertices

    def read_around(self, entry: Entry, cloud: NDArray[np.float32] | None) -> Sample:
        with ExitStack() as files:
            return self._read(entry, cloud, files)

    def _read(self, entry: Entry, cloud: NDArray[np.float32] | None, files: ExitStack) -> Sample:
        text, paths = Address.of(entry)
        sample = Sample(entry.id, self.key(entry), {}, labels_in(text), schema=self.schema)
        problems, archive, points = _Problems(entry.id), None, None
        if self.meshes:
            with problems.noted(self.meshes, paths[0]):
                # Of a large file only the arrays that are needed are read, each after a look at its header.
                if entry.size > LARGE_FILE and len(paths[0]) == 1:
                    archive = Npz(files.enter_context((self.meshes / paths[0][0]).open()))
                else:
                    archive = Npz(read_copies(self.meshes, paths[0]))
                sample.members[VERTICES], sample.members[FACES], sample.origin = _mesh(archive, self.options)
        if self.clouds and cloud is None:
            with problems.noted(self.clouds, paths[-1]):
                points = self._cloud(paths[-1], entry.size)
                sample.origin = (
                    sample.origin if self.meshes and len(sample.members.get(VERTICES, ())) else points.origin
                )
                cloud = points.relative_to(sample.origin).vertices
        problems.raise_any()
        sample.members |= {LABELS: text} if cloud is None else {POINTS: cloud, LABELS: text}
        if self.clouds and points and (points.attributes or points.left_out or points.findings):
            add_file(sample, points, POINTS, self.clouds / paths[-1][0])
        if self.meshes and archive and len(archive.names) > 2:
            with problems.noted(self.meshes, paths[0]):
                _add_other_arrays(sample, archive, self.options)
            problems.raise_any()
        return sample

    def _cloud(self, paths: Sequence[str], size: int) -> Mesh:
        assert self.clouds
        table, options = decode_npy(read_copies(self.clouds, paths, size)), self.options
        has_more = table.ndim == 2 and 3 < table.shape[1] <= MAX_COLUMNS and len(table) != 3
        if has_more and options.attributes is None:
            remedy = "To keep the other columns, add --attributes all. To leave them out, --attributes none."
            raise WRONG_SHAPE.error(f"the points have the shape {table.shape}, not (n, 3)", remedy=remedy)
        is_special = options.recentre or options.drop_invalid
        if (
            table.dtype.kind in "fiu"
            and len(table.shape) == 2
            and table.size
            and (has_more or (is_special and table.shape[1] == 3))
        ):
            return cloud_of(table[:, :3], options, columns=table[:, 3:])
        return Mesh(as_coordinates(table, "points"), _NO_FACES)

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        text, paths = Address.of(entry)
        headers: dict[str, Header] = {}
        if not self.knows_sizes:
            return super().sizes(entry)
        try:
            if self.meshes:
                with (self.meshes / paths[0][0]).open() as file:
                    archive = Npz(file)
                    headers[VERTICES] = archive.header(_stored_name(archive, "vertices"))
                    headers[FACES] = archive.header(_stored_name(archive, "faces"))
            if self.clouds:
                with (self.clouds / paths[-1][0]).open() as file:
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
        except OSError as error:
            self._findings.append(io_finding(error, folder / paths[0], sample=self._id))
        except DataError as error:
            self._findings += error.located(sample=self._id, file=folder / paths[0]).findings

    def raise_any(self) -> None:
        if self._findings:
            raise DataError(self._findings)


def _mesh(archive: Npz, options: ReadOptions) -> tuple[NDArray[Any], NDArray[Any], Origin | None]:
    findings = list[Finding]()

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
    if options.recentre and len(vertices) and (origin := origin_if_coarse(vertices, str(options.recentre))):
        exact = archive.array(_stored_name(archive, "vertices"))
        if not np.can_cast(exact.dtype, np.float32):
            return relative(exact, origin), faces, origin
    return vertices, faces, None


def _add_other_arrays(sample: Sample, archive: Npz, options: ReadOptions) -> None:
    """An array belongs to the vertices, the faces or the points if it is as long as those."""
    others = [name for name in archive.names if name.lower() not in ("vertices", "faces")]
    if not options.attributes:
        note_left_out(sample, others)
        return
    groups: dict[str | None, dict[str, NDArray[Any]]] = {}
    for name in others:
        array, shape = archive.array(name), sample.arrays()
        owners = sorted(SHAPE_MEMBERS, key=lambda suffix: not name.lower().startswith(suffix[:4]))
        rows = next((s for s in owners if s in shape and array.shape[:1] == shape[s].shape[:1]), None)
        groups.setdefault(rows, {})[name] = array
    for rows, arrays in groups.items():
        found = to_attributes(arrays, options.attributes)
        add_attributes(sample, found.arrays, rows)
        note_left_out(sample, found.left_out)
        sample.findings += found.findings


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


SOURCE = ObjPcd
