"""The options that every command which writes shards shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shardwright.model.findings import UsageError
from shardwright.model.wording import parse_size
from shardwright.shards.shard_format import ShardFormat
from shardwright.shards.tar.writer import TarFormat
from shardwright.storage import PathLike

DEFAULT_SAMPLES_PER_SHARD = 600


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """See `shardwright.convert` for what each means."""

    samples_per_shard: int | None = None
    shard_size: int | str | None = None
    seed: int = 0
    shuffle: bool = True
    format: str = "webdataset"
    compression: str | None = None
    hashes: Sequence[str] = ()
    members: Sequence[str] | None = None
    geometry: bool = True
    on_error: str = "fail"
    strict: bool = False
    dry_run: bool = False
    append: bool = False
    overwrite: bool = False
    zarr: bool = False
    zarr_path: PathLike | None = None

    def __post_init__(self) -> None:
        if self.samples_per_shard is not None:
            require_whole("samples_per_shard", self.samples_per_shard, least=1)
        require_whole("seed", self.seed, least=0)
        require_choice("on_error", self.on_error, ["fail", "skip"])
        require_choice("format", self.format, ["webdataset", "mds"])
        if self.append and self.overwrite:
            raise UsageError(
                "--append keeps the old shards and --overwrite replaces them. Give one of the two."
            )
        # Both raise for a bad value, which should come before any work.
        _ = self.shard_format, self.most_bytes

    @cached_property
    def shard_format(self) -> ShardFormat:
        if self.format == "mds":
            from shardwright.shards.mds.format import MdsFormat

            return MdsFormat(compression=self.compression, hashes=names(self.hashes))
        if self.compression or self.hashes:
            raise UsageError("--compression and --hashes belong to --format mds.")
        return TarFormat()

    @property
    def most_samples(self) -> int | None:
        if self.samples_per_shard is None:
            return None if self.shard_size is not None else DEFAULT_SAMPLES_PER_SHARD
        return int(self.samples_per_shard)

    @property
    def most_bytes(self) -> int | None:
        return None if self.shard_size is None else parse_size(self.shard_size)

    @property
    def skips(self) -> bool:
        return self.on_error == "skip"

    @property
    def arranging(self) -> dict[str, Any]:
        """The options that decide which sample goes where."""
        seed = int(self.seed) if self.shuffle else None
        return {"samples_per_shard": self.most_samples, "shard_size": self.most_bytes, "seed": seed}


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Names from a list, or from one text with commas."""
    parts = given.split(",") if isinstance(given, str) else given
    return tuple(filter(None, (part.strip() for part in parts)))


def require_whole(name: str, value: object, *, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise UsageError(f"{flag(name)} takes a whole number of at least {least}, not {value!r}.")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{flag(name)} takes {' or '.join(choices)}, not {value!r}.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
