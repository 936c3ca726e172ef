"""How much room samples take in a shard, before they are written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from shardwright.cluster.options import SAMPLES_WORTH_PROCESSES
from shardwright.cluster.task import prefetch_map
from shardwright.engine.arrange import Size
from shardwright.engine.context import RunContext
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import DataError
from shardwright.model.progress import Amount
from shardwright.model.sample import MemberSize
from shardwright.shards.shard_format import ShardFormat
from shardwright.sources.base import Entry

_ENTRIES_A_TASK = 200
_LOOKS = 8


@dataclass(frozen=True, slots=True)
class _ShardSize:
    format: ShardFormat
    key: str
    members: dict[str, MemberSize]

    def __call__(self, samples_size: int) -> int:
        return self.format.shard_size(samples_size, self.key, self.members)


def exact_sizes(recipe: Recipe, context: RunContext, entries: Sequence[Entry]) -> list[Size | None]:
    """From headers where the source can, and otherwise by reading every sample on the cluster."""
    if recipe.reader.knows_sizes or len(entries) <= _ENTRIES_A_TASK:
        return _sizes(recipe, entries)
    parts = [entries[start : start + _ENTRIES_A_TASK] for start in range(0, len(entries), _ENTRIES_A_TASK)]
    results = context.session(len(parts)).run(
        partial(_sizes, recipe), parts, stage="size", total=Amount(shards=len(parts))
    )
    # A part that kills its worker counts as empty here. Its shard's task will name the sample.
    sized = {
        index: result if isinstance(result, list) else [None] * len(parts[index]) for index, result in results
    }
    return [size for index in range(len(parts)) for size in sized[index]]


def mean_size(recipe: Recipe, entries: Sequence[Entry], looks: int) -> float:
    """An estimate from a few samples, spread evenly."""
    sizes = [size.added for size in _sizes(recipe, entries[:: max(1, len(entries) // looks)]) if size]
    return sum(sizes) / len(sizes) if sizes else 0.0


def rough_amount(recipe: Recipe, entries: Sequence[Entry]) -> Amount | None:
    """The work that a local cluster is shaped for. None where there is too little for its shape to matter."""
    if len(entries) < SAMPLES_WORTH_PROCESSES:
        return None
    return Amount(samples=len(entries), bytes=round(mean_size(recipe, entries, _LOOKS) * len(entries)))


def shard_size(sizes: Sequence[Size | None]) -> int:
    known = list(filter(None, sizes))
    return known[0].shard_size(sum(size.added for size in known)) if known else 0


def _sizes(recipe: Recipe, entries: Sequence[Entry]) -> list[Size | None]:
    return list(
        prefetch_map(partial(_size, recipe), entries, waits_on_network=recipe.reader.waits_on_network)
    )


def _size(recipe: Recipe, entry: Entry) -> Size | None:
    if entry.problems:
        return None
    try:
        key, members = recipe.reader.key(entry), recipe.chosen(recipe.reader.sizes(entry))
        return Size(recipe.format.sample_size(key, members), _ShardSize(recipe.format, key, members))
    except (DataError, OSError):
        # The shard's task reports it, along with every other bad sample.
        return None
