"""Sequences of entries that hold no object for each, so that a million samples fit in little memory."""

from __future__ import annotations

import marshal
from abc import abstractmethod
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, overload

from shardwright.model.findings import Finding
from shardwright.sources.base import Entry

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
        return self._at(places) if isinstance(places, int) else PickedEntries(self, places)

    def __iter__(self) -> Iterator[Entry]:
        return map(self._at, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task gets its own entries, and not all that they were picked from."""
        return list, (list(self),)


class PackedEntries(_Entries):
    """Entries in blocks of bytes. Their addresses must be plain values, such as bytes."""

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


class PickedEntries(_Entries):
    """The entries at some places of a sequence."""

    def __init__(self, entries: Sequence[Entry], places: Sequence[int]) -> None:
        self._get = entries._at if isinstance(entries, _Entries) else entries.__getitem__
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def _at(self, place: int) -> Entry:
        return self._get(self._places[place])
