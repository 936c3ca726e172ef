"""Any other fsspec file system, such as `gs://` or `az://`."""

from __future__ import annotations

import errno
import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import fsspec
from fsspec.asyn import sync

from shardwright.model.findings import UsageError
from shardwright.storage.base import Buffer, FileInfo, Sink
from shardwright.storage.remote.store import Store, Transient, is_busy, not_found, replaced, worded
from shardwright.storage.remote.url import Url

# Each file system has its own name for what changes when a file does.
_VERSION_FIELDS = ("etag", "ETag", "mtime", "LastModified", "last_modified", "modify", "updated", "created")
_SECONDS_BETWEEN_LOOKS = 0.5


class FsspecStore(Store):
    def __init__(self, root: Url) -> None:
        try:
            fsspec.get_filesystem_class(root.scheme)
        except ImportError as error:
            raise UsageError(f"{root.scheme}:// needs another package. {error}") from None
        except ValueError:
            raise UsageError(f"{root.scheme}:// is not a kind of URL that fsspec knows.") from None
        self._fs = self.call(root, lambda: self._connect(root))

    def info(self, url: Url) -> FileInfo | None:
        try:
            return _info(self.run("info", url))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_dir(self, url: Url) -> bool:
        try:
            return bool(self.run("info", url)["type"] == "directory")
        except (FileNotFoundError, NotADirectoryError):
            return False

    def children(self, url: Url) -> dict[str, FileInfo | None]:
        try:
            entries = {one["name"].strip("/"): one for one in self.run("ls", url, detail=True)}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        entries.pop(self._path(url).strip("/"), None)
        return {path.rpartition("/")[2]: _info(one) for path, one in entries.items()}

    def files_below(self, url: Url) -> Iterator[tuple[str, FileInfo]]:
        for name, info in self.children(url).items():
            if info is not None:
                yield name, info
            else:
                yield from ((f"{name}/{path}", file) for path, file in self.files_below(url / name))

    def read(self, url: Url) -> bytes:
        return bytes(self.run("cat_file", url))

    def read_range(self, url: Url, info: FileInfo, start: int, end: int) -> bytes:
        data = bytes(self.run("cat_file", url, start=start, end=end))
        if len(data) != end - start:
            raise replaced()
        return data

    def create(self, url: Url, scratch: Url | None) -> Sink:
        return _RenamingSink(self, url, (scratch or url.parent) / f".{os.urandom(12).hex()}.partial")

    def move(self, url: Url, target: Url) -> None:
        self.run("makedirs", target.parent, exist_ok=True)
        # The `mv` of object stores, and the one that fsspec supplies, read brackets and stars as patterns.
        if self._fs.async_impl:
            self.run("_mv_file", url, self._path(target))
        elif type(self._fs).mv is not fsspec.AbstractFileSystem.mv:
            self.run("mv", url, self._path(target))
        else:
            self.run("cp_file", url, self._path(target))
            self.remove(url)

    def remove(self, url: Url) -> None:
        with suppress(FileNotFoundError):
            self.run("_rm_file" if self._fs.async_impl else "rm_file", url)

    def remove_tree(self, url: Url) -> None:
        # Not `rm`, which would take a bracket or a star in the name for a pattern.
        for name, info in self.children(url).items():
            (self.remove_tree if info is None else self.remove)(url / name)
        self.remove_if_empty(url)

    def remove_if_empty(self, url: Url) -> None:
        if url.path:  # Without a path, `rmdir` would delete the bucket.
            with suppress(OSError):
                self.run("rmdir", url)

    def explain(self, error: Exception) -> OSError:
        if isinstance(error, ConnectionError | TimeoutError):
            return Transient(str(error) or type(error).__name__)
        if isinstance(error, FileNotFoundError):
            return not_found()
        status = getattr(error, "status_code", None) or 0
        if status in (401, 403):
            return PermissionError(errno.EACCES, f"the credentials are wrong or do not allow this ({status})")
        if is_busy(status):
            return Transient(f"the store answered {status}", headers={})
        kind = next((k for k in (PermissionError, NotADirectoryError) if isinstance(error, k)), OSError)
        return kind(getattr(error, "errno", None) or errno.EIO, str(error) or type(error).__name__)

    def run(self, method: str, url: Url, *arguments: Any, **options: Any) -> Any:
        """Call a method of the file system on the path of `url`. Names with an underscore are coroutines."""
        function = getattr(self._fs, method)
        if method.startswith("_"):
            function = functools.partial(sync, self._fs.loop, function)
        return self.call(url, lambda: function(self._path(url), *arguments, **options))

    def once(self, url: Url, action: Callable[[], object]) -> None:
        """Do something that cannot be repeated, such as writing to an open file."""
        try:
            action()
        except Exception as error:
            raise worded(self.explain(error), url) from None

    def _connect(self, root: Url) -> Any:
        return fsspec.url_to_fs(root.with_secrets, use_listings_cache=False)[0]

    def _path(self, url: Url) -> str:
        return str(self._fs._strip_protocol(url.with_secrets))


class AzureStore(FsspecStore):
    def move(self, url: Url, target: Url) -> None:
        """adlfs only starts a copy, and deleting its source too early would make it fail."""
        self.run("_cp_file", url, self._path(target))
        blob = self._fs.service_client.get_blob_client(*self._path(target).split("/", 1))
        while True:
            copy = self.call(target, lambda: sync(self._fs.loop, blob.get_blob_properties)).copy
            if copy.status != "pending":
                break
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        if copy.status != "success":
            raise OSError(errno.EIO, f"the store's copy of {url} has {copy.status}", str(target))
        self.remove(url)


class _RenamingSink(Sink):
    """Many fsspec files publish what they have when closed, so the bytes go to another name first."""

    def __init__(self, store: FsspecStore, target: Url, partial: Url) -> None:
        self._store, self._target, self._partial = store, target, partial
        store.run("makedirs", partial.parent, exist_ok=True)
        self._file = store.run("open", partial, "wb")

    def write(self, buffers: Sequence[Buffer]) -> None:
        self._store.once(self._target, lambda: self._file.write(b"".join(buffers)))

    def commit(self) -> None:
        self._store.once(self._target, self._file.close)
        self._store.move(self._partial, self._target)
        self._file = None

    def discard(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(Exception):
                self._store.once(self._target, file.close)
            with suppress(OSError):
                self._store.remove(self._partial)


def _info(entry: dict[str, Any]) -> FileInfo | None:
    if entry["type"] == "directory":
        return None
    version = next(filter(None, map(entry.get, _VERSION_FIELDS)), None)
    if isinstance(version, datetime):
        version = version.timestamp()
    elif isinstance(version, str):
        version = version.strip('"')  # Older adlfs quotes an ETag in `info`, but not in a listing.
    return FileInfo(entry["size"], f"{entry['size']:x}-{version}" if version else "")
