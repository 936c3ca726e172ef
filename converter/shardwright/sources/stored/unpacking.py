"""A compressed shard can only be read from its start. One that many tasks need is unpacked once."""

from __future__ import annotations

import threading
from contextlib import closing
from dataclasses import replace

import xxhash

from shardwright.reading.refs import MDS, ShardRef, format_of, stem_of
from shardwright.reading.shards import ShardReader
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.content import StoredFile
from shardwright.shards.mds.reader import mds_content
from shardwright.shards.tar.reader import tar_content
from shardwright.storage import Location

_CHUNK = 1 << 22
# A process's threads wait for each other. Two processes may both do the work, and publish the same bytes.
_LOCKS = [threading.Lock() for _ in range(64)]


def is_compressed(shard: ShardRef) -> bool:
    return format_of(shard.name) is not None and not shard.name.lower().endswith((".tar", ".mds"))


def open_shard(unpack_into: Location | None, shard: ShardRef) -> ShardReader:
    if unpack_into is None or not is_compressed(shard):
        return ShardReader(shard)
    digest = xxhash.xxh3_128(ascii((shard.location.address, shard.stamp)).encode())
    copy = unpack_into / f"unpacked-{digest.hexdigest()}"
    with _LOCKS[digest.intdigest() % len(_LOCKS)]:
        if copy.info() is None:
            _unpack(shard, copy)
    size, stamp = copy.info() or (0, "")
    name = stem_of(shard.name) + (".mds" if shard.format == MDS else ".tar")
    return ShardReader(replace(shard, location=copy, name=name, size=size, stamp=stamp))


def _unpack(shard: ShardRef, copy: Location) -> None:
    with closing(StoredFile(shard.location)) as stored, copy.create() as sink:
        content = mds_content(stored, shard.name) if shard.format == MDS else tar_content(stored)
        offset = 0
        while chunk := content.read(offset, _CHUNK):
            sink.write([chunk])
            offset += len(chunk)
        if not stored.current_stamp() == stored.stamp == shard.stamp:
            raise SHARD_CHANGED.error("it changed while it was being copied", remedy="Run the command again.")
        sink.commit()
