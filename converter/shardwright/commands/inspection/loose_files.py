"""Mesh and cloud files that are in no shard yet. Each is a sample, and each top folder stands for a shard."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from shardwright.codecs.extensions import READABLE_SHAPES
from shardwright.codecs.members import extension_of
from shardwright.commands.inspection.members import OpenFile, arrays_of, decoded
from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import MemberRecord
from shardwright.reading.index import Detail, ShardIndex
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.shards.table import Row, shard_table
from shardwright.storage import Location, io_finding

FILES = "files"
"""The format of a folder that stands for a shard."""

_EXTENSIONS = (*READABLE_SHAPES, "npy", "npz")


def is_shape_file(path: str) -> bool:
    return extension_of(path) in _EXTENSIONS and not any(part.startswith(".") for part in path.split("/"))


def side_files_of(shard: ShardRef, key: str) -> OpenFile:
    """A loose glTF file may keep its geometry in other files. A member of a shard cannot."""
    if shard.format != FILES:
        return None
    from shardwright.sources.side_files import SideFiles

    return SideFiles(shard.location, key, {})


class LooseFiles:
    """A sample's id and key are its file's path. Its one member is named by the extension."""

    def __init__(self, root: Location, sizes: Iterable[tuple[str, int]]) -> None:
        self._root = root
        self._rows: dict[str, list[Row]] = defaultdict(list)
        for path, size in sizes:
            folder = path.partition("/")[0] if "/" in path else "."
            self._rows[folder].append(Row(path, path, [MemberRecord(extension_of(path), 0, size)], {}, {}))
        refs = [
            ShardRef(root, name, "", FILES, sum(row.members[0].size for row in rows), "")
            for name, rows in self._rows.items()
        ]
        self.found = ShardSet(root, refs)

    @classmethod
    def in_folder(cls, root: Location) -> LooseFiles:
        return cls(root, sorted((path, info.size) for path, info in root.walk() if is_shape_file(path)))

    @classmethod
    def named(cls, files: Sequence[Location]) -> LooseFiles | None:
        """None unless all of these are mesh or cloud files in one store."""
        if not all(is_shape_file(file.name) for file in files):
            return None
        root = files[0].parent
        while not all(_is_below(file, root) for file in files) and root.parent != root:
            root = root.parent
        sizes = {}
        for file in files:
            if not (info := file.info()) or not _is_below(file, root):
                return None
            sizes[file.address.removeprefix(root.address).lstrip("/")] = info.size
        return cls(root, sizes.items())

    def read(self, key: str, members: Sequence[MemberRecord], *, verify: bool = True) -> dict[str, bytearray]:
        return {member.suffix: bytearray((self._root / key).read_bytes()) for member in members}

    def samples(self, ref: ShardRef) -> Iterator[tuple[Row, dict[str, bytearray]]]:
        """The files of one folder that can be read, each with its bytes."""
        for row in self._rows[ref.name]:
            with suppress(OSError):
                yield row, self.read(row.key, row.members)

    def scan(self, ref: ShardRef, detail: Detail, advance: Callable[[Row], None]) -> ShardIndex:
        """The files of one folder. They are read only for their geometry."""
        rows, findings = [], list[Finding]()
        for row in self._rows[ref.name]:
            if detail >= Detail.GEOMETRY:
                problems: Iterable[Finding] = ()
                try:
                    row = row._replace(geometry=self._measure(ref, row))
                except DataError as error:
                    problems = error.findings
                except OSError as error:
                    problems = [io_finding(error)]
                findings += [finding.located(sample=row.id, file=ref.name) for finding in problems]
            advance(row)
            rows.append(row)
        return ShardIndex(ref, detail, shard_table(rows, ref.split, ref.name), tuple(findings))

    def _measure(self, ref: ShardRef, row: Row) -> dict[str, Any]:
        from shardwright.geometry.checks import as_coordinates, as_faces
        from shardwright.geometry.describe import describe

        ((suffix, data),) = self.read(row.key, row.members).items()
        arrays = arrays_of([decoded(suffix, data, side_files_of(ref, row.key), strict=True)])
        mesh, points = arrays.mesh, arrays.points
        if mesh:
            return describe(as_coordinates(mesh[0], "vertices"), as_faces(mesh[1], len(mesh[0])), None)
        return {} if points is None else describe(None, None, as_coordinates(points, "points"))


def _is_below(file: Location, folder: Location) -> bool:
    """By name, since the file may be a link to somewhere else."""
    return file.address.startswith(folder.address.rstrip("/") + "/")
