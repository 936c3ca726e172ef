"""A `Location` in which archives are folders."""

from __future__ import annotations

import errno
import io
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import BinaryIO, NamedTuple, NoReturn

from shardwright.model.findings import DataError, Finding
from shardwright.sources.archives.members import (
    DAMAGED_ARCHIVE,
    Member,
    data_offset,
    is_archive,
    pieces,
    read_index,
    read_member,
)
from shardwright.storage import FileInfo, Location, Reader, Sink
from shardwright.storage.stream import stream_of

_LARGEST_IN_MEMORY = 64 << 20
_INDEXES_KEPT = 4096


class Archive(NamedTuple):
    file: Location
    stamp: str
    copy: Location | None = None
    """The inflated copy of a compressed tar."""

    @property
    def readable(self) -> Location:
        return self.copy or self.file

    @property
    def members(self) -> dict[str, Member]:
        return _index(self).loaded()[0]

    @property
    def findings(self) -> list[Finding]:
        return _index(self).loaded()[1]

    def info(self, member: Member) -> FileInfo:
        """A zip's member keeps its stamp when the archive is packed anew."""
        where = f"{self.stamp}-{member.offset:x}" if member.crc is None else f"{member.crc:x}"
        return FileInfo(member.size, f"{member.size:x}-{where}")


