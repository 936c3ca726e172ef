"""Local paths and fsspec URLs behind one narrow interface, with atomic publishing."""

import os
import re

from shardwright.storage.base import Buffer, FileInfo, Location, Reader, Sink, is_litter
from shardwright.storage.errors import io_finding
from shardwright.storage.local import LocalLocation

__all__ = [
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
]

PathLike = str | os.PathLike[str] | Location

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def locate(path: PathLike) -> Location:
    """The place that a user's path or URL names. Nothing is read yet."""
    if isinstance(path, Location):
        return path
    text = os.fspath(path).removeprefix("file://")
    if _URL.match(text):
        from shardwright.storage.remote import RemoteLocation

        return RemoteLocation(text)
    return LocalLocation.from_user(text)
