"""An MDS shard read as files, named by each sample's key and each column's suffix.

A shard is a count N, N + 1 offsets, a JSON description of the columns, and the samples. A sample is the
size of each value whose column has no fixed size, then the values.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.json_values import parse_json
from shardwright.model.findings import DataError
from shardwright.model.sample import key_for
from shardwright.model.schema import FACES, LABELS, NORMALS, POINTS, VERTICES
from shardwright.shards.archive import CUT_SHARD, DAMAGED_SHARD, EMPTY_SHARD, SHARD_CHANGED, Archive, Entry
from shardwright.shards.content import Content, Inflated, StoredFile
from shardwright.shards.mds import encodings
from shardwright.shards.mds.index import (
    COMPRESSIONS,
    DAMAGED_INDEX,
    MALFORMED,
    Column,
    IndexEntry,
    parse_columns,
    reason,
)
from shardwright.storage import Buffer

LARGEST_CONFIG = 16 << 20

# MDS sorts its columns by name. Members come back in the order in which tar shards are written.
_RANKS = {VERTICES: -4, FACES: -3, POINTS: -2, NORMALS: -1, LABELS: 1}


class _Value(NamedTuple):
    column: Column
    suffix: str
    offset: int
    size: int


class _Header(NamedTuple):
    offsets: NDArray[np.int64]
    columns: tuple[Column, ...]
    suffixes: list[str]
    sizes: struct.Struct


def mds_content(stored: StoredFile, name: str) -> Content:
    """Goes by the name, since a shard begins with a count that can look like any magic number."""
    extension = name.rpartition(".")[2]
    return Inflated(stored, extension) if extension in COMPRESSIONS else stored


def key_in_labels(data: Buffer) -> str | None:
    """The key that the `id` in a sample's JSON gives."""
    with suppress(DataError):
        labels = parse_json(data)
        if isinstance(labels, dict) and isinstance(labels.get("id"), str):
            return key_for(labels["id"]) or None
    return None


