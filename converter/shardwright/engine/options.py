"""The options that every command which writes shards shares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shardwright.model.findings import UsageError
from shardwright.model.options import Kind, Options, names, option
from shardwright.model.wording import parse_size
from shardwright.storage import PathLike

if TYPE_CHECKING:
    from shardwright.shards.shard_format import ShardFormat

DEFAULT_SAMPLES_PER_SHARD = 600

_SHARDS, _CHECKS, _RUN = "Shards", "Checks", "Run"


@dataclass(frozen=True, kw_only=True)
class WriteOptions(Options):
    samples_per_shard: int | None = option(
        None,
        Kind.WHOLE,
        "The most samples in a shard.",
        _SHARDS,
        "N",
        default_text=f"{DEFAULT_SAMPLES_PER_SHARD}, or no limit with --shard-size",
    )
    shard_size: int | str | None = option(
        None, Kind.OTHER, "The most bytes in a shard's file, such as 500MB.", _SHARDS, "SIZE"
    )
    seed: int = option(0, Kind.WHOLE, "Of every random choice.", _SHARDS, "N", least=0)
    shuffle: bool | None = option(
        None, Kind.SWITCH, "Shuffle each split.", _SHARDS, default_text="yes, except for text and shards"
    )
    format: str = option(
        "webdataset", Kind.TEXT, "The shards' format.", _SHARDS, choices=("webdataset", "mds")
    )
    compression: str | None = option(None, Kind.TEXT, "For MDS: zstd or zstd:7.", _SHARDS, "NAME[:LEVEL]")
    hashes: Sequence[str] = option(
        (), Kind.NAMES, "For the MDS index, such as sha256,xxh64.", _SHARDS, "NAMES"
    )
    members: Sequence[str] | None = option(
        None, Kind.NAMES, "Write only these, such as pcd,json.", _SHARDS, "NAMES"
    )
    zarr: bool = option(False, Kind.SWITCH, "Also keep the clouds, ids and labels in a Zarr store.", _SHARDS)
    zarr_path: PathLike | None = option(
        None,
        Kind.PATH,
        "Where; implies --zarr.",
        _SHARDS,
        "DIR",
        default_text="OUT/.shardwright/points.zarr",
        recorded=False,
    )
    geometry: bool = option(True, Kind.SWITCH, "Measure each mesh and check its labels.", _CHECKS)
    checks: Sequence[str] = option(
        (), Kind.NAMES, "Also run these costly checks of validate, or all.", _CHECKS, "NAMES", recorded=False
    )
    on_error: str = option(
        "fail",
        Kind.TEXT,
        "With skip, bad samples are left out and recorded.",
        _CHECKS,
        choices=("fail", "skip"),
    )
    time_limit: float | None = option(
        None, Kind.NUMBER, "A sample whose steps take longer counts as a bad one.", _CHECKS, "SECONDS"
    )
    strict: bool = option(False, Kind.SWITCH, "Fail on warnings too.", _CHECKS, recorded=False)
    dry_run: bool = option(False, Kind.SWITCH, "Show the plan, and write nothing.", _RUN, recorded=False)
    append: bool = option(
        False, Kind.SWITCH, "Add new samples as new shards, and leave the old ones.", _RUN, recorded=False
    )
    overwrite: bool = option(
        False,
        Kind.SWITCH,
        "Replace shards that we have no record of, and allow dropping most samples or a split.",
        _RUN,
        recorded=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and self.overwrite:
            raise UsageError(
                "--append keeps the old shards and --overwrite replaces them. Give one of the two."
            )
        if self.time_limit is not None and not 0 < self.time_limit < math.inf:
            raise UsageError(f"--time-limit takes a number of seconds above 0, not {self.time_limit}.")
        # Both raise for a bad value, which should come before any work.
        _ = self.shard_format, self.most_bytes

    @cached_property
    def shard_format(self) -> ShardFormat:
        from shardwright.shards.formats import stored_format

        return stored_format(self.format).for_writing(self.compression, names(self.hashes or ()))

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
