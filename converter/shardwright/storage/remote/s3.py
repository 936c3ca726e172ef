"""S3 and its kin. s3fs brings the configuration; the requests are ours, one for each question."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import aiohttp
import fsspec.config
from botocore import exceptions as boto
from fsspec.asyn import sync
from s3fs import S3FileSystem

from shardwright.storage.base import FileInfo, Sink
from shardwright.storage.errors import MissingBucket
from shardwright.storage.remote.s3_upload import NOTE_SUFFIX, Upload, abort_noted
from shardwright.storage.remote.store import Store, Transient, is_busy, not_found, replaced
from shardwright.storage.remote.url import Url

_CLIENT = {"max_pool_connections": 128, "retries": {"total_max_attempts": 1}, "read_timeout": 60}
_KEYS_A_DELETE = 1000
_PASSING_CODES = {"RequestTimeout", "SlowDown", "BadDigest", "XAmzContentSHA256Mismatch", "InternalError"}
_CREDENTIAL_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_BROKEN_CONNECTION = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    boto.FlexibleChecksumError,
    aiohttp.ClientError,
    ConnectionError,
    TimeoutError,
)


class S3Store(Store):
    def __init__(self) -> None:
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        self._fs = S3FileSystem(
            config_kwargs=_CLIENT | configured, use_listings_cache=False, skip_instance_cache=True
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
        return bool(next(self._pages(url, MaxKeys=1)).get("Contents")) or not url.path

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
        return Upload(self, url, scratch)

    def move(self, url: Url, target: Url) -> None:
        self.call(url, lambda: self._fs.cp_file(str(url), str(target)))
        self.remove(url)

    def remove(self, url: Url) -> None:
        with suppress(FileNotFoundError):
            self.request("delete_object", url)

    def remove_tree(self, url: Url) -> None:
        keys = [one["Key"] for page in self._pages(url) for one in page.get("Contents", ())]
        for key in keys:
            if key.endswith(NOTE_SUFFIX):
                abort_noted(self, url._replace(path=key))
        for start in range(0, len(keys), _KEYS_A_DELETE):
            self._remove_keys(url, keys[start : start + _KEYS_A_DELETE])

    def explain(self, error: Exception) -> OSError:
        cause = error.__cause__ if isinstance(error.__cause__, boto.ClientError) else error
        if isinstance(cause, boto.ClientError):
            return _refusal(cause.response)
        if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
            advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            return PermissionError(
                errno.EACCES, f"there are no credentials: {advice}, or FSSPEC_S3_ANON=true for public data"
            )
        if isinstance(error, boto.ParamValidationError) and "bucket name" in str(error):
            return MissingBucket(errno.EINVAL, "no bucket can have that name")
        if isinstance(error, _BROKEN_CONNECTION) and not isinstance(error, boto.SSLError):
            return Transient(str(error) or "the store did not answer in time")
        return error if isinstance(error, OSError) and error.errno else OSError(errno.EIO, str(error))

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
    # Not the time of writing: listings give it in milliseconds, and other answers in seconds.
    return FileInfo(size, f"{size:x}-" + fields.get("ETag", "").strip('"'))


def _files(page: Any, url: Url) -> dict[str, FileInfo]:
    """Consoles make an empty object with a final slash to stand for a folder. It is no file."""
    return {
        one["Key"][len(_prefix(url)) :]: _info(one["Size"], one)
        for one in page.get("Contents", ())
        if not one["Key"].endswith("/")
    }


def _refusal(response: dict[str, Any]) -> OSError:
    code, status = response["Error"].get("Code", ""), response["ResponseMetadata"].get("HTTPStatusCode", 0)
    if code == "NoSuchBucket":
        return MissingBucket(errno.ENXIO, "there is no such bucket")
    if code in ("NoSuchKey", "404"):
        return not_found()
    if code == "InvalidRange":
        return replaced()
    # The store's own words are left out here, because they can quote a key or a token.
    if code in _CREDENTIAL_CODES:
        return PermissionError(errno.EACCES, f"the store refused the credentials ({code})")
    if status in (401, 403) and code != "QuotaExceeded":
        return PermissionError(errno.EACCES, f"the credentials are wrong, or do not allow this ({code})")
    words = f"the store answered {code}: {response['Error'].get('Message') or status}"
    if code == "QuotaExceeded" or status == 507:
        return OSError(errno.EDQUOT, words)
    if is_busy(status) or code in _PASSING_CODES:
        return Transient(words, answered=True)
    return OSError(errno.EIO, words)
