"""Lists such as `train_files.txt`, which say which HDF5 files make up each split."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from shardwright.sources.census import HDF5_SUFFIXES, start_of
from shardwright.sources.gather import LISTED_TWICE, MISSING_FILE
from shardwright.sources.hdf5.variants import split_of
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.patterns import Found
from shardwright.sources.source import Listing
from shardwright.sources.splits.words import SPLIT_WORD

_NAME = re.compile(rf"{SPLIT_WORD.pattern}(?:[_-]\w*(?:files|list))?\.txt", re.IGNORECASE)


class FileLists:
    def __init__(self, lists: Lists, listing: Listing, paths: Collection[str]) -> None:
        """`paths` are the HDF5 files that are there."""
        self._listing = listing
        self._files = {
            path: [self._path_of(line, path) for line in lists.lines(path)]
            for path in listing.with_suffix(".txt")
            if _NAME.fullmatch(posixpath.basename(path)) and self._names_hdf5_files(path)
        }
        self.listed: dict[str, dict[str | None, str]] = {}
        """For each file that is there and is listed, the lists that name it, by their split."""
        present = set(paths)
        for path, files in self._files.items():
            for file in present.intersection(files):
                self.listed.setdefault(file, {})[split_of(path)] = path

    def split_of(self, path: str) -> str | None:
        """A list overrules the file's name. Between two lists, the name decides."""
        lists = self.listed.get(path, {})
        return next(iter(lists)) if len(lists) == 1 else split_of(path)

    def require_one_split(self, path: str) -> None:
        if (lists := self.listed.get(path)) and self.split_of(path) not in lists:
            raise LISTED_TWICE.error(
                f"it is in {' and in '.join(lists.values())}", remedy="Keep the file in one of the lists."
            )

    def said(self, paths: Sequence[str]) -> list[str]:
        if any(path in self.listed for path in paths):
            return ["splits from its lists"]
        return ["splits from file names"] * any(map(split_of, paths))

    def missing(self, paths: Sequence[str]) -> Iterator[Found]:
        """The files that are listed for the folders of `paths`, and are not there."""
        folders, root = set(map(posixpath.dirname, paths)), self._listing.root
        for path, files in self._files.items():
            for file in files:
                if file not in self._listing.files and posixpath.dirname(file) in folders:
                    cause = f"it names {file}, which is not there"
                    remedy = "Add the file, or use --on-error skip."
                    problem = MISSING_FILE.finding(cause, sample=file, file=root / path, remedy=remedy)
                    yield Found(file, [], split=split_of(path), problems=(problem,))

    def _names_hdf5_files(self, path: str) -> bool:
        start = start_of(self._listing.root / path).replace(b"\0", b"").lower()
        return any(suffix.encode() in start for suffix in HDF5_SUFFIXES)

    def _path_of(self, line: str, list_path: str) -> str:
        """A line often begins with folders of its author's machine."""
        folder, names = posixpath.dirname(list_path), line.replace("\\", "/").split("/")
        endings = [posixpath.join(folder, *names[start:]) for start in range(len(names))]
        return next(
            (path for path in map(posixpath.normpath, endings) if path in self._listing.files), endings[-1]
        )
