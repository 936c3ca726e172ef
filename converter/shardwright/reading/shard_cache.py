"""Copies of remote shards in a local folder of bounded size, which any number of processes share.

A copy gets its name by a rename once it is whole, and is read through an open descriptor. Locks only say
which files are in use, so reading stays right where they do not hold between nodes, as on GPFS.
"""

from __future__ import annotations

import fcntl
import logging
import os
import re
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

import xxhash

from shardwright.model.findings import DataError
from shardwright.model.wording import printable
from shardwright.reading.refs import ShardRef
from shardwright.shards.content import StoredFile
from shardwright.storage.local import OpenedFile

_CHUNK = 16 << 20
_POLL_SECONDS = 0.05
_SECONDS_UNTIL_ABANDONED = 3600
# The folder may hold other things, which are neither counted nor deleted.
_OURS = re.compile(r"[0-9a-f]{32}\.(?:shard|[0-9a-f]{16}\.partial)")

_log = logging.getLogger("shardwright")


class Copy:
    """A file in the cache, which is not evicted while this object lives."""

    def __init__(self, path: str, flags: int = os.O_RDONLY) -> None:
        self.descriptor = os.open(path, flags, 0o666)
        self.location = OpenedFile(path, self.descriptor)
        self.release = weakref.finalize(self, _release, self.descriptor, os.getpid())
        fcntl.flock(self.descriptor, fcntl.LOCK_SH)


@dataclass(frozen=True)
class ShardCache:
    """The cache is optional: a shard that has no copy is read from its store."""

    folder: str
    limit: int

    def find(self, shard: ShardRef) -> Copy | None:
        """The copy, if it is there already."""
        with suppress(OSError):
            if name := _name(shard):
                with self._locked():
                    return self._whole_copy(name, shard.size)
        return None

    def fetch(self, shard: ShardRef, stop: threading.Event) -> Copy | None:
        """The copy, once this or another process has downloaded it. None if there is no room."""
        if (name := _name(shard)) is None or shard.size > self.limit:
            return None
        try:
            while not _is_over(stop):
                with self._locked():
                    if copy := self._whole_copy(name, shard.size):
                        return copy
                    files = self._files()
                    is_coming = any(file.startswith(name) and self._in_use(file) for file in files)
                    partial = None if is_coming else self._reserve(name, shard.size, files)
                if not is_coming:
                    return partial and self._download(shard, name, partial, stop)
                stop.wait(_POLL_SECONDS)
        except (OSError, DataError) as error:
            _log.warning("%s", printable(f"{shard.location} is not cached in {self.folder}: {error}"))
        return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # The copies of a private dataset are private too.
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        descriptor = os.open(f"{self.folder}/.shardwright.lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            _release(descriptor, os.getpid())

    def _whole_copy(self, name: str, size: int) -> Copy | None:
        path = f"{self.folder}/{name}.shard"
        try:
            copy = Copy(path)
        except FileNotFoundError:
            return None
        if os.fstat(copy.descriptor).st_size != size:
            os.unlink(path)
            return None
        with suppress(PermissionError):
            os.utime(path)
        return copy

    def _files(self) -> dict[str, os.stat_result]:
        """Copies and downloads, the least recently used first. What killed processes left is cleared away."""
        files = {}
        for file in filter(_OURS.fullmatch, os.listdir(self.folder)):
            with suppress(FileNotFoundError):
                status = os.stat(f"{self.folder}/{file}")
                if file.endswith(".partial") and self._is_abandoned(file, status):
                    os.unlink(f"{self.folder}/{file}")
                else:
                    files[file] = status
        return dict(sorted(files.items(), key=lambda item: item[1].st_mtime_ns))

    def _is_abandoned(self, partial: str, status: os.stat_result) -> bool:
        """Another node's lock may be invisible here, so its download must also have stood still for long."""
        is_from_here = f".{_node_tag()}" in partial
        is_old = time.time() - status.st_mtime > _SECONDS_UNTIL_ABANDONED
        return (is_from_here or is_old) and not self._in_use(partial)

    def _in_use(self, file: str) -> bool:
        try:
            descriptor = os.open(f"{self.folder}/{file}", os.O_RDWR)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            _release(descriptor, os.getpid())
        return False

    def _reserve(self, name: str, size: int, files: dict[str, os.stat_result]) -> Copy | None:
        """A file that has its whole size at once, so that others count it. Evicts only if that makes room."""
        excess = sum(status.st_size for status in files.values()) + size - self.limit
        evicted = []
        for file, status in files.items():
            if excess > 0 and file.endswith(".shard") and not self._in_use(file):
                evicted.append(file)
                excess -= status.st_size
        if excess > 0:
            return None
        for file in evicted:
            with suppress(FileNotFoundError):
                os.unlink(f"{self.folder}/{file}")
        path = f"{self.folder}/{name}.{_node_tag()}{os.urandom(4).hex()}.partial"
        partial = Copy(path, os.O_RDWR | os.O_CREAT)
        os.ftruncate(partial.descriptor, size)
        return partial

    def _download(self, shard: ShardRef, name: str, partial: Copy, stop: threading.Event) -> Copy | None:
        try:
            digest = xxhash.xxh3_64()
            with (
                closing(StoredFile(shard.location)) as stored,
                open(os.dup(partial.descriptor), "wb") as file,
            ):
                for offset in range(0, shard.size, _CHUNK):
                    if _is_over(stop):
                        return None
                    chunk = stored.read(offset, _CHUNK)
                    digest.update(chunk)
                    file.write(chunk)
                is_same = stored.size == shard.size and (
                    digest.hexdigest() == shard.record.xxh3
                    if shard.record
                    else stored.current_stamp() == shard.stamp
                )
            if not is_same:
                raise OSError("it is not the file that the dataset was opened with")
            os.fsync(partial.descriptor)
            with self._locked():
                os.rename(partial.location.address, f"{self.folder}/{name}.shard")
                return self._whole_copy(name, shard.size)
        finally:
            partial.location.remove()
            partial.release()


def _name(shard: ShardRef) -> str | None:
    """A name that changes with the shard's content. None if the shard is local, or has no version."""
    version = shard.record.xxh3 if shard.record else shard.stamp
    if shard.location.is_local or not version:
        return None
    return xxhash.xxh3_128_hexdigest(ascii((shard.location.resolved(), shard.size, version)).encode())


def _node_tag() -> str:
    return xxhash.xxh32_hexdigest(socket.gethostname().encode())


def _is_over(stop: threading.Event) -> bool:
    # A program may end in the middle of a pass, and Python waits for the threads that download.
    return stop.is_set() or not threading.main_thread().is_alive()


def _release(descriptor: int, owner: int) -> None:
    # A forked child shares the lock: closing alone would not end it, and the child must not end it.
    if owner == os.getpid():
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
