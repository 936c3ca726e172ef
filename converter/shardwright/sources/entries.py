"""Sequences of entries that hold no object for each, so that a million samples fit in little memory."""

from __future__ import annotations

import marshal
from abc import abstractmethod
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, islice
from typing import Any, TypeVar, overload

from shardwright.model.findings import Finding
from shardwright.sources.base import Catalog, Entry

_Item = TypeVar("_Item")

_ENTRIES_A_BLOCK = 1024


class _Entries(Sequence[Entry]):
    @abstractmethod
    def _at(self, place: int) -> Entry: ...

    @overload
    def __getitem__(self, place: int) -> Entry: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Entry]: ...
    def __getitem__(self, place: int | slice) -> Entry | Sequence[Entry]:
        places = range(len(self))[place]
        return self._at(places) if isinstance(places, int) else picked(self, places)

    def __iter__(self) -> Iterator[Entry]:
        return map(self._at, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task gets its own entries, and not all that they were picked from."""
        return list, (list(self),)


class PackedEntries(_Entries):
    """Entries in blocks of bytes. Their addresses must be plain values, such as bytes and bare tuples."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._blocks: list[tuple[bytes, Sequence[int]]] = []
        self._problems: dict[int, tuple[Finding, ...]] = {}
        self._count = 0
        waiting = iter(entries)
        while block := list(islice(waiting, _ENTRIES_A_BLOCK)):
            rows = [
                marshal.dumps((name, stamp, address, (), size)) for name, stamp, address, _, size in block
            ]
            self._blocks.append((b"".join(rows), array("q", accumulate(map(len, rows), initial=0))))
            self._problems |= {at: one.problems for at, one in enumerate(block, self._count) if one.problems}
            self._count += len(block)

    def __len__(self) -> int:
        return self._count

    def _at(self, place: int) -> Entry:
        block, row = divmod(place, _ENTRIES_A_BLOCK)
        data, starts = self._blocks[block]
        entry = Entry._make(marshal.loads(data[starts[row] : starts[row + 1]]))
        return entry._replace(problems=self._problems[place]) if place in self._problems else entry


class MadeEntries(_Entries):
    """An entry for each of `items`, which is made anew whenever it is asked for."""

    def __init__(self, make: Callable[[_Item], Entry], items: Sequence[_Item]) -> None:
        self._make, self._items = make, items

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Entry]:
        return map(self._make, self._items)

    def _at(self, place: int) -> Entry:
        return self._make(self._items[place])


def picked(entries: Sequence[Entry], places: Sequence[int]) -> Sequence[Entry]:
    return MadeEntries(entries._at if isinstance(entries, _Entries) else entries.__getitem__, places)


def grouped(entries: Sequence[Entry], name_of: Callable[[Entry], str]) -> dict[str, Sequence[Entry]]:
    """The entries by their groups' names, each group in their order."""
    places = defaultdict[str, "array[int]"](partial(array, "q"))
    for place, entry in enumerate(entries):
        places[name_of(entry)].append(place)
    return {name: picked(entries, own) for name, own in places.items()}


def joined(splits: Mapping[str, Sequence[Entry]]) -> Sequence[Entry]:
    """The entries of all splits, one split after another."""
    parts = list(splits.values())
    starts = list(accumulate(map(len, parts), initial=0))

    def at(place: int) -> Entry:
        part = bisect_right(starts, place) - 1
        return parts[part][place - starts[part]]

    return parts[0] if len(parts) == 1 else MadeEntries(at, range(starts[-1]))


def change_entries(catalog: Catalog, change: Callable[[Entry], Entry]) -> None:
    """`change` is called each time that an entry is asked for."""
    catalog.splits = {split: MadeEntries(change, entries) for split, entries in catalog.splits.items()}
