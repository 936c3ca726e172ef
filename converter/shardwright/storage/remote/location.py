"""A `Location` over whichever store a URL names."""

from __future__ import annotations

import functools
import os
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, BinaryIO

from shardwright.model.findings import UsageError, missing_extra
from shardwright.storage.base import FileInfo, Location, Reader, Sink, is_litter
from shardwright.storage.errors import MissingOrForbidden
from shardwright.storage.remote.store import NoRanges, Store, not_found, replaced
from shardwright.storage.remote.url import AZURE, WEB, Url
from shardwright.storage.stream import stream_of

_S3 = ("s3", "s3a")
_SFTP = ("sftp", "ssh")
_S3_SETTINGS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_PROFILE",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
)
_STREAM_BUFFER = 4 << 20


class RemoteLocation(Location):
    """Only the URL is pickled. Each process connects for itself, with its own credentials."""

    is_local = False

    def __init__(self, url: str | Url) -> None:
        self._url = _checked(Url.parse(url)) if isinstance(url, str) else url

    def __str__(self) -> str:
        return str(self._url)

    def __truediv__(self, relative: str) -> RemoteLocation:
        return RemoteLocation(self._url / relative)

    @property
    def is_in_memory(self) -> bool:
        return self._url.scheme == "memory"

    @property
    def address(self) -> str:
        return self._url.with_secrets

    @property
    def name(self) -> str:
        return self._url.name

    @property
    def parent(self) -> RemoteLocation:
        return RemoteLocation(self._url.parent)

    def resolved(self) -> str:
        return str(self._url._replace(scheme="s3") if self._url.scheme in _S3 else self._url)

    def info(self) -> FileInfo | None:
        return _store(self._url).info(self._url)

    def peek(self) -> FileInfo | None:
        try:
            return self.info()
        except MissingOrForbidden:
            return None

    def is_dir(self) -> bool:
        return _store(self._url).is_dir(self._url)

    def children(self) -> dict[str, FileInfo | None]:
        return dict(sorted(_store(self._url).children(self._url).items()))

    def walk(self) -> Iterator[tuple[str, FileInfo]]:
        for path, info in _store(self._url).files_below(self._url):
            *folders, name = path.split("/")
            if not is_litter(name) and not any(one.startswith(".") or is_litter(one) for one in folders):
                yield path, info

    def read_bytes(self) -> bytes:
        return _store(self._url).read(self._url)

    def open(self) -> Reader:
        if (info := self.info()) is None:
            raise not_found(self._url)
        return _RangeReader(self._url, info)

    def stream(self) -> BinaryIO:
        return stream_of(self.open(), _STREAM_BUFFER)

    def create(self, scratch: Location | None = None) -> Sink:
        beside = scratch._url if isinstance(scratch, RemoteLocation) else None
        return _store(self._url).create(self._url, beside)

    def move_to(self, target: Location) -> None:
        assert isinstance(target, RemoteLocation)
        _store(self._url).move(self._url, target._url)

    def remove(self) -> None:
        _store(self._url).remove(self._url)

    def remove_tree(self) -> None:
        _store(self._url).remove_tree(self._url)

    def remove_if_empty(self) -> None:
        _store(self._url).remove_if_empty(self._url)


class _RangeReader(Reader):
    """Each read is one request. If the server ignores ranges, the file is downloaded once instead."""

    def __init__(self, url: Url, info: FileInfo) -> None:
        self._url, self._info, self.size = url, info, info.size
        self._copy: IO[bytes] | None = None
        self._lock = threading.Lock()

    def read_at(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.size)
        if end <= offset:
            return b""
        if self._copy is None:
            try:
                return _store(self._url).read_range(self._url, self._info, offset, end)
            except NoRanges:
                pass
        copy, data = self._whole_file(), b""
        while offset + len(data) < end:
            data += os.pread(copy.fileno(), end - offset - len(data), offset + len(data))
        return data

    def read_into(self, offset: int, buffer: memoryview) -> int:
        data = self.read_at(offset, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()

    def _whole_file(self) -> IO[bytes]:
        with self._lock:
            if self._copy is None:
                copy = tempfile.TemporaryFile(prefix="shardwright-")  # noqa: SIM115
                store = _store(self._url)
                store.download(self._url, copy)
                copy.flush()
                if copy.tell() != self.size or store.info(self._url) != self._info:
                    copy.close()
                    raise replaced()
                self._copy = copy
            return self._copy


def _checked(url: Url) -> Url:
    if url.scheme in _S3 and url.login:
        raise UsageError(
            f"Leave the credentials out of {url}, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    if url.scheme in (*_S3, *WEB) and not url.host:
        raise UsageError(f"{url} names no {'server' if url.scheme in WEB else 'bucket'}.")
    return url


_connecting = threading.Lock()
os.register_at_fork(after_in_child=lambda: globals().update(_connecting=threading.Lock()))


def _store(url: Url) -> Store:
    is_s3 = url.scheme in _S3
    root = url._replace(path="", query="", host="" if is_s3 else url.host)
    # A notebook may change its credentials between two calls.
    settings = tuple(map(os.environ.get, _S3_SETTINGS)) if is_s3 else ()
    with _connecting:
        return _connect(root, settings, os.getpid())


@functools.cache
def _connect(root: Url, settings: tuple[str | None, ...], process: int) -> Store:
    """Once for each process, since a fork cannot use its parent's connections."""
    try:
        if root.scheme in _S3:
            from shardwright.storage.remote.s3 import S3Store

            return S3Store()
        if root.scheme in WEB:
            from shardwright.storage.remote.web import WebStore

            return WebStore(root.scheme)
        if root.scheme in _SFTP:
            from shardwright.storage.remote.sftp import SftpStore

            return SftpStore(root)
    except ImportError:
        extra = "http" if root.scheme in WEB else "s3" if root.scheme in _S3 else "sftp"
        raise missing_extra(f"A URL with {root.scheme}://", extra) from None
    from shardwright.storage.remote.other import AzureStore, FsspecStore

    return AzureStore(root) if root.scheme in AZURE else FsspecStore(root)
