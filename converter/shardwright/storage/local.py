"""Files on a POSIX file system, without locks: many cluster file systems ignore them."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from shardwright.storage.base import Buffer, FileInfo, Location, Reader, Sink
from shardwright.storage.local_listing import NOT_THERE, Lister, file_info

_MOST_BUFFERS_A_CALL = 1024


class LocalLocation(Location):
    is_local = True

    def __init__(self, path: str, shown: str) -> None:
        # Workers start in other folders, so the path is absolute; messages keep the user's spelling.
        self._path, self._shown = path, shown

    @classmethod
    def from_user(cls, text: str) -> LocalLocation:
        path = os.path.expanduser(text)
        # `abspath` would drop `link/..`, which for the system is the parent of the link's target.
        absolute = os.path.realpath(path) if ".." in path.split("/") else os.path.abspath(path)
        return cls(absolute, text.rstrip("/") or text or ".")

    def __str__(self) -> str:
        return self._shown

    def __fspath__(self) -> str:
        return self._path

    def __truediv__(self, relative: str) -> LocalLocation:
        shown = relative if self._shown == "." else f"{self._shown.rstrip('/')}/{relative}"
        return LocalLocation(f"{self._path.rstrip('/')}/{relative}", shown)

    @property
    def address(self) -> str:
        return self._path

    @property
    def name(self) -> str:
        return os.path.basename(self._path)

    @property
    def parent(self) -> LocalLocation:
        path = os.path.dirname(self._path)
        folder, name = os.path.split(self._shown)
        return LocalLocation(path, (folder or ".") if name == self.name else path)

    def resolved(self) -> str:
        return os.path.realpath(self._path).rstrip("/")

    def info(self) -> FileInfo | None:
        try:
            status = os.stat(self._path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return file_info(status) if stat.S_ISREG(status.st_mode) else None

    def is_dir(self) -> bool:
        # `os.path.isdir` takes a failing disk for a missing folder, whose samples would then be left out.
        try:
            return stat.S_ISDIR(os.stat(self._path).st_mode)
        except OSError as error:
            if error.errno in (*NOT_THERE, errno.ENAMETOOLONG):
                return False
            raise

    def children(self) -> dict[str, FileInfo | None]:
        with Lister() as lister:
            return {
                name: one if isinstance(one, FileInfo) else None for name, one in lister.children(self._path)
            }

    def walk(self) -> Iterator[tuple[str, FileInfo]]:
        if self.is_dir():
            with Lister() as lister:
                yield from lister.walk(self._path)

    def read_bytes(self) -> bytes:
        with open(self._path, "rb", buffering=0) as file:
            return file.readall()

    def open(self) -> Reader:
        return _LocalReader(self._path)

    def stream(self) -> BinaryIO:
        return open(self._path, "rb")

    def create(self, scratch: Location | None = None) -> Sink:
        return _LocalSink(self._path, (scratch or self.parent).address)

    def move_to(self, target: Location) -> None:
        _publish(self._path, target.address)

    def remove(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(self._path)

    def remove_tree(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._path)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self._path)

    def free_space(self) -> int | None:
        folder = self._path
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        usage = shutil.disk_usage(folder)
        # Some FUSE file systems report no size at all.
        return usage.free if usage.total else None


class OpenedFile(LocalLocation):
    """A file that stays readable after it is deleted, for as long as the caller keeps `descriptor` open."""

    def __init__(self, path: str, descriptor: int) -> None:
        super().__init__(path, path)
        self._descriptor = descriptor

    def info(self) -> FileInfo:
        return file_info(os.fstat(self._descriptor))

    def open(self) -> Reader:
        return _LocalReader(os.dup(self._descriptor))


class _LocalReader(Reader):
    def __init__(self, file: str | int) -> None:
        self._file = open(file, "rb", buffering=0)  # noqa: SIM115
        self.size = os.fstat(self._file.fileno()).st_size

    def read_at(self, offset: int, size: int) -> bytes:
        size = min(size, self.size - offset)
        parts = []
        while size > 0 and (part := os.pread(self._file.fileno(), size, offset)):
            parts.append(part)
            offset, size = offset + len(part), size - len(part)
        return b"".join(parts)

    def read_into(self, offset: int, buffer: memoryview) -> int:
        filled = 0
        while filled < len(buffer):
            count = os.preadv(self._file.fileno(), [buffer[filled:]], offset + filled)
            if not count:
                break
            filled += count
        return filled

    def close(self) -> None:
        self._file.close()


class _LocalSink(Sink):
    def __init__(self, target: str, scratch: str) -> None:
        os.makedirs(scratch, exist_ok=True)
        self._target, self._partial = target, _partial_name(scratch)
        self._file = open(self._partial, "xb", buffering=0)  # noqa: SIM115

    def write(self, buffers: Sequence[Buffer]) -> None:
        left = deque(filter(len, buffers))
        while left:
            written = os.writev(self._file.fileno(), list(islice(left, _MOST_BUFFERS_A_CALL)))
            if len(left) <= _MOST_BUFFERS_A_CALL and written == sum(map(len, left)):
                return
            while left and written >= len(left[0]):
                written -= len(left.popleft())
            if written:
                left[0] = memoryview(left[0])[written:]

    def commit(self) -> None:
        os.fsync(self._file.fileno())
        self._file.close()
        _publish(self._partial, self._target)

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(FileNotFoundError):
            os.unlink(self._partial)


def _partial_name(folder: str) -> str:
    # Unique to the attempt: Dask may run one task twice at once.
    return f"{folder}/.{os.urandom(12).hex()}.partial"


def _publish(path: str, target: str) -> None:
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    try:
        os.replace(path, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # The target's folder is a link to another disk, where a rename does not reach.
        with open(path, "rb") as source, _LocalSink(target, folder) as sink:
            while chunk := source.read(1 << 22):
                sink.write([chunk])
            sink.commit()
        os.unlink(path)
    _sync_folder(folder)


def _sync_folder(folder: str) -> None:
    # Some network file systems refuse to sync a folder; there the rename is durable by itself.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
