"""A shard's bytes before any compression, at any offset, wherever and however the file is stored.

Failures here are `DataError`s. A transient I/O error is first retried from the byte where it happened.
"""

from __future__ import annotations

import errno
import io
import logging
import os
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, TypeVar

from shardwright.codecs.buffers import unfilled
from shardwright.model.findings import DataError
from shardwright.shards.archive import CUT_SHARD, SHARD_CHANGED
from shardwright.shards.compression import inflate
from shardwright.storage import Buffer, Location, Reader, io_finding

RETRY_SECONDS = (0.0, 0.25, 1.0, 4.0)
"""The wait before each further attempt at a read."""
AHEAD_IN_A_STREAM = 4 << 20
AHEAD_IN_A_SCAN = 32 << 10

_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)

_Result = TypeVar("_Result")
_log = logging.getLogger("shardwright")


class Content(ABC):
    """Threads may share it."""

    size: int | None = None
    """For a compressed file, unknown until a read has met its end."""

    @property
    @abstractmethod
    def seeks_slowly(self) -> bool:
        """Whether going back is slow, and skipping ahead no cheaper than reading."""

    @abstractmethod
    def read(self, offset: int, size: int) -> bytearray:
        """That many bytes, or fewer only where the content ends. Nothing is allocated for the rest."""

    def exactly(self, offset: int, size: int) -> bytearray:
        data = self.read(offset, size)
        if len(data) < size:
            raise CUT_SHARD.error(f"it ends inside the {size:,} bytes that begin at byte {offset:,}")
        return data

    @abstractmethod
    def expect(self, offset: int, size: int) -> None:
        """Say that this range is about to be read in pieces, in any order."""

    @abstractmethod
    def close(self) -> None: ...


class _Window(threading.local):
    start = 0
    data = bytearray()


class StoredFile(Content):
    """A file as it is stored. `tap` is handed each of its bytes once, in order, up to the last one read.

    A request to a remote store asks for at least `read_ahead` bytes.
    """

    size: int

    def __init__(
        self, location: Location, *, read_ahead: int = 0, tap: Callable[[Buffer], object] | None = None
    ) -> None:
        self._location, self.read_ahead, self._tap, self._tapped = location, read_ahead, tap, 0
        self._window = None if location.is_local else _Window()
        self._replaced: list[Reader] = []
        self._reader = self._retrying(lambda attempt: location.open())
        self.size = self._reader.size
        self.stamp = self.current_stamp()

    @property
    def seeks_slowly(self) -> bool:
        return self._window is not None and self.read_ahead >= AHEAD_IN_A_STREAM

    def current_stamp(self) -> str:
        """The stamp of the file that has this name now, which may not be the one that is open."""
        info = self._retrying(lambda attempt: self._location.info())
        return info.stamp if info else ""

    def read(self, offset: int, size: int) -> bytearray:
        size = max(0, min(size, self.size - offset))
        if (window := self._window) is None or not size:
            return self._fetch(offset, size)
        skip = offset - window.start
        data = window.data[skip : skip + size] if skip >= 0 else bytearray()
        start, missing = offset + len(data), size - len(data)
        if 0 < missing < self.read_ahead:
            window.start, window.data = start, self._fetch(start, min(self.read_ahead, self.size - start))
            return data + window.data[:missing]
        return data + self._fetch(start, missing) if data else self._fetch(start, missing)

    def expect(self, offset: int, size: int) -> None:
        if (window := self._window) and not 0 <= offset - window.start <= len(window.data) - size:
            window.start, window.data = offset, self.read(offset, max(size, self.read_ahead))

    def tap_up_to(self, end: int) -> None:
        while self._tap and self._tapped < end:
            self._fetch(self._tapped, min(end - self._tapped, AHEAD_IN_A_STREAM))

    def close(self) -> None:
        for reader in (*self._replaced, self._reader):
            with suppress(OSError):
                reader.close()

    def _fetch(self, offset: int, size: int) -> bytearray:
        data = unfilled(size)

        def fill(attempt: int) -> None:
            if attempt:
                self._reopen()
            if self._reader.read_into(offset, memoryview(data)) < size:
                raise OSError(errno.EIO, f"the read at byte {offset:,} ended early")

        if size:
            self.tap_up_to(offset)
            self._retrying(fill)
            if self._tap and self._tapped < offset + size:
                self._tap(memoryview(data)[self._tapped - offset :])
                self._tapped = offset + size
        return data

    def _reopen(self) -> None:
        reader = self._location.open()
        if reader.size != self.size or self.current_stamp() != self.stamp:
            reader.close()
            raise SHARD_CHANGED.error("it changed while it was being read", file=self._location)
        # Another thread may be reading through the old one.
        self._replaced.append(self._reader)
        self._reader = reader

    def _retrying(self, action: Callable[[int], _Result]) -> _Result:
        attempt = 0
        while True:
            try:
                return action(attempt)
            except OSError as error:
                if isinstance(error, _LASTING) or attempt == len(RETRY_SECONDS):
                    raise DataError([io_finding(error, self._location)]) from error
                _log.warning("retrying %s after: %s", self._location, error)
            time.sleep(RETRY_SECONDS[attempt])
            attempt += 1