class _Index:
    """Read once in each process, by the first thread that needs it."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._lock = archive, threading.Lock()
        self._loaded: tuple[dict[str, Member], list[Finding]] | None = None

    def loaded(self) -> tuple[dict[str, Member], list[Finding]]:
        file, stamp, _ = self._archive
        with self._lock:
            if self._loaded is None:
                if (info := file.info()) is None or info.stamp != stamp:
                    raise DAMAGED_ARCHIVE.error(
                        "it changed during the run", file=file, remedy="Run the same command again."
                    )
                self._loaded = read_index(self._archive.readable, file)
            return self._loaded


_index = lru_cache(maxsize=_INDEXES_KEPT)(_Index)


class Mount(NamedTuple):
    archive: Archive
    inner: str
    """The folder in it that is shown, with its slash, or nothing for its top."""
    hidden: frozenset[str] = frozenset()
    """Its files that are not shown, since others stand for them. All the rest lie in `inner`."""


class Tree:
    """Which archives lie at which folders below `root`. Tasks carry it without its list of files."""

    def __init__(
        self,
        root: Location,
        mounts: Mapping[str, Sequence[Mount]],
        loose: Mapping[str, FileInfo] | None = None,
        places: Mapping[str, str] | None = None,
    ) -> None:
        self.root, self.mounts, self._loose, self.places = root, mounts, loose, places or {}

    def __reduce__(self) -> tuple[type[Tree], tuple[object, ...]]:
        return Tree, (self.root, self.mounts)

    @cached_property
    def is_one_archive(self) -> bool:
        return any(mount.archive.file == self.root for mount in self.mounts.get("", ()))

    def find(self, path: str) -> tuple[Archive, str] | None:
        """The archive that holds a path, and its name there. The path may also lead through the archive."""
        start = 0
        while True:
            for archive, inner, hidden in self.mounts.get(path[:start], ()):
                if (name := inner + path[start:]) in archive.members and name not in hidden:
                    return archive, name
            if not (start := path.find("/", start) + 1):
                return None
            if is_archive(above := path[: start - 1]) and (info := (self.root / above).info()):
                archive = Archive(self.root / above, info.stamp)
                return (archive, path[start:]) if path[start:] in archive.members else None

    @cached_property
    def files(self) -> dict[str, FileInfo]:
        loose = dict(self.root.walk()) if self._loose is None else self._loose
        return dict(loose) | {
            folder + name[len(inner) :]: archive.info(member)
            for folder, mounts in self.mounts.items()
            for archive, inner, hidden in mounts
            for name, member in archive.members.items()
            if name not in hidden
        }

    @cached_property
    def folders(self) -> dict[str, dict[str, FileInfo | None]]:
        folders: dict[str, dict[str, FileInfo | None]] = {"": {}}
        for path, own in self.files.items():
            info: FileInfo | None = own
            while path:
                path, _, name = path.rpartition("/")
                is_known = path in folders
                folders.setdefault(path, {})[name], info = info, None
                if is_known:
                    break
        return folders


class Unpacked(Location):
    """It can only be read. A path that no archive holds is an ordinary file below the tree's root."""

    def __init__(self, tree: Tree, path: str = "") -> None:
        self._tree, self._path, self.is_local = tree, path, tree.root.is_local

    def __str__(self) -> str:
        return f"{self._found[0].file}/{self._found[1]}" if self._found else str(self._plain)

    def __truediv__(self, relative: str) -> Unpacked:
        return Unpacked(self._tree, f"{self._path}/{relative}" if self._path else relative)

    @property
    def stored_in(self) -> Location:
        return self._tree.root

    @property
    def places(self) -> Mapping[str, str]:
        """See `Catalog.archives`."""
        return self._tree.places

    @property
    def is_in_memory(self) -> bool:
        return self._tree.root.is_in_memory

    @property
    def address(self) -> str:
        return self._plain.address

    @property
    def name(self) -> str:
        return self._plain.name

    @property
    def parent(self) -> Location:
        return Unpacked(self._tree, self._path.rpartition("/")[0]) if self._path else self._plain.parent

    def resolved(self) -> str:
        return self._plain.resolved()

    def info(self) -> FileInfo | None:
        if self._found:
            archive, name = self._found
            return archive.info(archive.members[name])
        return self._plain.info() if self._path and not self._tree.is_one_archive else None

    def is_dir(self) -> bool:
        return self._path in self._tree.folders

    def children(self) -> dict[str, FileInfo | None]:
        return dict(sorted(self._tree.folders.get(self._path, {}).items()))

    def walk(self) -> Iterator[tuple[str, FileInfo]]:
        prefix = f"{self._path}/" if self._path else ""
        files = self._tree.files.items()
        return ((path[len(prefix) :], info) for path, info in files if path.startswith(prefix))

    def read_bytes(self) -> bytes:
        if not self._found:
            return self._plain.read_bytes()
        archive, name = self._found
        with self._blaming(), archive.readable.open() as reader:
            return read_member(reader, archive.members[name], archive.readable)

    def open(self) -> Reader:
        if not self._found:
            return self._plain.open()
        archive, name = self._found
        member = archive.members[name]
        if member.crc is not None and member.size <= _LARGEST_IN_MEMORY:
            return _Copy(io.BytesIO(self.read_bytes()))
        with self._blaming():
            if member.crc is None or (member.method == zipfile.ZIP_STORED and not member.name_in_zip):
                with archive.readable.open() as reader:
                    offset = data_offset(reader, member)
                return _Window(archive.readable.open(), offset, member.size)
            copy = _Copy(tempfile.TemporaryFile(prefix="shardwright-"))  # noqa: SIM115
            for piece in pieces(archive.readable, member):
                copy.append(piece)
            return copy

    def stream(self) -> BinaryIO:
        return stream_of(self.open(), io.DEFAULT_BUFFER_SIZE) if self._found else self._plain.stream()

    def create(self, scratch: Location | None = None) -> Sink:
        self.remove()

    def move_to(self, target: Location) -> NoReturn:
        self.remove()

    def remove(self) -> NoReturn:
        raise OSError(errno.EROFS, "archives are only read", str(self))

    remove_tree = remove_if_empty = remove

    @cached_property
    def _found(self) -> tuple[Archive, str] | None:
        return self._tree.find(self._path) if self._path else None

    @property
    def _plain(self) -> Location:
        return self._tree.root / self._path if self._path else self._tree.root

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise error.located(file=self) from None


class _Window(Reader):
    """A part of another file."""

    def __init__(self, whole: Reader, start: int, size: int) -> None:
        self._whole, self._start, self.size = whole, start, size

    def read_at(self, offset: int, size: int) -> bytes:
        return self._whole.read_at(self._start + offset, max(0, min(size, self.size - offset)))

    def read_into(self, offset: int, buffer: memoryview) -> int:
        return self._whole.read_into(self._start + offset, buffer[: max(0, self.size - offset)])

    def close(self) -> None:
        self._whole.close()


class _Copy(Reader):
    """An inflated member, in memory or in a nameless file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock, self.size = file, threading.Lock(), file.seek(0, io.SEEK_END)

    def append(self, piece: bytes) -> None:
        self.size += self._file.write(piece)

    def read_at(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(max(0, min(size, self.size - offset)))

    def read_into(self, offset: int, buffer: memoryview) -> int:
        data = self.read_at(offset, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
