"""A dataset's index: from a position to a sample's place, and from there to its bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, starmap

import numpy as np
from numpy.typing import NDArray

from shardwright.dataset.index import Detail, is_recorded, recorded_table, regrouped, sample_table
from shardwright.dataset.places import COLUMNS, Places
from shardwright.dataset.reading import Fetched, Place, Reading
from shardwright.dataset.refs import ShardRef, ShardSet


class Catalog:
    def __init__(self, found: ShardSet, reading: Reading) -> None:
        self.found, self.shards, self.reading = found, found.shards, reading
        self._recorded: Places | None = None
        # Now, while it is the table of the manifest that was just read.
        if shards := [shard for shard in found.shards if is_recorded(shard)]:
            table = recorded_table(found, shards, COLUMNS)
            if reading.rename:
                table = regrouped(table, shards, reading.rename)
            self._recorded = Places(table, [one.name for one in shards])

    @cached_property
    def places(self) -> Places:
        if self._recorded is not None and all(map(is_recorded, self.shards)):
            return self._recorded
        table = sample_table(self.found, Detail.OFFSETS, COLUMNS, rename=self.reading.rename)
        return Places(table, [shard.name for shard in self.shards])

    def place(self, position: int) -> Place:
        return next(self._run(position, position + 1))

    def sizes(self) -> NDArray[np.int64]:
        """The bytes that are read for each position."""
        return self.places.sizes(self.reading.wants)

    def fetch(self, positions: Sequence[int], reading: Reading | None = None) -> list[Fetched]:
        """These samples in this order, though they are read in stored order."""
        order = sorted(range(len(positions)), key=positions.__getitem__)
        places = chain.from_iterable(starmap(self._run, self._runs(positions[slot] for slot in order)))
        fetched = (reading or self.reading).fetch(places)
        by_slot = dict(zip(order, fetched, strict=True))
        return [by_slot[slot] for slot in range(len(positions))]

    def parts(self) -> Iterator[tuple[ShardRef, Iterator[Place] | None]]:
        """Each shard, with its samples where the manifest has them and their checksums."""
        number = 0
        for shard in self.shards:
            if self._recorded is not None and is_recorded(shard):
                yield shard, _placed(shard, self._recorded, *self._recorded.starts[number : number + 2])
                number += 1
            else:
                yield shard, None

    def _run(self, start: int, end: int) -> Iterator[Place]:
        return _placed(self.shards[self.places.shard_number(start)], self.places, start, end)

    def _runs(self, positions: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Ascending positions as ranges of neighbours, each within one shard."""
        start = end = shard_end = 0
        for position in positions:
            if not position == end < shard_end:
                if start < end:
                    yield start, end
                start, shard_end = position, self.places.starts[self.places.shard_number(position) + 1]
            end = position + 1
        if start < end:
            yield start, end


def _placed(shard: ShardRef, places: Places, start: int, end: int) -> Iterator[Place]:
    return (Place(shard, key, members) for key, members in places.samples(start, end))