class Inflated(Content):
    """A compressed file, streamed while reads go forward.

    The first read that goes back starts again and keeps a copy in a nameless temporary file, so that
    no order of reads inflates it more than twice.
    """

    seeks_slowly = True
    _held: bytes | bytearray

    def __init__(self, stored: StoredFile, compression: str) -> None:
        stored.read_ahead = AHEAD_IN_A_STREAM
        self._stored, self._compression = stored, compression
        self._lock = threading.Lock()
        self._copy: IO[bytes] | None = None
        self._restart()

    def read(self, offset: int, size: int) -> bytearray:
        with self._lock:
            if offset < self._start and self._copy is None:
                self._copy = tempfile.TemporaryFile(buffering=0, prefix="shardwright-")  # noqa: SIM115
                self._restart()
            data = bytearray()
            while self._copy is not None and (left := min(size, self._start - offset) - len(data)) > 0:
                data += os.pread(self._copy.fileno(), left, offset + len(data))
            while len(data) < size:
                position = offset + len(data) - self._start
                if position < len(self._held):
                    data += memoryview(self._held)[position : position + size - len(data)]
                elif not self._advance():
                    break
            return data

    def expect(self, offset: int, size: int) -> None:
        with self._lock:
            if offset < self._start or offset + size <= self._start + len(self._held):
                return
            while self._start + len(self._held) < offset and self._advance():
                pass
            self._release(offset - self._start)
            held = bytearray(self._held)
            while len(held) < size and (chunk := self._next_chunk()) is not None:
                held += chunk
                self._held = held

    def close(self) -> None:
        self._stored.close()
        if self._copy is not None:
            self._copy.close()

    def _restart(self) -> None:
        file = io.BufferedReader(_FromStart(self._stored), 1 << 18)
        self._chunks: Iterator[bytes] = inflate(file, self._compression)
        self._failure: DataError | None = None
        self._start = 0
        self._held = b""

    def _next_chunk(self) -> bytes | None:
        if self._failure is None:
            try:
                return next(self._chunks, None)
            except DataError as error:
                # A generator that has raised would look like a clean end from now on.
                self._failure = error
        raise self._failure

    def _advance(self) -> bool:
        if (chunk := self._next_chunk()) is None:
            self.size = self._start + len(self._held)
            return False
        self._release(len(self._held))
        self._held = chunk
        return True

    def _release(self, count: int) -> None:
        done, self._held = self._held[:count], self._held[count:]
        written = 0
        while self._copy is not None and written < len(done):
            written += os.pwrite(self._copy.fileno(), memoryview(done)[written:], self._start + written)
        self._start += len(done)


class _FromStart(io.RawIOBase):
    def __init__(self, content: Content) -> None:
        self._content, self._position = content, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._content.read(self._position, len(buffer))
        memoryview(buffer)[: len(data)] = data
        self._position += len(data)
        return len(data)
