"""Writes one MDS shard. Its header needs every sample's size, so the members wait in a temporary file."""

from __future__ import annotations

import json
import os
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import zstandard

from shardwright.codecs.npy import member_buffers
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import MemberRecord, Sample
from shardwright.model.schema import LABELS
from shardwright.shards.mds.columns import Framing, common_encoding, forms_of, name_columns, placeholder
from shardwright.shards.mds.encodings import ABSENT_COLUMN, KEY_COLUMN
from shardwright.shards.mds.index import HASHES, Column, shard_config
from shardwright.shards.mds.reader import key_in_labels
from shardwright.shards.shard_format import ShardWriter, Write, WrittenShard
from shardwright.storage import Buffer, Location

LARGEST_SHARD = 2**32 - 1
KEY = Column(KEY_COLUMN, "str", None)

UNFIT_FOR_MDS = FindingKind(
    "unfit-for-mds",
    Severity.ERROR,
    "A sample has a key or a suffix that MDS cannot hold.",
    "Rename it, or write WebDataset shards.",
    skippable=True,
)

_ABSENT = Column(ABSENT_COLUMN, "json", None)
_DEFAULT_ZSTD_LEVEL = 3
# Small enough to stay in the processor's cache between reading, hashing and writing.
_BUFFER = 1 << 19


class _Spooled(NamedTuple):
    offset: int
    size: int
    forms: dict[str, Framing]


class _Value(NamedTuple):
    """`prefix`, then `size` bytes of the spool."""

    prefix: bytes
    offset: int = 0
    size: int = 0


class MdsWriter(ShardWriter):
    def __init__(
        self, write: Write, scratch: Location, compression: str | None, hashes: Sequence[str]
    ) -> None:
        self._write, self._compression, self._hashes = write, compression, hashes
        folder = scratch.address if scratch.is_local else None
        if folder:
            os.makedirs(folder, exist_ok=True)
        self._spool = tempfile.TemporaryFile(prefix=".spool-", dir=folder)  # noqa: SIM115
        self._samples: list[tuple[str, dict[str, _Spooled]]] = []
        self._needs_keys = False
        self._spooled = self._least_size = 0

    def add(self, sample: Sample) -> None:
        _check_names(sample)
        members, buffers, end = {}, [], self._spooled
        for suffix, member in sample.members.items():
            parts = member_buffers(member)
            members[suffix] = _Spooled(end, sum(map(len, parts)), forms_of(suffix, member))
            buffers += parts
            end += members[suffix].size
        self._least_size += sum(one.size - next(iter(one.forms.values())).skip for one in members.values())
        _check_size(self._least_size)
        self._spool.writelines(buffers)
        self._spooled = end
        self._samples.append((sample.key, members))
        if not self._needs_keys:
            labels = b"".join(member_buffers(sample.members.get(LABELS, b"")))
            self._needs_keys = key_in_labels(labels) != sample.key

    def finish(self) -> WrittenShard:
        by_suffix = self._choose_columns()
        columns = sorted([*by_suffix.values(), *self._own_columns(by_suffix)])
        config = shard_config(columns, self._compression, self._hashes)
        config_text = json.dumps(config, sort_keys=True).encode()
        offsets = [8 + 4 * len(self._samples) + len(config_text)]
        values: list[_Value] = []
        records = []
        for key, members in self._samples:
            row = _row(key, members, by_suffix, columns)
            starts = list(accumulate((len(value.prefix) + value.size for value in row), initial=offsets[-1]))
            places = dict(zip(columns, starts[1:], strict=False))
            records.append(
                [MemberRecord(name, places[by_suffix[name]], one.size) for name, one in members.items()]
            )
            offsets.append(starts[-1])
            values += row
        _check_size(offsets[-1])
        header = struct.pack(f"<{len(offsets) + 1}I", len(self._samples), *offsets) + config_text
        files = self._emit(self._chunks([_Value(header), *values]), offsets[-1])
        return WrittenShard(records, config | files)

    def close(self) -> None:
        self._spool.close()

    def _choose_columns(self) -> dict[str, Column]:
        forms = defaultdict(list)
        for _, members in self._samples:
            for suffix, member in members.items():
                forms[suffix].append(member.forms)
        return name_columns(
            {
                suffix: common_encoding(each, in_every_sample=len(each) == len(self._samples))
                for suffix, each in forms.items()
            }
        )

    def _own_columns(self, by_suffix: dict[str, Column]) -> Iterator[Column]:
        if self._needs_keys:
            yield KEY
        if any(len(members) < len(by_suffix) for _, members in self._samples):
            yield _ABSENT

    def _chunks(self, values: list[_Value]) -> Iterator[memoryview]:
        """The shard's bytes, through one buffer that each chunk reuses."""
        self._spool.flush()
        buffer, filled = memoryview(bytearray(_BUFFER)), 0
        for prefix, offset, size in values:
            rest = memoryview(prefix)
            while rest or size:
                room = buffer[filled : filled + (len(rest) or size)]
                if rest:
                    room[:], rest, count = rest[: len(room)], rest[len(room) :], len(room)
                else:
                    count = os.preadv(self._spool.fileno(), [room], offset)
                    if not count:
                        raise OSError("a temporary file was cut short")
                    offset, size = offset + count, size - count
                filled += count
                if filled == _BUFFER:
                    yield buffer
                    filled = 0
        yield buffer[:filled]

    def _emit(self, chunks: Iterator[memoryview], size: int) -> dict[str, Any]:
        """Write the file, and return its `raw_data` and `zip_data` without their names."""
        raw = _Tally(self._hashes)
        if self._compression is None:
            for chunk in chunks:
                self._write([raw.count(chunk)])
            return {"raw_data": raw.fields(), "zip_data": None}
        level = int(self._compression.partition(":")[2] or _DEFAULT_ZSTD_LEVEL)
        # Mosaic's reader needs the frame to state its size.
        compressor = zstandard.ZstdCompressor(level, write_checksum=True).compressobj(size)
        compressed = _Tally(self._hashes)
        for chunk in chunks:
            self._write([compressed.count(compressor.compress(raw.count(chunk)))])
        self._write([compressed.count(compressor.flush())])
        return {"raw_data": raw.fields(), "zip_data": compressed.fields()}


