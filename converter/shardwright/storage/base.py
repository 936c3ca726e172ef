"""What every kind of storage offers. Failures are `OSError`s; `io_finding` words them for users."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, Self

Buffer = bytes | bytearray | memoryview

_LITTER = frozenset({".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", "Icon\r"})


def is_litter(name: str) -> bool:
    """Whether a file manager made this file or folder, such as `.DS_Store`."""
    return name.startswith("._") or name in _LITTER


def stays_inside(path: str) -> bool:
    """Whether a relative path from a record names something in the record's folder."""
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))


class FileInfo(NamedTuple):
    size: int
    stamp: str
    """Opaque text that differs whenever the content may differ."""


BROKEN = FileInfo(0, "broken link")
"""A broken link is listed as a file that cannot be read, so that its sample is not silently left out."""


class Reader(ABC):
    """Reads one file at any offset. Threads may share it."""

    size: int

    @abstractmethod
    def read_at(self, offset: int, size: int) -> bytes:
        """That many bytes, or fewer only where the file ends."""

    @abstractmethod
    def read_into(self, offset: int, buffer: memoryview) -> int:
        """Fill a flat byte view and return the count, which is short only where the file ends."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Sink(ABC):
    """A file being written. It gets its name only on `commit`, so nobody sees a part of it."""

    @abstractmethod
    def write(self, buffers: Sequence[Buffer]) -> None:
        """Append flat byte buffers, which the caller may reuse afterwards."""

    @abstractmethod
    def commit(self) -> None:
        """Make the bytes durable, then give them the file's name, replacing any older file."""

    @abstractmethod
    def discard(self) -> None:
        """Drop what was written. Does nothing after `commit`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


class Location(ABC):
    """A file or folder. Hashable, cheap to pickle, and the same place on every worker.

    `str()` gives it as the user wrote it, without secrets.
    """

    is_local: bool

    @property
    def is_in_memory(self) -> bool:
        """Whether only this process can see it."""
        return False

    @property
    @abstractmethod
    def address(self) -> str:
        """The absolute path or whole URL, for other libraries. Never show or record it."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def __truediv__(self, relative: str) -> Location: ...

    @abstractmethod
    def resolved(self) -> str:
        """An address without links or a trailing slash, for telling whether two places are one."""

    @abstractmethod
    def info(self) -> FileInfo | None:
        """None unless this is a file."""

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def children(self) -> dict[str, FileInfo | None]:
        """A folder's entries in sorted order, with None for subfolders. Empty if there is no such folder."""

    @abstractmethod
    def walk(self) -> Iterator[tuple[str, FileInfo]]:
        """Every file below, by relative path, in no set order. Skips hidden folders and desktop litter."""

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def open(self) -> Reader: ...

    @abstractmethod
    def stream(self) -> BinaryIO:
        """The file from its start, for reading straight through."""

    @abstractmethod
    def create(self, scratch: Location | None = None) -> Sink:
        """Start writing this file, making its folders.

        Until the commit, local bytes lie under a unique name in `scratch`, or hidden beside the file.
        """

    @abstractmethod
    def move_to(self, target: Location) -> None:
        """Give this file another name in the same store. The target is whole at every moment."""

    @abstractmethod
    def remove(self) -> None:
        """Delete this file if it exists."""

    @abstractmethod
    def remove_tree(self) -> None:
        """Delete this folder with all that is in it, if it exists."""

    @abstractmethod
    def remove_if_empty(self) -> None:
        """Delete this folder if it exists and holds nothing."""

    def free_space(self) -> int | None:
        """Bytes that can still be written here, or None if the store does not say."""
        return None

    def peek(self) -> FileInfo | None:
        """Like `info`, for a file that is often absent. A web server's 403 then counts as absent too."""
        return self.info()

    def exists(self) -> bool:
        return self.info() is not None or self.is_dir()

    def contains(self, other: Location) -> bool:
        """Whether `other` is this place or lies below it."""
        return (other.resolved() + "/").startswith(self.resolved() + "/")

    def write_bytes(self, data: Buffer, scratch: Location | None = None) -> None:
        with self.create(scratch) as sink:
            sink.write([data])
            sink.commit()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.address == other.address

    def __hash__(self) -> int:
        return hash(self.address)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"
