"""A sample from its mesh file, its cloud file, or both."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes import Mesh, read_mesh
from shardwright.geometry.checks import as_coordinates
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import sample_surface
from shardwright.geometry.weld import weld, without_collapsed
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.sample import FACES, LABELS, NORMALS, POINTS, VERTICES, Member, Sample
from shardwright.model.wording import counted
from shardwright.sources.base import Entry, SampleReader
from shardwright.sources.mesh_folder.files import extension
from shardwright.sources.sample_files import CONFLICTING_FILES, read_copies
from shardwright.storage import Location

DEFAULT_POINTS = 8192

NO_NORMALS = FindingKind(
    "no-normals",
    Severity.ERROR,
    "--normals was given, and a cloud file holds no normals.",
    "Export the cloud with nx, ny and nz, or convert without --normals.",
    skippable=True,
)
COLLAPSED_BY_WELD = FindingKind(
    "collapsed-by-weld",
    Severity.ERROR,
    "Welding left no triangle of a mesh.",
    "Give --weld a smaller tolerance. It is in the file's own units.",
    skippable=True,
)


class MeshAddress(NamedTuple):
    labels: bytes
    """The sample's JSON."""
    paths: tuple[str, ...]


class _File(NamedTuple):
    path: str
    content: Mesh


def two_of_a_kind(kind: str, folder: Location, paths: Sequence[str], sample_id: str) -> Finding:
    cause = f"the sample has {len(paths)} {kind}: {', '.join(paths)}"
    return CONFLICTING_FILES.finding(cause, sample=sample_id, file=folder / paths[0])


@dataclass
class MeshReader(SampleReader):
    root: Location
    seed: int
    points: int
    """How many to draw from a surface."""
    normals: bool
    tolerance: float | None

    def __post_init__(self) -> None:
        self.waits_on_network = not self.root.is_local

    @property
    def members(self) -> list[str]:
        return [VERTICES, FACES, POINTS, *([NORMALS] if self.normals else []), LABELS]

    def read(self, entry: Entry) -> Sample:
        text, paths = entry.address
        shape, cloud = self._shape_and_cloud(paths, entry.id)
        with self._blaming(shape.path, entry.id):
            vertices, faces = self._welded(shape.content)
            if cloud is None:
                rng = SampleRng(self.seed, entry.id, "surface")
                points, normals = sample_surface(vertices, faces, self.points, rng, normals=self.normals)
        if cloud is not None:
            with self._blaming(cloud.path, entry.id):
                points, normals = cloud.content.vertices, _normals(cloud.content) if self.normals else None
        members: dict[str, Member] = {VERTICES: vertices, FACES: faces, POINTS: points}
        if normals is not None:
            members[NORMALS] = normals
        labels = json.loads(text)
        del labels["id"]
        return Sample(entry.id, self.key(entry), members | {LABELS: text}, labels)

    def _shape_and_cloud(self, paths: Sequence[str], sample_id: str) -> tuple[_File, _File | None]:
        """The file that gives vertices and faces, and the one that gives the points. They may be the same."""
        meshes, clouds = list[_File](), list[_File]()
        for path in paths:
            with self._blaming(path, sample_id):
                content = read_mesh(read_copies(self.root, [path]), extension(path))
            (meshes if len(content.faces) else clouds).append(_File(path, content))
        for kind, files in (("meshes", meshes), ("clouds", clouds)):
            if len(files) > 1:
                raise DataError([two_of_a_kind(kind, self.root, [file.path for file in files], sample_id)])
        return (meshes or clouds)[0], clouds[0] if clouds else None

    def _welded(self, mesh: Mesh) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        if self.tolerance is None or not len(mesh.faces):
            return mesh.vertices, mesh.faces
        vertices, faces = weld(mesh.vertices, mesh.faces, self.tolerance)
        if not len(faces := without_collapsed(faces)):
            raise COLLAPSED_BY_WELD.error(
                f"--weld {self.tolerance:g} leaves none of its {counted(len(mesh.faces), 'triangle')}"
            )
        return vertices, faces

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