class _Tally:
    def __init__(self, hashes: Sequence[str]) -> None:
        self._size, self._digests = 0, {name: HASHES[name]() for name in hashes}

    def count(self, data: Buffer) -> Buffer:
        self._size += len(data)
        for digest in self._digests.values():
            digest.update(data)
        return data

    def fields(self) -> dict[str, Any]:
        return {"bytes": self._size, "hashes": {name: one.hexdigest() for name, one in self._digests.items()}}


def _row(
    key: str, members: dict[str, _Spooled], by_suffix: dict[str, Column], columns: list[Column]
) -> list[_Value]:
    """A sample's sizes, then its value for each column."""
    values, absent = {KEY: _Value(key.encode())}, []
    for suffix, column in by_suffix.items():
        if member := members.get(suffix):
            prefix, skip = member.forms[column.encoding]
            values[column] = _Value(prefix, member.offset + skip, member.size - skip)
        else:
            values[column] = _Value(placeholder(column.encoding) or b"")
            absent.append(column.name)
    values[_ABSENT] = _Value(json.dumps(sorted(absent)).encode() if absent else b"[]")
    sizes = [len(values[column].prefix) + values[column].size for column in columns if column.size is None]
    return [_Value(struct.pack(f"<{len(sizes)}I", *sizes)), *(values[column] for column in columns)]


def _check_names(sample: Sample) -> None:
    for suffix in sample.members:
        if suffix in (KEY_COLUMN, ABSENT_COLUMN) or "/" in suffix:
            raise UNFIT_FOR_MDS.error("no column may have this name", sample=sample.id, member=suffix)
    try:
        sample.key.encode()
    except UnicodeEncodeError:
        raise UNFIT_FOR_MDS.error("its key is not valid UTF-8", sample=sample.id) from None


def _check_size(size: int) -> None:
    if size > LARGEST_SHARD:
        raise UsageError(
            "An MDS shard holds less than 4 GiB. Ask for smaller ones, as with --shard-size 1GB."
        )
