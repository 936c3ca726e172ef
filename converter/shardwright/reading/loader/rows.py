"""Draws some rows of a large array, reading only those. See docs/training.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shardwright.codecs.npy import decode_npy, header_for, parse_header
from shardwright.model.findings import DataError, UsageError
from shardwright.model.sample import ROW_MISMATCH, MemberRecord
from shardwright.model.schema import Schema, choose_members
from shardwright.model.wording import counted
from shardwright.reading.loader.ranks import whole_number
from shardwright.reading.reader import Dataset, index_of
from shardwright.reading.shards import ShardReader

RUNS = 32
"""The rows come in this many runs of neighbours, one from each of as many equal parts of the array."""

_USUAL_HEADER = 128
_WHOLE_UP_TO = 256_000
_WHOLE_OVER_A_NETWORK_UP_TO = 32_000_000


class Group(NamedTuple):
    """Members that share their rows, and so get the same ones."""

    suffixes: tuple[str, ...]
    rows: int


def row_groups(dataset: Dataset, rows: Mapping[str, int]) -> list[Group]:
    if not isinstance(rows, Mapping) or not all(isinstance(name, str) for name in rows):
        raise UsageError(f"rows= takes a count for each member, such as {{'sdf.npy': 4096}}, not {rows!r}.")
    read = index_of(dataset).reading.wants
    schema, groups = dataset.schema, dict[tuple[str, ...], int]()
    for name, count in rows.items():
        for suffix in choose_members([name], filter(read, schema)):
            if not suffix.lower().endswith("npy"):
                raise UsageError(f"rows= takes .npy members, and {suffix} is none.")
            sharing = tuple(filter(read, schema.sharing_rows(_owner(schema, suffix))))
            if indexing := [one for one in filter(read, schema) if schema[one].indexes in sharing]:
                raise UsageError(f"{indexing[0]} numbers the rows of {suffix}, so none can be left out.")
            if groups.setdefault(sharing, whole_number(f"rows[{name!r}]", count, least=1)) != count:
                raise UsageError(f"{' and '.join(sharing)} share their rows, so they take one count.")
    return [Group(*item) for item in groups.items()]


def _owner(schema: Schema, suffix: str) -> str:
    """The member whose rows this one shares, directly or through others, or else itself."""
    return max(schema, key=lambda one: len(sharing) if suffix in (sharing := schema.sharing_rows(one)) else 0)


@dataclass(frozen=True)
class Draw:
    """Reads one sample as `ShardReader.read` does, but with fewer rows in the members of these groups."""

    groups: Sequence[Group]
    generator: Callable[[], np.random.Generator]

    def __call__(
        self, reader: ShardReader, key: str, members: Sequence[MemberRecord]
    ) -> dict[str, bytearray]:
        drawn = {suffix for group in self.groups for suffix in group.suffixes}
        largest = _WHOLE_OVER_A_NETWORK_UP_TO if reader.waits_on_network else _WHOLE_UP_TO
        in_part = {one.suffix: one for one in members if one.suffix in drawn and one.size > largest}
        # Checksums cover whole members, so parts are trusted only from the very file that was found.
        if in_part and not reader.is_compressed and reader.is_as_found():
            try:
                files = self._read(reader, key, members, in_part)
                if reader.is_as_found():
                    return files
            except DataError:
                pass  # Reading all of it shows whose fault this is.
        return self._read(reader, key, members, {})

    def _read(
        self, reader: ShardReader, key: str, members: Sequence[MemberRecord], in_part: dict[str, MemberRecord]
    ) -> dict[str, bytearray]:
        files = reader.read(key, [one for one in members if one.suffix not in in_part])
        rng = self.generator()
        for suffixes, count in self.groups:
            shifts, lengths = rng.random(RUNS).tolist(), dict[str, int]()
            for suffix in suffixes:
                try:
                    if suffix in in_part:
                        files[suffix], lengths[suffix] = _read_rows(reader, in_part[suffix], count, shifts)
                    elif suffix in files:
                        files[suffix], lengths[suffix] = _take_rows(files[suffix], count, shifts)
                except DataError as error:
                    raise error.located(member=suffix) from None
            if len(set(lengths.values())) > 1:
                cause = ", and ".join(f"{name} has {counted(n, 'row')}" for name, n in lengths.items())
                raise ROW_MISMATCH.error(cause)
        return {one.suffix: files[one.suffix] for one in members}


def _runs(length: int, count: int, shifts: Sequence[float]) -> Iterator[tuple[int, int]]:
    """Ranges of `count` distinct rows in all. A run wraps around in its part, so its ends are no rarer."""
    if count >= length:
        yield 0, length
        return
    parts = min(RUNS, count)
    taken = [count * n // parts for n in range(parts + 1)]
    edges = [rows * length // count for rows in taken]
    for (low, high), (before, after), shift in zip(pairwise(edges), pairwise(taken), shifts, strict=False):
        start = low + int(shift * (high - low))
        if (over := start + after - before - high) > 0:
            yield low, low + over
        yield start, min(high, start + after - before)


def _take_rows(data: bytearray, count: int, shifts: Sequence[float]) -> tuple[bytearray, int]:
    """The file of the drawn rows, and how many there were to draw from."""
    array = decode_npy(data)
    if not array.ndim:
        return data, 0
    rows = np.concatenate([array[start:end] for start, end in _runs(len(array), count, shifts)])
    rows = rows.astype(array.dtype, copy=False)
    return bytearray(header_for(rows.shape, rows.dtype) + rows.tobytes()), len(array)


def _read_rows(
    reader: ShardReader, member: MemberRecord, count: int, shifts: Sequence[float]
) -> tuple[bytearray, int]:
    """The same as `_take_rows`, for a member that is still in its shard."""
    start_of_file = reader.read_part(member, 0, _USUAL_HEADER)
    shape, dtype, by_columns, offset = parse_header(start_of_file, member.size)
    if by_columns or not shape or not shape[0]:
        return _take_rows(reader.read_part(member, 0, member.size), count, shifts)
    row_size = (member.size - offset) // shape[0]
    file = bytearray(header_for((min(count, shape[0]), *shape[1:]), dtype))
    for start, end in _runs(shape[0], count, shifts):
        file += reader.read_part(member, offset + start * row_size, (end - start) * row_size)
    return file, shape[0]