class MdsArchive(Archive):
    """A sample that holds no key of its own is named by `key_prefix` and its position."""

    def __init__(self, content: Content, key_prefix: str, indexed: IndexEntry | None = None) -> None:
        self._content, self._key_prefix, self._indexed = content, key_prefix, indexed
        self._last: tuple[int, list[_Value]] = -1, []
        self._last_array: tuple[int, bytes, int] | None = None

    def entries(self) -> Iterator[Entry]:
        for position in range(len(self._header.offsets) - 1):
            key = f"{self._key_prefix}-{position:06d}"
            try:
                values = self._values(position)
                key = self._key(values) or key
                members = [(value, self._member_size(value)) for value in self._members(values)]
            except DataError as error:
                raise error.located(sample=key) from None
            for count, (value, size) in enumerate(members, 1):
                yield Entry(f"{key}.{value.suffix}", "file", value.offset, size, count == len(members))

    def check_end(self) -> None:
        end = int(self._header.offsets[-1])
        if self._content.read(end, 1):
            raise DAMAGED_SHARD.error(f"it goes on after its last sample, which ends at byte {end:,}")

    def read(self, offset: int, size: int) -> bytearray:
        if not size:
            return bytearray()
        if (value := self._value_at(offset)) and len(data := self._member(value)) == size:
            return data
        raise SHARD_CHANGED.error(f"no member of {size:,} bytes begins at byte {offset:,}")

    def read_part(self, offset: int, size: int, start: int, length: int) -> bytearray:
        if (value := self._value_at(offset)) is None or not encodings.is_array(value.column.encoding):
            return super().read_part(offset, size, start, length)
        if (last := self._last_array) is None or last[0] != offset:
            last = self._last_array = offset, *self._array_header(value)
        _, header, replaced = last
        part, first = bytearray(header[start : start + length]), max(start, len(header))
        stored = min(length - len(part), size - first)
        return part + self._content.exactly(offset + replaced + first - len(header), stored)

    def _value_at(self, offset: int) -> _Value | None:
        offsets = self._header.offsets
        position = int(offsets.searchsorted(offset, "right")) - 1
        values = self._values(position) if 0 <= position < len(offsets) - 1 else ()
        return next((value for value in values if value.offset == offset and value.size), None)

    @cached_property
    def _header(self) -> _Header:
        start = self._content.read(0, 8)
        if len(start) < 8:
            raise CUT_SHARD.error("it ends inside its header") if start else EMPTY_SHARD.error("it is empty")
        count, first = struct.unpack("<II", start)
        config_size = first - 8 - 4 * count
        if not 0 < config_size <= LARGEST_CONFIG:
            raise DAMAGED_SHARD.error(f"it has no MDS header: it begins with {bytes(start)!r}")
        offsets = np.frombuffer(start[4:] + self._content.exactly(8, 4 * count), "<u4").astype(np.int64)
        if (np.diff(offsets) < 0).any():
            raise DAMAGED_SHARD.error("the offsets of its samples are out of order")
        columns = self._columns(self._content.exactly(first - config_size, config_size), count)
        suffixes = [encodings.suffix_for(name, encoding) for name, encoding, _ in columns]
        sizes = struct.Struct(f"<{sum(column.size is None for column in columns)}I")
        return _Header(offsets, columns, suffixes, sizes)

    def _columns(self, config: bytearray, count: int) -> tuple[Column, ...]:
        if self._indexed:
            if self._indexed.samples != count:
                raise DAMAGED_INDEX.error(
                    f"it holds {count:,} samples, and its index says {self._indexed.samples:,}"
                )
            # Mosaic's reader goes by the index too, so people rename columns there.
            return self._indexed.columns
        try:
            return parse_columns(config) if count else ()
        except MALFORMED as error:
            raise DAMAGED_SHARD.error(f"its columns cannot be read: {reason(error)}") from None

    def _values(self, position: int) -> list[_Value]:
        last_position, values = self._last
        if position == last_position:
            return values
        header = self._header
        start, end = header.offsets[position : position + 2].tolist()
        if self._content.seeks_slowly:
            self._content.expect(start, end - start)
        if self._content.size is not None and end > self._content.size:
            raise CUT_SHARD.error(f"it ends at byte {self._content.size:,}, inside sample {position:,}")
        sizes = iter(header.sizes.unpack(self._content.exactly(start, header.sizes.size)))
        values, offset = [], start + header.sizes.size
        for column, suffix in zip(header.columns, header.suffixes, strict=True):
            values.append(_Value(column, suffix, offset, next(sizes) if column.size is None else column.size))
            offset += values[-1].size
        if offset != end:
            raise DAMAGED_SHARD.error(
                f"the values of sample {position:,} need {offset - start:,} bytes, but it has {end - start:,}"
            )
        self._last = position, values
        return values

    def _key(self, values: list[_Value]) -> str | None:
        if value := _find(values, encodings.KEY_COLUMN, "str"):
            folder, slash, name = self._stored(value).decode(errors="surrogateescape").rpartition("/")
            return folder + slash + name.replace(".", "%2E") if name else None
        labels = next((value for value in values if value.suffix == LABELS), None)
        return key_in_labels(self._stored(labels)) if labels else None

    def _members(self, values: list[_Value]) -> list[_Value]:
        own = [_find(values, encodings.KEY_COLUMN, "str"), _find(values, encodings.ABSENT_COLUMN, "json")]
        absent = parse_json(self._stored(own[1])) if own[1] else []
        if not isinstance(absent, list):
            raise DAMAGED_SHARD.error(f"its {encodings.ABSENT_COLUMN} column holds no list")
        members = [value for value in values if value not in own and value.column.name not in absent]
        return sorted(members, key=lambda value: _RANKS.get(value.suffix, 0))

    def _stored(self, value: _Value) -> bytearray:
        return self._content.exactly(value.offset, value.size)

    def _member(self, value: _Value) -> bytearray:
        with _explaining(value):
            return encodings.as_member(value.column.encoding, self._stored(value))

    def _member_size(self, value: _Value) -> int:
        encoding = value.column.encoding
        if not encodings.is_array(encoding):
            return len(self._member(value)) if encodings.is_rewritten(encoding) else value.size
        header, replaced = self._array_header(value)
        return len(header) + value.size - replaced

    def _array_header(self, value: _Value) -> tuple[bytes, int]:
        """The header of its .npy file, and how many of the stored bytes that replaces."""
        start = self._content.exactly(value.offset, min(value.size, encodings.LONGEST_PREFIX))
        with _explaining(value):
            return encodings.array_header(value.column.encoding, start, value.size)


def _find(values: list[_Value], name: str, encoding: str) -> _Value | None:
    return next((value for value in values if value.column[:2] == (name, encoding)), None)


@contextmanager
def _explaining(value: _Value) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DAMAGED_SHARD.error(f"at byte {value.offset:,}, {error}", member=value.suffix) from None
