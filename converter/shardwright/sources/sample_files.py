"""A folder with one file for each sample, at any depth."""

from __future__ import annotations

from bisect import insort
from collections.abc import Collection, Iterable, Sequence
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


def stem(path: str) -> str:
    return path[path.rfind("/") + 1 : path.rfind(".")]


class SampleFiles:
    """Ids are only ever looked up in the folder's listing, so none can name a path outside it."""

    def __init__(
        self, folder: Location, suffixes: Iterable[str], files: Iterable[tuple[str, FileInfo]]
    ) -> None:
        """`suffixes` are lower case, with their dot. `files` is the folder's listing."""
        self.folder, self.suffixes = folder, tuple(suffixes)
        self.by_name: dict[str, list[File]] = {}
        self.findings: list[Finding] = []
        for path, info in files:
            if not path.lower().endswith(self.suffixes):
                self.findings += lost_folders(folder, [(path, info)])
            elif (copies := self.by_name.get(name := stem(path))) is None:
                self.by_name[name] = [File(path, *info)]
            else:
                insort(copies, File(path, *info))
        self.spellings = Spellings(self.by_name)

    def find(self, sample_id: str) -> list[File]:
        """The files named for an id: as it stands, as `extract` writes it, or by their path."""
        return self._named(sample_id) or self._named(file_stem(sample_id)) or self._at_path(sample_id)

    def match(self, ids: Collection[str]) -> dict[str, list[File]]:
        """The files of every id."""
        matched = {sample_id: self.by_name.get(sample_id) or self.find(sample_id) for sample_id in ids}
        # One id's escaped name can be another id. Then the folder as a whole shows which naming it uses.
        if any("%" in sample_id or "~" in sample_id for sample_id in ids):
            escaped = {sample_id: self._named(file_stem(sample_id)) for sample_id in ids}
            if sum(map(bool, escaped.values())) > sum(bool(self._named(sample_id)) for sample_id in ids):
                matched |= {sample_id: files for sample_id, files in escaped.items() if files}
        return matched

    def resolve(self, text: str) -> str | None:
        """The id that text stands for, which may be a file's name or path with its suffix."""
        if text in self.by_name or self.find(text):
            return text
        if not text.lower().endswith(self.suffixes):
            return None
        path = text.replace("\\", "/").removeprefix("./")
        if len(self._named(stem(path))) == 1:
            return stem(path)
        path = path[: path.rfind(".")]
        return next((p for p in (path, path.removeprefix(f"{self.folder.name}/")) if self.find(p)), None)

    def _named(self, name: str) -> list[File]:
        found = self.spellings.find(name)
        return [] if found is None else self.by_name[found]

    def _at_path(self, path: str) -> list[File]:
        if "/" not in path:
            return []
        by_path, spellings = self._paths
        return by_path.get(spellings.find(path) or "", [])

    @cached_property
    def _paths(self) -> tuple[dict[str, list[File]], Spellings]:
        by_path: dict[str, list[File]] = {}
        for copies in self.by_name.values():
            for file in copies:
                by_path.setdefault(file.path[: file.path.rfind(".")], []).append(file)
        return by_path, Spellings(by_path)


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
