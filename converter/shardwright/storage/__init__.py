"""Local paths and fsspec URLs behind one narrow interface, with atomic publishing."""

import os
import re

from shardwright.model.findings import UsageError
from shardwright.storage.base import BROKEN, Buffer, FileInfo, Location, Reader, Sink, is_litter, stays_inside
from shardwright.storage.errors import io_finding, lost_folders
from shardwright.storage.local import LocalLocation

__all__ = [
    "BROKEN",
    "Buffer",
    "FileInfo",
    "LocalLocation",
    "Location",
    "PathLike",
    "Reader",
    "Sink",
    "io_finding",
    "is_litter",
    "locate",
    "lost_folders",
    "stays_inside",
    "without_secrets",
]

PathLike = str | os.PathLike[str] | Location

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# Without a check, these would be taken for the names of local folders.
_CHAINED_URL = re.compile(r"\w+::\w+://")
_FLATTENED_URL = re.compile(r"(s3|gs|https?):/[^/]")


def locate(path: PathLike) -> Location:
    """The place that a user's path or URL names. Nothing is read yet."""
    if isinstance(path, Location):
        return path
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"A path or a URL is needed here, not a {type(path).__name__}.")
    text = os.fspath(path).removeprefix("file://")
    if _URL.match(text):
        from shardwright.storage.remote import RemoteLocation

        return RemoteLocation(text)
    if _CHAINED_URL.match(text):
        raise UsageError(f"Chained URLs are not supported. Leave out {text.partition('::')[0]}::")
    if match := _FLATTENED_URL.match(text):
        raise UsageError(f"A URL begins with {match[1]}://. In Python pass it as text: a Path drops a slash.")
    return LocalLocation.from_user(text)


def without_secrets(path: PathLike) -> str:
    """A path, URL or pattern as it may be shown: without a URL's password or query."""
    text = str(path) if isinstance(path, Location) else os.fspath(path)
    if not _URL.match(text):
        return text
    from shardwright.storage.remote.url import Url

    return str(Url.parse(text))
