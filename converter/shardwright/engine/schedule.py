"""The order of a run's work, so that no core waits at the end while another finishes a heavy shard.

Shards are ordinarily one task each, and start heaviest first. With costly steps, the heaviest shards, one for
each thread, are instead computed in small parts and written afterwards. No shard that is left weighs more
than a thread's share of those parts, so the parts can fill every gap.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shardwright.cluster.fleet import Capacity
from shardwright.sources.base import Entry

_FIXED_COST = 100_000
"""What any sample costs, however small, in bytes of input."""
_PARTS_A_THREAD = (4, 32)
_PARTS_WANTED = 4000
"""More would balance better, but each costs the scheduler a few milliseconds."""
_MOST_ENTRIES_A_PART = 200
_UNEVEN = 8
"""Threads that share a shard work only a few samples ahead, so one this much above the mean holds them up."""


class Piece(NamedTuple):
    """One task: a whole shard, or some of its entries."""

    weight: int
    shard: int
    part: slice | None = None


def schedule(shards: Sequence[Sequence[Entry]], capacity: Capacity, *, may_split: bool) -> list[Piece]:
    weights = [[_FIXED_COST + entry.size for entry in entries] for entries in shards]
    pieces = _heaviest_first([Piece(sum(own), number) for number, own in enumerate(weights)])
    if not may_split or capacity.threads == 1 or (capacity.processes == 1 and _is_even(weights)):
        return pieces
    split, whole = pieces[: capacity.threads], pieces[capacity.threads :]
    fewest, most_useful = (count * capacity.threads for count in _PARTS_A_THREAD)
    most = sum(piece.weight for piece in split) // min(max(_PARTS_WANTED, fewest), most_useful)
    parts = [part for piece in split for part in _parts(piece.shard, weights[piece.shard], most)]
    return _heaviest_first([*whole, *parts])


def _heaviest_first(pieces: list[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: -piece.weight)


def _is_even(weights: list[list[int]]) -> bool:
    return max(map(max, weights)) * sum(map(len, weights)) <= _UNEVEN * sum(map(sum, weights))


def _parts(shard: int, weights: list[int], most: int) -> Iterator[Piece]:
    """Runs of entries that weigh at most `most`. A heavier entry is a part by itself."""
    start, total = 0, 0
    for number, weight in enumerate(weights):
        if number > start and (total + weight > most or number - start == _MOST_ENTRIES_A_PART):
            yield Piece(total, shard, slice(start, number))
            start, total = number, 0
        total += weight
    yield Piece(total, shard, slice(start, len(weights)))
