"""What reading needs from a shard format. `ShardFormat` is its counterpart for writing."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from shardwright.shards.archive import Archive
    from shardwright.shards.content import Content, StoredFile
    from shardwright.shards.mds.index import IndexEntry
    from shardwright.shards.shard_format import ShardFormat


class StoredFormat(ABC):
    """The methods import what they need, so that finding shards stays quick."""

    name: ClassVar[str]
    extension: ClassVar[str]
    """Of a shard that is not compressed."""
    endings: ClassVar[re.Pattern[str]]
    """Finds the extensions of the format and of its compression in a file's name."""
    has_index: ClassVar[bool] = False
    """Whether an `index.json` lists each folder's shards."""
    marks_sample_ends: ClassVar[bool] = False
    """Whether a sample ends where the shard says so, even if the next has the same key."""

    @abstractmethod
    def content(self, stored: StoredFile, name: str) -> Content:
        """The shard's bytes, inflated if the file is compressed."""

    @abstractmethod
    def archive(self, content: Content, key_prefix: str, indexed: IndexEntry | None) -> Archive:
        """`key_prefix` begins the keys of samples that have none of their own."""

    @abstractmethod
    def for_writing(self, compression: str | None, hashes: Sequence[str]) -> ShardFormat:
        """Raises `UsageError` for settings that the format does not have."""

    def write_options(self, indexed: IndexEntry | None) -> dict[str, Any]:
        """The options with which a copy is stored as this shard is."""
        return {}

    def may_lack_keys(self, indexed: IndexEntry | None) -> bool:
        return False

    def retyped_members(self, indexed: IndexEntry | None) -> dict[str, str]:
        """The members that a copy in this same format stores as another type, each with the reason."""
        return {}

    def mixed_images(self, indexed: IndexEntry | None) -> set[str]:
        """The members that were images of any mode and size to the shard's writer, and are arrays to us."""
        return set()
