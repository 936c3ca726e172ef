"""A folder with one file for each sample, at any depth."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from shardwright.codecs.meshes.decode import check_start
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.sources.names import Spellings, file_stem
from shardwright.storage import FileInfo, Location, io_finding, lost_folders

CONFLICTING_FILES = FindingKind(
    "conflicting-files",
    Severity.ERROR,
    "Two different files are named for one sample, or one file for two samples.",
    "Delete or rename the wrong one.",
    skippable=True,
)

LARGE_FILE = 64 << 20


class File(NamedTuple):
    path: str
    """Relative to the folder."""
    size: int
    stamp: str


Copies = tuple[tuple[str, ...], tuple[int, ...], tuple[str, ...]]
"""The paths, sizes and stamps of the files that have one name, by path."""


def pack(files: Iterable[tuple[str, int, str]]) -> bytes:
    """The files as marshalled `Copies`, which take far less memory than objects."""
    return marshal.dumps(tuple(zip(*sorted(files), strict=True)))


def only_path(path: str) -> bytes:
    """One file as marshalled `Copies`, for a source that takes sizes and stamps from its listing."""
    return marshal.dumps(((path,), (0,), ("",)))


unpack: Callable[[bytes], Copies] = marshal.loads

_NO_FILES = marshal.dumps(((), (), ()))


def stem(path: str) -> str:
    return path[path.rfind("/") + 1 : path.rfind(".")]


class SampleFiles:
    """Ids are only ever looked up in the folder's listing, so none can name a path outside it."""

    def __init__(
        self, folder: Location, suffixes: Iterable[str], files: Iterable[tuple[str, FileInfo]]
    ) -> None:
        """`suffixes` are lower case, with their dot. `files` is the folder's listing."""
        self.folder, self.suffixes = folder, tuple(suffixes)
        self.by_name: dict[str, bytes] = {}
        self.findings: list[Finding] = []
        further: dict[str, list[File]] = {}
        for path, info in files:
            if not path.lower().endswith(self.suffixes):
                self.findings += lost_folders(folder, [(path, info)])
            elif (name := stem(path)) in self.by_name:
                further.setdefault(name, []).append(File(path, *info))
            else:
                self.by_name[name] = marshal.dumps(((path,), (info.size,), (info.stamp,)))
        for name, copies in further.items():
            self.by_name[name] = pack([*_files(self.by_name[name]), *copies])
        self.spellings = Spellings(self.by_name)

    def find(self, sample_id: str) -> bytes | None:
        """The files named for an id: as it stands, as `extract` writes it, or by their path."""
        return self.named(sample_id) or self.named(file_stem(sample_id)) or self._at_path(sample_id)

    def named(self, name: str) -> bytes | None:
        found = self.spellings.find(name)
        return None if found is None else self.by_name[found]

    def resolve(self, text: str) -> str | None:
        """The id that text stands for, which may be a file's name or path with its suffix."""
        if text in self.by_name or self.find(text):
            return text
        if not text.lower().endswith(self.suffixes):
            return None
        path = text.replace("\\", "/").removeprefix("./")
        if len(_files(self.named(stem(path)) or _NO_FILES)) == 1:
            return stem(path)
        path = path[: path.rfind(".")]
        return next((p for p in (path, path.removeprefix(f"{self.folder.name}/")) if self.find(p)), None)

    def _at_path(self, path: str) -> bytes | None:
        if "/" not in path:
            return None
        by_path, spellings = self._paths
        return by_path.get(spellings.find(path) or "")

    @cached_property
    def _paths(self) -> tuple[dict[str, bytes], Spellings]:
        by_path: dict[str, bytes] = {}
        for copies in self.by_name.values():
            for file in _files(copies):
                bare = file.path[: file.path.rfind(".")]
                by_path[bare] = pack([*_files(by_path.get(bare, _NO_FILES)), file])
        return by_path, Spellings(by_path)


class Matches:
    """The files of some ids. Most lie under the id's own name, so only the others are held."""

    def __init__(self, kind: SampleFiles, ids: Collection[str]) -> None:
        self.kind, self._ids = kind, ids
        self._others = {one: kind.find(one) or _NO_FILES for one in ids if one not in kind.by_name}
        # One id's escaped name can be another id. Then the folder as a whole shows which naming it uses.
        if any("%" in sample_id or "~" in sample_id for sample_id in ids):
            escaped = {one: files for one in ids if (files := kind.named(file_stem(one)))}
            if len(escaped) > sum(bool(kind.named(sample_id)) for sample_id in ids):
                self._others |= escaped
        self._claimed = {path for files in self._others.values() for path in unpack(files)[0]}

    def copies(self, sample_id: str) -> Copies:
        return unpack(self._others.get(sample_id) or self.kind.by_name[sample_id])

    def paths(self, sample_id: str) -> tuple[str, ...]:
        return self.copies(sample_id)[0]

    def shared(self) -> Iterator[tuple[str, str, str]]:
        """Each path that a second id matches, with both ids."""
        owners: dict[str, str] = {}
        for sample_id in self._ids if self._claimed else ():
            for path in filter(self._claimed.__contains__, self.paths(sample_id)):
                if (other := owners.setdefault(path, sample_id)) != sample_id:
                    yield path, sample_id, other

    def spare(self) -> Iterator[tuple[str, str]]:
        """The name and path of each file that no id matches."""
        for name, files in self.kind.by_name.items():
            if name not in self._ids or name in self._others:
                yield from ((name, path) for path in unpack(files)[0] if path not in self._claimed)


def _files(packed: bytes) -> list[File]:
    return list(map(File, *unpack(packed)))


def conflict(folder: Location, paths: Sequence[str], sample_id: str | None = None) -> Finding:
    others = ", ".join(str(folder / path) for path in paths[1:4]) + (", ..." if len(paths) > 4 else "")
    cause = f"another file with this name has other contents: {others}"
    return CONFLICTING_FILES.finding(cause, sample=sample_id, file=folder / paths[0])


def read_copies(folder: Location, paths: Sequence[str], size: int = 0) -> bytes:
    """The bytes of a sample's file. Where several have its name, they must all be the same.

    `size` is the most that it may have, if the listing tells. A large file's header is checked first.
    """
    file = folder / paths[0]
    try:
        if size > LARGE_FILE:
            with file.open() as reader:
                check_start(reader, file.name.rpartition(".")[2])
        data = file.read_bytes()
        for path in paths[1:]:
            file = folder / path
            if file.read_bytes() != data:
                raise DataError([conflict(folder, [paths[0], path])])
    except OSError as error:
        raise DataError([io_finding(error, file)]) from None
    return data
