"""The shard formats. Code outside this package reaches MDS through this module alone."""

from __future__ import annotations

from shardwright.shards.mds.index import DAMAGED_INDEX, HASHES, INDEX, IndexedFile, IndexEntry, read_index
from shardwright.shards.mds.stored import StoredMds
from shardwright.shards.stored_format import StoredFormat
from shardwright.shards.tar.stored import StoredTar

__all__ = [
    "DAMAGED_INDEX",
    "HASHES",
    "INDEX",
    "INDEXED",
    "WEBDATASET",
    "IndexEntry",
    "IndexedFile",
    "format_of",
    "read_index",
    "stem_of",
    "stored_format",
]

WEBDATASET = StoredTar.name
INDEXED = StoredMds.name
"""The format of the shards that an `index.json` lists."""

_FORMATS = {one.name: one for one in (StoredTar(), StoredMds())}


def stored_format(name: str | None) -> StoredFormat:
    """A shard of no known format is read as a tar file."""
    return _FORMATS.get(name or WEBDATASET, _FORMATS[WEBDATASET])


def format_of(file_name: str) -> str | None:
    """The shard format that a file's name announces."""
    return next((one.name for one in _FORMATS.values() if one.endings.search(file_name)), None)


def stem_of(file_name: str) -> str:
    """A shard's name without the extensions of its format and compression."""
    return stored_format(format_of(file_name)).endings.sub("", file_name)
