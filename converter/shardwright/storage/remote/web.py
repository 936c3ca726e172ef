"""Files on a web server, which can be read but neither listed nor written."""

from __future__ import annotations

import errno
import io
import re
from collections.abc import Awaitable, Callable
from typing import IO, Any, NoReturn, TypeVar

import aiohttp
import fsspec
import fsspec.config
from fsspec.asyn import sync

from shardwright.storage.base import FileInfo
from shardwright.storage.errors import MissingOrForbidden
from shardwright.storage.remote.store import NoRanges, Store, Transient, is_busy, not_found, replaced
from shardwright.storage.remote.url import Url

_Result = TypeVar("_Result")

_CONTENT_RANGE = re.compile(r"bytes (?:(\d+)-\d+|\*)/(\d+)")
_NO_SUCH_RANGE = 416


class WebStore(Store):
    def __init__(self, scheme: str) -> None:
        configured = fsspec.config.conf.get(scheme, {})
        client = {
            "trust_env": True,
            # Some servers send a .tar.gz as `Content-Encoding: gzip`. We need its bytes as they are stored.
            "auto_decompress": False,
            "timeout": aiohttp.ClientTimeout(sock_connect=10, sock_read=60),
        }
        options = {**configured, "client_kwargs": client | configured.get("client_kwargs", {})}
        self._fs = fsspec.filesystem(scheme, skip_instance_cache=True, **options)

    def info(self, url: Url) -> FileInfo | None:
        async def describe(response: Any) -> FileInfo:
            return _info(response)

        try:
            return self.call(url, lambda: self._first_answer(url, describe))
        except FileNotFoundError:
            return None

    def is_dir(self, url: Url) -> bool:
        return False

    def read(self, url: Url) -> bytes:
        self.download(url, file := io.BytesIO())
        return file.getvalue()

    def download(self, url: Url, file: IO[bytes]) -> None:
        async def save(response: Any) -> None:
            file.seek(0)
            file.truncate()
            async for chunk in response.content.iter_any():
                file.write(chunk)

        self.call(url, lambda: self._request("GET", url, save))

    def read_range(self, url: Url, info: FileInfo, start: int, end: int) -> bytes:
        async def take(response: Any) -> bytes:
            if response.status == 200 and end - start < info.size:
                raise NoRanges
            if _info(response) != info:
                raise replaced()
            data: bytes = await response.read()
            span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
            if len(data) != end - start or (int(span[1] or -1) if span else 0) != start:
                raise NoRanges
            return data

        return self.call(url, lambda: self._request("GET", url, take, Range=f"bytes={start}-{end - 1}"))

    def children(self, url: Url) -> NoReturn:
        raise OSError(errno.ENOTSUP, "a web server cannot be listed", str(url))

    files_below = children

    def create(self, url: Url, scratch: Url | None = None) -> NoReturn:
        raise OSError(errno.EROFS, "a web server can only be read", str(url))

    def move(self, url: Url, target: Url) -> NoReturn:
        self.create(target)

    remove = remove_tree = create

    def explain(self, error: Exception) -> OSError:
        # The text of most of aiohttp's errors holds the whole address.
        if isinstance(error, aiohttp.ClientSSLError):
            return OSError(errno.EIO, str(error))
        if isinstance(error, aiohttp.ClientConnectorError):
            return Transient(f"cannot connect to the server: {error.os_error.strerror or error.os_error}")
        if isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | TimeoutError):
            return Transient(f"the connection broke ({type(error).__name__})")
        if isinstance(error, OSError):
            return error
        return OSError(errno.EIO, f"the request failed ({type(error).__name__})")

    def _first_answer(self, url: Url, describe: Callable[[Any], Awaitable[FileInfo]]) -> FileInfo:
        try:
            return self._request("HEAD", url, describe)
        except (FileNotFoundError, Transient, aiohttp.ClientError):
            raise
        except OSError:
            # A signed address is good for GET alone, and some servers know no HEAD.
            return self._request("GET", url, describe, Range="bytes=0-0")

    def _request(
        self, method: str, url: Url, take: Callable[[Any], Awaitable[_Result]], **headers: str
    ) -> _Result:
        options = dict(self._fs.kwargs)
        options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity", **headers}

        async def request() -> _Result:
            session = await self._fs.set_session()
            async with session.request(method, url.with_secrets, **options) as response:
                _raise_for(response)
                return await take(response)

        result: _Result = sync(self._fs.loop, request)
        return result


def _raise_for(response: Any) -> None:
    status, words = response.status, f"the server answered {response.status} {response.reason}"
    if status in (404, 410):
        raise not_found()
    if status == 403:
        raise MissingOrForbidden(errno.EACCES, f"{words}, so the file is missing or may not be read")
    if status == 401:
        raise PermissionError(errno.EACCES, words)
    if is_busy(status):
        raise Transient(words, headers=response.headers)
    if status not in (200, 206, _NO_SUCH_RANGE):
        raise OSError(errno.EIO, words)


def _info(response: Any) -> FileInfo:
    headers = response.headers
    if span := _CONTENT_RANGE.fullmatch(headers.get("Content-Range", "")):
        size = int(span[2])
    elif response.status == 200 and response.content_length is not None:
        size = response.content_length
    else:
        raise OSError(errno.EIO, "the server does not tell the file's size")
    version = headers.get("ETag", "").removeprefix("W/") or headers.get("Last-Modified")
    return FileInfo(size, f"{size:x}-{version}" if version else "")
