"""S3 and compatible stores. s3fs finds the credentials and sends the requests, which are chosen here."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import fsspec.config
from fsspec.asyn import sync
from s3fs import S3FileSystem

from shardwright.storage.base import FileInfo, Sink
from shardwright.storage.remote import s3_errors
from shardwright.storage.remote.s3_upload import NOTE_SUFFIX, Upload
from shardwright.storage.remote.store import Store, not_found, replaced
from shardwright.storage.remote.url import Url

LARGEST_COPY = 5 << 30
"""S3 copies no more than this in one request."""
_CLIENT = {"max_pool_connections": 128, "retries": {"total_max_attempts": 1}, "read_timeout": 60}
_KEYS_A_DELETE = 1000


class S3Store(Store):
    def __init__(self) -> None:
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        # Many stores reject botocore's default checksums. Uploads carry Content-MD5, which all accept.
        checksums = os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
        self._fs = S3FileSystem(
            config_kwargs=_CLIENT | {"request_checksum_calculation": checksums} | configured,
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        self._fs.retries = 1  # `call` does the retrying.

    def request(self, method: str, url: Url, **fields: Any) -> Any:
        """A call of the S3 API on the object at `url`."""
        return self.call(url, lambda: self._fs.call_s3(method, Bucket=url.host, Key=url.path, **fields))

    def info(self, url: Url) -> FileInfo | None:
        if not url.path:
            return None
        try:
            head = self.request("head_object", url)
        except FileNotFoundError:
            return None
        return _info(head["ContentLength"], head)

    def is_dir(self, url: Url) -> bool:
        # A page may be empty although more follow.
        return any(page.get("Contents") for page in self._pages(url, MaxKeys=1)) or not url.path

    def children(self, url: Url) -> dict[str, FileInfo | None]:
        found: dict[str, FileInfo | None] = {}
        for page in self._pages(url, Delimiter="/"):
            found |= {one["Prefix"][len(_prefix(url)) : -1]: None for one in page.get("CommonPrefixes", ())}
            found |= _files(page, url)
        found.pop("", None)
        return found

    def files_below(self, url: Url) -> Iterator[tuple[str, FileInfo]]:
        for page in self._pages(url):
            yield from _files(page, url).items()

    def read(self, url: Url) -> bytes:
        return self.call(url, lambda: self._get(url))[0]

    def read_range(self, url: Url, info: FileInfo, start: int, end: int) -> bytes:
        def request() -> bytes:
            data, answer = self._get(url, Range=f"bytes={start}-{end - 1}")
            if _info(info.size, answer) != info or len(data) != end - start:
                raise replaced()
            return data

        return self.call(url, request)

    def create(self, url: Url, scratch: Url | None) -> Sink:
        return Upload(self.request, url, scratch)

    def move(self, url: Url, target: Url) -> None:
        if (info := self.info(url)) is None:
            raise not_found(url)
        if info.size <= LARGEST_COPY:
            self.request("copy_object", target, CopySource={"Bucket": url.host, "Key": url.path})
        else:
            with Upload(self.request, target, url.parent) as upload:
                upload.commit_copy_of(url, info.size)
        self.remove(url)

    def remove(self, url: Url) -> None:
        self._abort_noted_upload(url)
        with suppress(FileNotFoundError):
            self.request("delete_object", url)

    def remove_tree(self, url: Url) -> None:
        keys = [one["Key"] for page in self._pages(url) for one in page.get("Contents", ())]
        for key in keys:
            self._abort_noted_upload(url._replace(path=key))
        for start in range(0, len(keys), _KEYS_A_DELETE):
            self._remove_keys(url, keys[start : start + _KEYS_A_DELETE])

    def explain(self, error: Exception) -> OSError:
        return s3_errors.explain(error)

    def _abort_noted_upload(self, url: Url) -> None:
        """If this is the note of an `Upload` that was killed, abort that upload."""
        if url.path.endswith(NOTE_SUFFIX):
            with suppress(OSError, ValueError, TypeError):
                key, upload = json.loads(self.read(url))
                self.request("abort_multipart_upload", url._replace(path=key), UploadId=upload)

    def _get(self, url: Url, **fields: Any) -> tuple[bytes, Any]:
        async def get() -> tuple[bytes, Any]:
            answer = await self._fs._call_s3("get_object", Bucket=url.host, Key=url.path, **fields)
            try:
                return await answer["Body"].read(), answer
            finally:
                answer["Body"].close()

        result: tuple[bytes, Any] = sync(self._fs.loop, get)
        return result

    def _pages(self, url: Url, **fields: Any) -> Iterator[Any]:
        fields |= {"Bucket": url.host, "Prefix": _prefix(url)}
        while True:
            yield (page := self.call(url, lambda: self._fs.call_s3("list_objects_v2", **fields)))
            if not page.get("IsTruncated"):
                return
            fields["ContinuationToken"] = page["NextContinuationToken"]
            fields.pop("MaxKeys", None)

    def _remove_keys(self, url: Url, keys: list[str]) -> None:
        batch = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        try:
            answer = self.call(url, lambda: self._fs.call_s3("delete_objects", Bucket=url.host, Delete=batch))
            keys = [failed["Key"] for failed in answer.get("Errors", ())]
        except OSError:
            pass  # Some stores lack this call. Any other cause shows again below.
        for key in keys:
            self.remove(url._replace(path=key))


def _prefix(url: Url) -> str:
    return url.path and f"{url.path}/"


def _info(size: int, fields: dict[str, Any]) -> FileInfo:
    # The stamp omits the time, because listings give it in milliseconds and other answers in seconds.
    return FileInfo(size, f"{size:x}-" + fields.get("ETag", "").strip('"'))


def _files(page: Any, url: Url) -> dict[str, FileInfo]:
    """Without the empty objects, ending in a slash, that web consoles make to stand for folders."""
    return {
        one["Key"][len(_prefix(url)) :]: _info(one["Size"], one)
        for one in page.get("Contents", ())
        if not one["Key"].endswith("/")
    }
