"""A sample from its mesh file, its cloud file, or both."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes import Mesh, read_mesh
from shardwright.codecs.meshes.mesh import ReadOptions
from shardwright.geometry.checks import as_coordinates
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.sample import Member, Sample
from shardwright.model.schema import (
    FACES,
    FILE,
    LABELS,
    MESH,
    NORMALS,
    POINT_NORMALS,
    POINTS,
    POSITIONS,
    VERTICES,
    Schema,
)
from shardwright.sources.attributes import add_file, with_painted_vertices
from shardwright.sources.base import Entry, SampleReader, Stamps
from shardwright.sources.mesh_folder.formats import extension
from shardwright.sources.sample_files import CONFLICTING_FILES, read_copies
from shardwright.sources.side_files import SideFiles, stamp_of
from shardwright.storage import Location

NO_NORMALS = FindingKind(
    "no-normals",
    Severity.ERROR,
    "--normals was given, and a cloud file holds no normals.",
    "Export the cloud with nx, ny and nz, or convert without --normals.",
    skippable=True,
)


class _File(NamedTuple):
    path: str
    content: Mesh


def two_of_a_kind(kind: str, folder: Location, paths: Sequence[str], sample_id: str) -> Finding:
    cause = f"the sample has {len(paths)} {kind}: {', '.join(paths)}"
    return CONFLICTING_FILES.finding(cause, sample=sample_id, file=folder / paths[0])


@dataclass
class MeshReader(SampleReader):
    """An entry's address is the sample's JSON and the paths of its files."""

    root: Location
    normals: bool
    options: ReadOptions
    has_meshes: bool = True
    """If so, every sample has vertices and faces, and a cloud's points stand for its vertices."""

    def __post_init__(self) -> None:
        self.waits_on_network = not self.root.is_local
        self.options = replace(self.options, normals=self.normals)
        cloud = {POINTS: POSITIONS} | ({NORMALS: POINT_NORMALS} if self.normals else {})
        members = MESH if self.has_meshes else cloud
        self.schema = Schema(members | {LABELS: FILE}, is_open=bool(self.options.attributes))
        self._with_cloud = self.schema.with_members(cloud)

    def read(self, entry: Entry) -> Sample:
        return self.read_noting(entry, {})

    def side_stamp(self, path: str) -> str:
        return stamp_of(self.root, path)

    def read_noting(self, entry: Entry, side_files: Stamps) -> Sample:
        text, paths = entry.address
        shape, cloud = self._shape_and_cloud(entry, paths, side_files)
        labels, mesh, file = json.loads(text), shape.content, self.root / shape.path
        del labels["id"]
        members: dict[str, Member] = {VERTICES: mesh.vertices, FACES: mesh.faces} if self.has_meshes else {}
        members[LABELS] = text
        sample = Sample(
            entry.id, self.key(entry), members, labels, schema=self.schema, file=str(file), origin=mesh.origin
        )
        if cloud is not None:
            sample.schema = self._with_cloud
            sample.put({POINTS: cloud.content.relative_to(mesh.origin).vertices})
            with self._blaming(cloud.path, entry.id):
                sample.put({NORMALS: _normals(cloud.content)} if self.normals else {})
            add_file(sample, cloud.content, POINTS, self.root / cloud.path)
        if shape is not cloud:
            add_file(sample, with_painted_vertices(mesh, self.options), VERTICES, file)
        return sample

    def _shape_and_cloud(
        self, entry: Entry, paths: Sequence[str], side_files: Stamps
    ) -> tuple[_File, _File | None]:
        """The file that gives vertices and faces, and the one that gives the points. They may be the same."""
        meshes, clouds = list[_File](), list[_File]()
        for path in paths:
            with self._blaming(path, entry.id):
                options = replace(self.options, open_file=SideFiles(self.root, path, side_files))
                content = read_mesh(read_copies(self.root, [path], entry.size), extension(path), options)
            (meshes if len(content.faces) else clouds).append(_File(path, content))
        for kind, files in (("meshes", meshes), ("clouds", clouds)):
            if len(files) > 1:
                raise DataError([two_of_a_kind(kind, self.root, [file.path for file in files], entry.id)])
        return (meshes or clouds)[0], clouds[0] if clouds else None

    @contextmanager
    def _blaming(self, path: str, sample_id: str) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise error.located(sample=sample_id, file=self.root / path) from None


def _normals(cloud: Mesh) -> NDArray[np.float32]:
    if cloud.normals is None:
        raise NO_NORMALS.error("the file holds points without normals")
    return as_coordinates(cloud.normals, "normals")
