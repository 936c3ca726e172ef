"""WebDataset's tar files as a format that can be read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shardwright.model.findings import UsageError
from shardwright.shards.stored_format import StoredFormat

if TYPE_CHECKING:
    from shardwright.shards.archive import Archive
    from shardwright.shards.content import Content, StoredFile
    from shardwright.shards.shard_format import ShardFormat


class StoredTar(StoredFormat):
    name, extension = "webdataset", ".tar"
    endings = re.compile(r"\.(?:tar(?:\.(?:gz|bz2|xz|zst|zstd))?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)

    def content(self, stored: StoredFile, name: str) -> Content:
        from shardwright.shards.tar.reader import tar_content

        return tar_content(stored)

    def archive(self, content: Content, key_prefix: str, indexed: object) -> Archive:
        from shardwright.shards.tar.reader import TarArchive

        return TarArchive(content)

    def for_writing(self, compression: str | None, hashes: Sequence[str]) -> ShardFormat:
        if compression or hashes:
            raise UsageError("--compression and --hashes belong to --format mds.")
        from shardwright.shards.tar.writer import TarFormat

        return TarFormat()
