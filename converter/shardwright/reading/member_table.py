"""Where each sample's members lie, in a few flat arrays that forked workers share without copying."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from shardwright.model.sample import MemberRecord

COLUMNS = ("key", "shard", "members")

_SAMPLES_AT_ONCE = 256
_MEMBER = np.dtype([("suffix", "u4"), ("offset", "i8"), ("size", "i8"), ("xxh3", "u8"), ("has_xxh3", "?")])
_record = tuple.__new__  # Twice as fast as calling a named tuple's class.


class MemberTable:
    def __init__(self, table: pa.Table, shard_names: Sequence[str]) -> None:
        """`table` has the rows of these shards, in this order."""
        counts = dict(zip(*pc.value_counts(table["shard"]).flatten(), strict=True))
        by_name = {name.as_py(): count.as_py() for name, count in counts.items()}
        stored_names = (name.encode(errors="backslashreplace").decode() for name in shard_names)
        self.starts = list(accumulate((by_name.get(name, 0) for name in stored_names), initial=0))
        """The position of each shard's first sample, and then the number of samples."""
        self.keys = table["key"].cast(pa.large_string()).combine_chunks()
        self._ends = np.concatenate([[0], pc.list_value_length(table["members"]).to_numpy().cumsum()])
        members = pc.list_flatten(table["members"])
        suffixes = pc.struct_field(members, "suffix")
        distinct = pc.unique(suffixes)
        self.suffixes: list[str] = distinct.to_pylist()
        self._members = np.empty(len(members), _MEMBER)
        self._members["suffix"] = pc.index_in(suffixes, distinct).to_numpy()
        for name in ("offset", "size", "xxh3"):
            self._members[name] = pc.struct_field(members, name).fill_null(0).to_numpy()
        self._members["has_xxh3"] = pc.struct_field(members, "xxh3").is_valid().to_numpy()

    def __len__(self) -> int:
        return len(self.keys)

    def samples(self, positions: Sequence[int]) -> Iterator[tuple[str, list[MemberRecord]]]:
        """The key and the members of the sample at each position."""
        for first in range(0, len(positions), _SAMPLES_AT_ONCE):
            rows = np.array(positions[first : first + _SAMPLES_AT_ONCE], np.int64)
            ends = self._ends[rows + 1]
            counts = ends - self._ends[rows]
            stops = counts.cumsum()
            chosen = self._members[(ends - stops).repeat(counts) + np.arange(stops[-1])]
            members = [
                _record(MemberRecord, (self.suffixes[suffix], offset, size, xxh3 if has_xxh3 else None))
                for suffix, offset, size, xxh3, has_xxh3 in chosen.tolist()
            ]
            keys = self.keys.take(rows).to_pylist() if len(rows) > 1 else [self.keys[int(rows[0])].as_py()]
            for key, (start, stop) in zip(keys, pairwise([0, *stops.tolist()]), strict=True):
                yield key, members[start:stop]

    def sizes(self, wanted: Callable[[str], bool]) -> np.typing.NDArray[np.int64]:
        """The bytes in each sample's members of the wanted suffixes."""
        is_wanted = np.array(list(map(wanted, self.suffixes)), bool)[self._members["suffix"]]
        totals = np.concatenate([[0], (self._members["size"] * is_wanted).cumsum()])
        return np.asarray(np.diff(totals[self._ends]), np.int64)

    def digest_of_keys(self) -> bytes:
        digest = xxhash.xxh3_64()
        for start in range(0, len(self), _SAMPLES_AT_ONCE):
            digest.update("\0".join([*self.keys[start : start + _SAMPLES_AT_ONCE].to_pylist(), ""]).encode())
        return digest.digest()

    def positions_of(self, key: str) -> list[int]:
        hashes, order = self._by_hash
        first, last = hashes.searchsorted(hash(key), "left"), hashes.searchsorted(hash(key), "right")
        return [position for position in order[first:last].tolist() if self.keys[position].as_py() == key]

    def __getstate__(self) -> dict[str, object]:
        # Another process hashes text in another way.
        return {name: value for name, value in vars(self).items() if name != "_by_hash"}

    @cached_property
    def _by_hash(self) -> tuple[np.typing.NDArray[np.int64], np.typing.NDArray[np.intp]]:
        hashes = np.fromiter(map(hash, self.keys.to_pylist()), np.int64, len(self))
        order = hashes.argsort(kind="stable")
        return hashes[order], order
