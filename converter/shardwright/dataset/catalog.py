"""A dataset's index: from a position to a sample's place, and from there to its bytes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shardwright.dataset.index import Detail, is_recorded, recorded_table, sample_table
from shardwright.dataset.places import COLUMNS, Places
from shardwright.dataset.reading import Fetched, Place, Reading
from shardwright.dataset.refs import ShardRef, ShardSet


class Catalog:
    def __init__(self, found: ShardSet, reading: Reading) -> None:
        self.found, self.shards, self.reading = found, found.shards, reading
        self._recorded: Places | None = None
        # Now, while it is the table of the manifest that was just read.
        if shards := [shard for shard in found.shards if self._is_recorded(shard)]:
            self._recorded = Places(recorded_table(found, shards, COLUMNS), [one.name for one in shards])

    @cached_property
    def places(self) -> Places:
        if self._recorded is not None and all(map(self._is_recorded, self.shards)):
            return self._recorded
        table = sample_table(self.found, Detail.OFFSETS, COLUMNS, rename=self.reading.rename)
        return Places(table, [shard.name for shard in self.shards])

    def place(self, position: int) -> Place:
        return Place(self.shards[self.places.shard_number(position)], *self.places.sample(position))

    def sizes(self) -> NDArray[np.int64]:
        """The bytes that are read for each position."""
        return self.places.sizes(self.reading.wants)

    def fetch(self, positions: Sequence[int], reading: Reading | None = None) -> list[Fetched]:
        """These samples in this order, though they are read in stored order."""
        order = sorted(range(len(positions)), key=positions.__getitem__)
        fetched = (reading or self.reading).fetch(self.place(positions[slot]) for slot in order)
        by_slot = dict(zip(order, fetched, strict=True))
        return [by_slot[slot] for slot in range(len(positions))]

    def parts(self) -> Iterator[tuple[ShardRef, Iterator[Place] | None]]:
        """Each shard, with its samples where the manifest has them and their checksums."""
        number = 0
        for shard in self.shards:
            if self._recorded is not None and self._is_recorded(shard):
                positions = range(*self._recorded.starts[number : number + 2])
                yield shard, _placed(shard, self._recorded, positions)
                number += 1
            else:
                yield shard, None

    def _is_recorded(self, shard: ShardRef) -> bool:
        return self.reading.rename is None and is_recorded(shard)


def _placed(shard: ShardRef, places: Places, positions: range) -> Iterator[Place]:
    return (Place(shard, *places.sample(position)) for position in positions)
