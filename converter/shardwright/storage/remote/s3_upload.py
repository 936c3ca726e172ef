"""Writing an object. It has no name until the last request, so a broken-off upload never becomes a file."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from shardwright.storage.base import Buffer, Sink
from shardwright.storage.remote.url import Url

if TYPE_CHECKING:
    from shardwright.storage.remote.s3 import S3Store

PART_SIZE = 16 << 20
"""S3 takes 10,000 parts, and some stores want them equal."""
NOTE_SUFFIX = ".shardwright-upload"
_PARTS_IN_FLIGHT = 2


class Upload(Sink):
    """Parts go out while the next is filled.

    The parts of a killed process would be billed for ever, unseen. So a note in `scratch` names the
    upload, and removing that folder aborts it.
    """

    def __init__(self, store: S3Store, url: Url, scratch: Url | None) -> None:
        self._store, self._url = store, url
        self._note = scratch and scratch / f"{os.urandom(12).hex()}{NOTE_SUFFIX}"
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
                    self._send_part()
                room = PART_SIZE - len(self._part)
                self._part += left[:room]
                left = left[room:]

    def commit(self) -> None:
        self._require_open()
        if self._id is None:
            self._store.request("put_object", self._url, Body=self._part)
        else:
            self._send_part()
            parts = [{"PartNumber": n, "ETag": sent.result()["ETag"]} for n, sent in enumerate(self._sent, 1)]
            self._store.request(
                "complete_multipart_upload", self._url, UploadId=self._id, MultipartUpload={"Parts": parts}
            )
        self._end(abort=False)

    def discard(self) -> None:
        if self._is_open:
            self._end(abort=True)

    def _require_open(self) -> None:
        if not self._is_open:
            raise ValueError(f"the upload of {self._url} has ended")

    def _send_part(self) -> None:
        if self._id is None:
            self._id = self._store.request("create_multipart_upload", self._url)["UploadId"]
            if self._note:
                self._store.request("put_object", self._note, Body=json.dumps([self._url.path, self._id]))
        if len(self._sent) >= _PARTS_IN_FLIGHT:
            self._sent[-_PARTS_IN_FLIGHT].result()
        fields = {"UploadId": self._id, "PartNumber": len(self._sent) + 1, "Body": self._part}
        self._sent.append(self._senders.submit(self._store.request, "upload_part", self._url, **fields))
        self._part = bytearray()

    def _end(self, *, abort: bool) -> None:
        self._is_open, self._part = False, bytearray()
        self._senders.shutdown(cancel_futures=True)
        if self._id is not None:
            with suppress(OSError):  # Then the note stays for the next run.
                if abort:
                    self._store.request("abort_multipart_upload", self._url, UploadId=self._id)
                if self._note:
                    self._store.remove(self._note)


def abort_noted(store: S3Store, note: Url) -> None:
    """Abort the upload that a note names, unless it has ended."""
    with suppress(OSError, ValueError, TypeError):
        key, upload = json.loads(store.read(note))
        store.request("abort_multipart_upload", note._replace(path=key), UploadId=upload)
