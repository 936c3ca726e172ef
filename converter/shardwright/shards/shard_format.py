"""What the conversion needs from a shard format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.model.sample import MemberRecord, MemberSize, Sample
from shardwright.model.schema import Schema
from shardwright.shards.manifest import ShardRecord
from shardwright.storage import Buffer, Location

Write = Callable[[Sequence[Buffer]], None]


class WrittenShard(NamedTuple):
    members: list[list[MemberRecord]]
    """For each sample, a record for each member, by its suffix. The caller fills in the checksums."""
    details: dict[str, Any]
    """JSON values that `index_files` gets back as `ShardRecord.details`."""


class ShardWriter(ABC):
    """Streams one shard. The same samples always give the same bytes."""

    @abstractmethod
    def add(self, sample: Sample) -> None:
        """Raises `DataError`, having written nothing, for a sample that the format cannot hold."""

    @abstractmethod
    def finish(self) -> WrittenShard: ...

    def close(self) -> None:  # noqa: B027
        """Release what the writer holds, finished or not."""


class ShardFormat(ABC):
    """A format with its settings. It travels with each task."""

    name: str

    @property
    def options(self) -> dict[str, Any]:
        """The settings that change bytes, as JSON values."""
        return {}

    @abstractmethod
    def shard_path(self, split: str, number: int) -> str:
        """Relative to the dataset's root, inside the split's folder."""

    @abstractmethod
    def sample_size(self, key: str, members: Mapping[str, MemberSize]) -> int:
        """The bytes that this sample adds to a shard, before any compression."""

    @abstractmethod
    def shard_size(self, samples_size: int, key: str, members: Mapping[str, MemberSize]) -> int:
        """The size of a shard whose samples add up to `samples_size`, and whose first sample is given."""

    @abstractmethod
    def writer(self, write: Write, scratch: Location) -> ShardWriter:
        """A writer that hands the shard's bytes to `write` in order. It may spool in a local `scratch`."""

    def index_files(self, shards: Sequence[ShardRecord]) -> dict[str, bytes]:
        """The format's own indexes for a finished dataset, by relative path."""
        return {}

    def features(self, schema: Schema, table: pa.Table) -> bytes | None:
        """The description that Hugging Face's `load_dataset` needs, if it reads this format."""
        return None
