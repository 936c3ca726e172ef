"""The keyword arguments of a function that writes stored samples, and what its inputs fill in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from shardwright.engine.context import RunContext
from shardwright.engine.options import DEFAULT_SAMPLES_PER_SHARD, WriteOptions
from shardwright.model.progress import Reporter
from shardwright.reading.refs import ShardSet
from shardwright.storage import PathLike, locate

if TYPE_CHECKING:
    from shardwright.cluster import ClusterLike

_CONTEXT = ("cluster", "workers", "reporter")


class WriteArguments(TypedDict, total=False):
    """As for `convert`. None stands for an argument that is not given."""

    samples_per_shard: int | None
    shard_size: int | str | None
    shuffle: bool | None
    seed: int | None
    format: str | None
    compression: str | None
    hashes: Sequence[str] | None
    members: Sequence[str] | None
    geometry: bool
    checks: Sequence[str]
    on_error: str
    strict: bool
    dry_run: bool
    overwrite: bool
    workers: int | None
    cluster: ClusterLike
    reporter: Reporter | None


def context_for(out: PathLike, arguments: WriteArguments) -> RunContext:
    if unknown := sorted(arguments.keys() - WriteArguments.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    return RunContext(
        locate(out), arguments.get("cluster"), arguments.get("workers"), arguments.get("reporter")
    )


def options_for(
    arguments: WriteArguments, like: ShardSet | None = None, *, seed_shuffles: bool = True
) -> WriteOptions:
    """The options, with the format of `like` unless another is given. The order is kept unless asked."""
    given: dict[str, Any] = {k: v for k, v in arguments.items() if v is not None and k not in _CONTEXT}
    given.setdefault("shuffle", seed_shuffles and "seed" in given)
    if like and given.setdefault("format", like.shards[0].format) == like.shards[0].format:
        given = like.shards[0].stored_format.write_options(like.shards[0].indexed) | given
    if given.get("compression") == "none":
        del given["compression"]
    return WriteOptions(**given)


def arrangement_of(found: ShardSet) -> Mapping[str, Any]:
    """The options that first arranged a dataset of ours. Empty for other people's."""
    recorded = found.manifest.arrangement.get("options") if found.manifest else None
    return recorded[0] if recorded else {}


def shard_limits(found: ShardSet, counts: Counter[str]) -> dict[str, Any]:
    """The size that these shards were cut to. `counts` are their samples, by shard."""
    if recorded := arrangement_of(found):
        return {name: recorded.get(name) for name in ("samples_per_shard", "shard_size")}
    # Where no split fills a second shard, the counts say nothing of a limit.
    least = 1 if len(found.shards) > len(found.splits) else DEFAULT_SAMPLES_PER_SHARD
    return {"samples_per_shard": max([least, *counts.values()])}
