"""Any other fsspec file system, such as `gs://`, `az://` or `sftp://`."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import fsspec

from shardwright.model.findings import UsageError
from shardwright.storage.base import Buffer, FileInfo, Sink
from shardwright.storage.remote.store import Store, Transient, not_found, replaced
from shardwright.storage.remote.url import Url

# File systems have no common name for this.
_VERSION_FIELDS = ("etag", "ETag", "mtime", "LastModified", "last_modified", "modify", "updated", "created")


class FsspecStore(Store):
    def __init__(self, root: Url) -> None:
        try:
            fsspec.get_filesystem_class(root.scheme)
        except ImportError as error:
            raise UsageError(f"{root.scheme}:// needs another package. {error}") from None
        except ValueError:
            raise UsageError(f"{root.scheme}:// is not a kind of URL that fsspec knows.") from None
        self._fs = self.call(root, lambda: fsspec.url_to_fs(root.with_secrets, use_listings_cache=False)[0])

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
        if type(self._fs).mv is not fsspec.AbstractFileSystem.mv:
            self.run("mv", url, self._path(target))
        else:  # No rename, as in object stores. The inherited `mv` would take names for patterns.
            self.run("cp_file", url, self._path(target))
            self.remove(url)

    def remove(self, url: Url) -> None:
        with suppress(FileNotFoundError):
            self.run("rm_file", url)

    def remove_tree(self, url: Url) -> None:
        # Not `rm`, which would take a bracket or a star in the name for a pattern.
        for name, info in self.children(url).items():
            (self.remove_tree if info is None else self.remove)(url / name)
        self.remove_if_empty(url)

    def remove_if_empty(self, url: Url) -> None:
        if url.path:  # Or else it is the bucket.
            with suppress(OSError):
                self.run("rmdir", url)

    def explain(self, error: Exception) -> OSError:
        if isinstance(error, ConnectionError | TimeoutError):
            return Transient(str(error) or type(error).__name__)
        if isinstance(error, FileNotFoundError):
            return not_found()
        kind = next((k for k in (PermissionError, NotADirectoryError) if isinstance(error, k)), OSError)
        return kind(getattr(error, "errno", None) or errno.EIO, str(error) or type(error).__name__)

    def run(self, method: str, url: Url, *arguments: Any, **options: Any) -> Any:
        return self.call(url, lambda: getattr(self._fs, method)(self._path(url), *arguments, **options))

    def _path(self, url: Url) -> str:
        return str(self._fs._strip_protocol(url.with_secrets))


class _RenamingSink(Sink):
    """Many fsspec files publish what they have when closed, so the bytes go to another name first."""

    def __init__(self, store: FsspecStore, target: Url, partial: Url) -> None:
        self._store, self._target, self._partial = store, target, partial
        store.run("makedirs", partial.parent, exist_ok=True)
        self._file = store.run("open", partial, "wb")

    def write(self, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            self._file.write(bytes(buffer))

    def commit(self) -> None:
        self._file.close()
        self._store.move(self._partial, self._target)
        self._file = None

    def discard(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(Exception):
                file.close()
            with suppress(OSError):
                self._store.remove(self._partial)


def _info(entry: dict[str, Any]) -> FileInfo | None:
    if entry["type"] == "directory":
        return None
    version = next(filter(None, map(entry.get, _VERSION_FIELDS)), None)
    if isinstance(version, datetime):
        version = version.timestamp()
    return FileInfo(entry["size"], f"{entry['size']:x}-{version}" if version else "")
