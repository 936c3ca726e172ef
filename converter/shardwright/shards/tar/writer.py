"""WebDataset shards, byte for byte as `tarfile` writes them, without copying the members."""

import tarfile
from collections.abc import Mapping

import pyarrow as pa

from shardwright.codecs.npy import member_buffers
from shardwright.model.sample import MemberRecord, MemberSize, Sample
from shardwright.model.schema import Schema
from shardwright.shards.hugging_face import encode_features
from shardwright.shards.shard_format import ShardFormat, ShardWriter, Write, WrittenShard
from shardwright.storage import Buffer, Location

BLOCK = tarfile.BLOCKSIZE

_NAME_LENGTH = 100
_LARGEST_USTAR_SIZE = 8**11 - 1
_ZEROS = memoryview(bytes(tarfile.RECORDSIZE + 2 * BLOCK))

# The fields between name, size and checksum are the same in every header.
_BLANK = tarfile.TarInfo("").tobuf(tarfile.USTAR_FORMAT)
_MODE_AND_OWNER, _TIME, _TAIL = _BLANK[100:124], _BLANK[135:148], _BLANK[154:]
_CONSTANT_SUM = sum(_MODE_AND_OWNER + _TIME + b" " * 8 + _TAIL[2:])


def member_header(name: str, size: int) -> bytes:
    """A USTAR header, or a PAX one where USTAR cannot hold the name or the size."""
    encoded = name.encode(errors="surrogateescape")
    if len(encoded) <= _NAME_LENGTH and size <= _LARGEST_USTAR_SIZE:
        digits = b"%011o" % size
        checksum = b"%06o" % (_CONSTANT_SUM + sum(encoded) + sum(digits))
        return b"".join((encoded.ljust(_NAME_LENGTH, b"\0"), _MODE_AND_OWNER, digits, _TIME, checksum, _TAIL))
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _end_size(size: int) -> int:
    """Two zero blocks end an archive, and more zeros fill its last record."""
    return 2 * BLOCK + -(size + 2 * BLOCK) % tarfile.RECORDSIZE


class TarFormat(ShardFormat):
    name = "webdataset"

    def shard_path(self, split: str, number: int) -> str:
        return f"{split}/{split}-{number:05d}.tar"

    def sample_size(self, key: str, members: Mapping[str, MemberSize]) -> int:
        return sum(
            len(member_header(f"{key}.{suffix}", member.size)) + member.size + -member.size % BLOCK
            for suffix, member in members.items()
        )

    def shard_size(self, samples_size: int, key: str, members: Mapping[str, MemberSize]) -> int:
        return samples_size + _end_size(samples_size)

    def writer(self, write: Write, scratch: Location) -> ShardWriter:
        return _TarWriter(write)

    def features(self, schema: Schema, table: pa.Table) -> bytes | None:
        return encode_features(schema, table)


class _TarWriter(ShardWriter):
    def __init__(self, write: Write) -> None:
        self._write = write
        self._offset = 0
        self._members: list[list[MemberRecord]] = []

    def add(self, sample: Sample) -> None:
        buffers: list[Buffer] = []
        records = []
        for suffix, member in sample.members.items():
            parts = member_buffers(member)
            size = sum(map(len, parts))
            header, padding = member_header(f"{sample.key}.{suffix}", size), -size % BLOCK
            buffers += [header, *parts, _ZEROS[:padding]]
            records.append(MemberRecord(suffix, self._offset + len(header), size))
            self._offset += len(header) + size + padding
        self._write(buffers)
        self._members.append(records)

    def finish(self) -> WrittenShard:
        self._write([_ZEROS[: _end_size(self._offset)]])
        return WrittenShard(self._members, {})
