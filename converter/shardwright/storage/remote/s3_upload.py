"""Writing an object. It has no name until the last request, so a broken-off upload never becomes a file."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from shardwright.storage.base import Buffer, Sink
from shardwright.storage.remote.url import Url

PART_SIZE = 16 << 20
"""S3 takes up to 10,000 parts, so an object may have 167 GB. Some stores require parts of equal size."""
COPIED_PART_SIZE = 1 << 30
NOTE_SUFFIX = ".shardwright-upload"
_PARTS_IN_FLIGHT = 2


class Upload(Sink):
    """Parts are sent while the next one is filled. `request` makes one call of the S3 API.

    The parts that a killed process leaves are invisible, and billed until the upload is aborted.
    So a note in `scratch` names the upload, and the store aborts it when that note is removed.
    """

    def __init__(self, request: Callable[..., Any], url: Url, scratch: Url | None) -> None:
        self._request, self._url = request, url
        self._token = os.urandom(12).hex()
        self._note = scratch and scratch / f".{self._token}{NOTE_SUFFIX}"
        self._part = bytearray()
        self._id: str | None = None
        self._sent: list[Future[Any]] = []
        self._senders = ThreadPoolExecutor(_PARTS_IN_FLIGHT, thread_name_prefix="shardwright-upload")
        self._is_open = True

    def write(self, buffers: Sequence[Buffer]) -> None:
        self._require_open()
        for buffer in buffers:
            left = memoryview(buffer)
            while left:
                if len(self._part) == PART_SIZE:
                    self._send_buffered_part()
                room = PART_SIZE - len(self._part)
                self._part += left[:room]
                left = left[room:]

    def commit(self) -> None:
        self._require_open()
        if self._id is None:
            self._put("put_object", self._url, self._part)
        else:
            self._send_buffered_part()
            self._complete([sent.result()["ETag"] for sent in self._sent])
        self._end(abort=False)

    def commit_copy_of(self, source: Url, size: int) -> None:
        """In place of `write` and `commit`: have the store copy another object, part by part."""
        for start in range(0, size, COPIED_PART_SIZE):
            self._send_part(
                self._request,
                "upload_part_copy",
                CopySource={"Bucket": source.host, "Key": source.path},
                CopySourceRange=f"bytes={start}-{min(start + COPIED_PART_SIZE, size) - 1}",
            )
        self._complete([sent.result()["CopyPartResult"]["ETag"] for sent in self._sent])
        self._end(abort=False)

    def discard(self) -> None:
        if self._is_open:
            self._end(abort=True)

    def _require_open(self) -> None:
        if not self._is_open:
            raise ValueError(f"the upload of {self._url} has ended")

    def _put(self, method: str, url: Url, body: Buffer, **fields: Any) -> Any:
        digest = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        return self._request(method, url, Body=body, ContentMD5=digest, **fields)

    def _send_buffered_part(self) -> None:
        self._send_part(self._put, "upload_part", body=self._part)
        self._part = bytearray()

    def _send_part(self, send: Callable[..., Any], method: str, **fields: Any) -> None:
        if self._id is None:
            begun = self._request("create_multipart_upload", self._url, Metadata={"upload": self._token})
            self._id = begun["UploadId"]
            if self._note:
                self._put("put_object", self._note, json.dumps([self._url.path, self._id]).encode())
        if len(self._sent) >= _PARTS_IN_FLIGHT:
            self._sent[-_PARTS_IN_FLIGHT].result()
        fields |= {"UploadId": self._id, "PartNumber": len(self._sent) + 1}
        self._sent.append(self._senders.submit(send, method, self._url, **fields))

    def _complete(self, etags: list[str]) -> None:
        parts = {"Parts": [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(etags, 1)]}
        try:
            self._request("complete_multipart_upload", self._url, UploadId=self._id, MultipartUpload=parts)
        except OSError:
            # If the first answer was lost, some stores say to the repeated request that there is no upload.
            if not self._has_arrived():
                raise

    def _has_arrived(self) -> bool:
        with suppress(OSError):
            metadata = self._request("head_object", self._url).get("Metadata", {})
            return self._token in metadata.values()
        return False

    def _end(self, *, abort: bool) -> None:
        self._is_open, self._part = False, bytearray()
        self._senders.shutdown(cancel_futures=True)
        if self._id is not None:
            with suppress(OSError):  # Then the note stays for the next run.
                if abort:
                    self._request("abort_multipart_upload", self._url, UploadId=self._id)
                if self._note:
                    self._request("delete_object", self._note)
