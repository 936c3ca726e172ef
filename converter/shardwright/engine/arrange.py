"""Which sample goes into which shard."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shardwright.engine.options import WriteOptions
from shardwright.sources.base import Entry


class Size(NamedTuple):
    """What a sample takes in a shard."""

    added: int
    """The bytes that it adds."""
    shard_size: Callable[[int], int]
    """The size of a shard that it opens, from the sum of what the samples add."""


class HeldShard(NamedTuple):
    split: str
    ids: list[str]


class Group(NamedTuple):
    """The samples of one shard."""

    split: str
    entries: list[Entry]
    held: HeldShard | None = None
    """The old shard whose arrangement it keeps."""


Sizer = Callable[[Sequence[Entry]], Sequence[Size | None]]
"""Gives each entry's size, or None for a sample that cannot be read."""


def ordered(entries: list[Entry], options: WriteOptions) -> list[Entry]:
    if not options.shuffle:
        return entries
    return [
        entries[place] for place in np.random.default_rng(options.seed).permutation(len(entries)).tolist()
    ]


def counts_for(entries: Sequence[Entry], options: WriteOptions, sizer: Sizer) -> list[int]:
    """How many of the ordered entries each shard takes."""
    most = options.most_samples or len(entries) or 1
    if options.most_bytes is None:
        return [min(most, len(entries) - start) for start in range(0, len(entries), most)]
    return list(_counts_by_size(sizer(entries), most, options.most_bytes))


def _counts_by_size(sizes: Sequence[Size | None], most_samples: int, most_bytes: int) -> Iterator[int]:
    first, count, total = None, 0, 0
    for size in sizes:
        too_large = first and size and first.shard_size(total + size.added) > most_bytes
        if count == most_samples or too_large:
            yield count
            first, count, total = None, 0, 0
        count += 1
        if size:
            first, total = first or size, total + size.added
    if count:
        yield count


def cut(split: str, entries: list[Entry], counts: Sequence[int]) -> Iterator[Group]:
    start = 0
    for count in counts:
        yield Group(split, entries[start : start + count])
        start += count


def keep_places(
    held: Sequence[HeldShard], splits: dict[str, list[Entry]], *, append: bool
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
