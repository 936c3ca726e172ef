"""Which sample goes into which shard."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shardwright.engine.options import WriteOptions
from shardwright.sources.base import Entry
from shardwright.sources.entries import picked


class Size(NamedTuple):
    """What a sample takes in a shard."""

    added: int
    """The bytes that it adds."""
    shard_size: Callable[[int], int]
    """The size of a shard that it opens, from the sum of what the samples add."""
    samples: int = 1
    """More than one where a step makes parts of it. They stay in one shard."""


class HeldShard(NamedTuple):
    split: str
    ids: list[str]


class Group(NamedTuple):
    """The samples of one shard."""

    split: str
    entries: Sequence[Entry]
    held: HeldShard | None = None
    """The old shard whose arrangement it keeps."""


Sizer = Callable[[Sequence[Entry]], Sequence[Size | None]]
"""Gives each entry's size, or None for a sample that cannot be read."""


def ordered(entries: Sequence[Entry], options: WriteOptions) -> Sequence[Entry]:
    if not options.shuffle:
        return entries
    return picked(entries, np.random.default_rng(options.seed).permutation(len(entries)).data)


def counts_for(entries: Sequence[Entry], options: WriteOptions, sizer: Sizer | None) -> list[int]:
    """How many of the ordered entries each shard takes. Without a sizer, each counts as one sample."""
    if sizer is None:
        most = options.most_samples or len(entries) or 1
        return [min(most, len(entries) - start) for start in range(0, len(entries), most)]
    return list(
        _counts_by_size(sizer(entries), options.most_samples or math.inf, options.most_bytes or math.inf)
    )


def _counts_by_size(sizes: Sequence[Size | None], most_samples: float, most_bytes: float) -> Iterator[int]:
    first, count, samples, total = None, 0, 0, 0
    for size in sizes:
        added = size.samples if size else 1
        too_large = first and size and first.shard_size(total + size.added) > most_bytes
        if count and (samples + added > most_samples or too_large):
            yield count
            first, count, samples, total = None, 0, 0, 0
        count, samples = count + 1, samples + added
        if size:
            first, total = first or size, total + size.added
    if count:
        yield count


def cut(split: str, entries: Sequence[Entry], counts: Sequence[int]) -> Iterator[Group]:
    start = 0
    for count in counts:
        yield Group(split, entries[start : start + count])
        start += count


def keep_places(
    held: Sequence[HeldShard], splits: Mapping[str, Sequence[Entry]], *, append: bool
) -> tuple[list[Group], dict[str, list[Entry]]]:
    """Groups that leave the held samples where they are, and the entries that are new.

    An append never moves a sample, so there an id that any split holds is not new.
    """
    by_id = {split: {entry.id: entry for entry in entries} for split, entries in splits.items()}
    groups = []
    placed: set[Any] = set()
    for shard in held:
        entries = filter(None, map(by_id.get(shard.split, {}).get, shard.ids))
        groups.append(Group(shard.split, [e for e in entries if not (append and e.problems)], shard))
        placed.update(shard.ids if append else ((shard.split, name) for name in shard.ids))
    new = {
        split: [entry for entry in entries if (entry.id if append else (split, entry.id)) not in placed]
        for split, entries in splits.items()
    }
    return groups, new
