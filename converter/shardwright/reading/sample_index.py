"""A dataset's index: from a position to where a sample lies, and from there to its bytes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.model.findings import Finding
from shardwright.reading.index import Detail, is_recorded, recorded_table, regrouped, sample_table
from shardwright.reading.member_table import COLUMNS, MemberTable
from shardwright.reading.reading import Fetched, IndexedSample, Read, Reading
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.selectors import renames_files
from shardwright.reading.shards import SeenKeys
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.formats import DAMAGED_INDEX


class SampleIndex:
    def __init__(self, found: ShardSet, reading: Reading) -> None:
        self.found, self.shards, self.reading = found, found.shards, reading
        self._recorded: MemberTable | None = None
        self._scanned: dict[ShardRef, MemberTable] = {}
        # An MDS index has the counts, so a length needs no scan, and a position that of one shard.
        self._is_counted = not reading.rename and all(one.indexed and not one.record for one in found.shards)
        # The table is read now, before a rerun can replace the one that this manifest describes.
        if shards := [shard for shard in found.shards if is_recorded(shard)]:
            table = recorded_table(found, shards, COLUMNS)
            if reading.rename:
                table = regrouped(table, shards, reading.rename)
            self._recorded = MemberTable(table, [one.name for one in shards])

    @cached_property
    def members(self) -> MemberTable:
        if self._recorded is not None and all(map(is_recorded, self.shards)):
            return self._recorded
        table = sample_table(self.found, Detail.OFFSETS, COLUMNS, rename=self.reading.rename)
        return self._checked(MemberTable(table, [shard.name for shard in self.shards]), self.shards)

    @cached_property
    def starts(self) -> list[int]:
        """The position of each shard's first sample, and then the number of samples."""
        if not self._is_counted:
            return self.members.starts
        return list(accumulate((shard.samples or 0 for shard in self.shards), initial=0))

    def sample(self, position: int) -> IndexedSample:
        return next(self._at([position]))

    def table(self, *, geometry: bool) -> tuple[pa.Table, list[Finding]]:
        """A row for each position, and why some have no labels or no geometry."""
        detail, unreadable = Detail.GEOMETRY if geometry else Detail.LABELS, list[Finding]()
        table = sample_table(self.found, detail, rename=self.reading.rename, unreadable=unreadable)
        if not table["key"].cast(pa.large_string()).combine_chunks().equals(self.members.keys):
            raise SHARD_CHANGED.error("its shards have changed since it was opened", file=self.found.root)
        return table, unreadable

    def sizes(self) -> NDArray[np.int64]:
        """The bytes that are read for each position."""
        return self.members.sizes(self.reading.wants)

    def fetch(
        self, positions: Sequence[int], reading: Reading | None = None, reads: Sequence[Read] = ()
    ) -> list[Fetched]:
        """These samples in this order, though they are read in stored order. `reads` say how each is read."""
        order = sorted(range(len(positions)), key=positions.__getitem__)
        samples = self._at([positions[slot] for slot in order])
        if reads:
            samples = (sample._replace(read=reads[slot]) for slot, sample in zip(order, samples, strict=True))
        fetched = (reading or self.reading).fetch(samples)
        by_slot = dict(zip(order, fetched, strict=True))
        return [by_slot[slot] for slot in range(len(positions))]

    def parts(self) -> Iterator[tuple[ShardRef, Iterator[IndexedSample] | None]]:
        """Each shard, with its samples where the manifest has them and their checksums."""
        number = 0
        for shard in self.shards:
            if self._recorded is not None and is_recorded(shard):
                yield (
                    shard,
                    _samples_in(shard, self._recorded, range(*self._recorded.starts[number : number + 2])),
                )
                number += 1
            else:
                yield shard, None

    def _at(self, positions: Sequence[int]) -> Iterator[IndexedSample]:
        numbers = [bisect_right(self.starts, position) - 1 for position in positions]
        if self._is_counted and "members" not in vars(self):
            for number, run in groupby(zip(numbers, positions, strict=True), itemgetter(0)):
                shard, rows = self.shards[number], [position - self.starts[number] for _, position in run]
                yield from _samples_in(shard, self._members_in(shard), rows)
        else:
            for number, (key, members) in zip(numbers, self.members.samples(positions), strict=True):
                yield IndexedSample(self.shards[number], key, members)

    def _members_in(self, shard: ShardRef) -> MemberTable:
        if shard not in self._scanned:
            table = sample_table(replace(self.found, shards=[shard]), Detail.OFFSETS, COLUMNS)
            self._scanned[shard] = self._checked(MemberTable(table, [shard.name]), [shard])
        return self._scanned[shard]

    def _checked(self, table: MemberTable, shards: Sequence[ShardRef]) -> MemberTable:
        """Each position must be a whole sample, and the one that the MDS index's counts have put there."""
        for shard, (start, end) in zip(shards, pairwise(table.starts), strict=True):
            # A `rename` may part a sample's members on purpose.
            if len(table.keys[start:end].unique()) < end - start and not renames_files(self.reading.rename):
                seen = SeenKeys(shard)
                for key, members in table.samples(range(start, end)):
                    seen.add(key, members)
            if self._is_counted and end - start != shard.samples:
                raise DAMAGED_INDEX.error(
                    f"it gives {end - start:,} samples, and its index says {shard.samples:,}",
                    file=shard.location,
                )
        return table


def _samples_in(shard: ShardRef, table: MemberTable, rows: Sequence[int]) -> Iterator[IndexedSample]:
    return (IndexedSample(shard, key, members) for key, members in table.samples(rows))
