"""MDS as a format that can be read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from shardwright.shards.mds.index import COMPRESSIONS, HASHES, Column, IndexEntry
from shardwright.shards.stored_format import StoredFormat

if TYPE_CHECKING:
    from shardwright.shards.archive import Archive
    from shardwright.shards.content import Content, StoredFile
    from shardwright.shards.shard_format import ShardFormat


class StoredMds(StoredFormat):
    name, extension = "mds", ".mds"
    endings = re.compile(rf"\.mds(?:\.(?:{'|'.join(COMPRESSIONS)}))?$")
    has_index = marks_sample_ends = True

    def content(self, stored: StoredFile, name: str) -> Content:
        from shardwright.shards.mds.reader import mds_content

        return mds_content(stored, name)

    def archive(self, content: Content, key_prefix: str, indexed: IndexEntry | None) -> Archive:
        from shardwright.shards.mds.reader import MdsArchive

        return MdsArchive(content, key_prefix, indexed)

    def for_writing(self, compression: str | None, hashes: Sequence[str]) -> ShardFormat:
        from shardwright.shards.mds.format import MdsFormat

        return MdsFormat(compression, hashes)

    def write_options(self, indexed: IndexEntry | None) -> dict[str, Any]:
        from shardwright.shards.mds.format import ZSTD

        if indexed is None:
            return {}
        compression = indexed.fields.get("compression")
        # We write no other compression than zstd.
        is_ours = compression is None or (isinstance(compression, str) and ZSTD.fullmatch(compression))
        hashes = [name for name in indexed.raw.hashes if name in HASHES]
        return {"compression": compression if is_ours else "zstd", "hashes": hashes}

    def may_lack_keys(self, indexed: IndexEntry | None) -> bool:
        from shardwright.shards.mds.encodings import KEY_COLUMN

        return all(column.name != KEY_COLUMN for column in _columns(indexed).values())

    def retyped_members(self, indexed: IndexEntry | None) -> dict[str, str]:
        from shardwright.shards.mds.encodings import READ_ONLY

        return {
            suffix: f"its column {column.name!r} is {column.encoding}"
            for suffix, column in _columns(indexed).items()
            if column.encoding in READ_ONLY
        }

    def mixed_images(self, indexed: IndexEntry | None) -> set[str]:
        return {suffix for suffix, column in _columns(indexed).items() if column.encoding == "pil"}


def _columns(indexed: IndexEntry | None) -> dict[str, Column]:
    from shardwright.shards.mds.encodings import suffix_for

    return {suffix_for(one.name, one.encoding): one for one in (indexed.columns if indexed else ())}
