"""A compressed shard can only be read from its start. One that many tasks need is unpacked once."""

from __future__ import annotations

import threading
from contextlib import closing
from dataclasses import replace

import xxhash

from shardwright.reading.refs import ShardRef
from shardwright.reading.shards import ShardReader
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.content import StoredFile
from shardwright.shards.formats import stem_of
from shardwright.storage import Location

_CHUNK = 1 << 22
# A process's threads wait for each other. Two processes may both do the work, and publish the same bytes.
_LOCKS = [threading.Lock() for _ in range(64)]


def open_shard(unpack_into: Location | None, shard: ShardRef) -> ShardReader:
    if unpack_into is None or not shard.is_compressed:
        return ShardReader(shard)
    digest = xxhash.xxh3_128(ascii((shard.location.address, shard.stamp)).encode())
    copy = unpack_into / f"unpacked-{digest.hexdigest()}"
    with _LOCKS[digest.intdigest() % len(_LOCKS)]:
        if copy.info() is None:
            _unpack(shard, copy)
    size, stamp = copy.info() or (0, "")
    name = stem_of(shard.name) + shard.stored_format.extension
    return ShardReader(replace(shard, location=copy, name=name, size=size, stamp=stamp))


def _unpack(shard: ShardRef, copy: Location) -> None:
    with closing(StoredFile(shard.location)) as stored, copy.create() as sink:
        content = shard.stored_format.content(stored, shard.name)
        offset = 0
        while chunk := content.read(offset, _CHUNK):
            sink.write([chunk])
            offset += len(chunk)
        if not stored.current_stamp() == stored.stamp == shard.stamp:
            raise SHARD_CHANGED.error("it changed while it was being copied", remedy="Run the command again.")
        sink.commit()
