"""What was learnt about shards, kept in the user's cache folder. Nothing fails for want of it."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any

import pyarrow as pa
import xxhash

from shardwright._version import __version__
from shardwright.reading.refs import ShardRef
from shardwright.storage import Location, locate
from shardwright.storage.cache_folder import cache_folder

_DIGEST_SIZE = 8


def load(shard: ShardRef, kind: str) -> tuple[pa.Table, Any] | None:
    """The table and the JSON value that were stored for this very file."""
    with suppress(OSError, ValueError, KeyError):
        if file := _file(shard, kind):
            data = memoryview(file.read_bytes())
            if data[:_DIGEST_SIZE] == _digest(shard, data[_DIGEST_SIZE:]):
                table = pa.ipc.open_stream(pa.py_buffer(data[_DIGEST_SIZE:])).read_all()
                return table.replace_schema_metadata(), json.loads(table.schema.metadata[b"notes"])
    return None


def store(shard: ShardRef, kind: str, table: pa.Table, notes: Any = None) -> None:
    if (file := _file(shard, kind)) is None:
        return
    table = table.replace_schema_metadata({"notes": json.dumps(notes)})
    output = pa.BufferOutputStream()
    with pa.ipc.new_stream(
        output, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as writer:
        writer.write_table(table)
    data = memoryview(output.getvalue()).cast("B")
    with suppress(OSError):
        # The labels of a private dataset are private too.
        os.makedirs(file.parent.address, mode=0o700, exist_ok=True)
        file.write_bytes(_digest(shard, data) + data)


def _file(shard: ShardRef, kind: str) -> Location | None:
    """One name for each place, so that a rewritten shard replaces its old entry."""
    folder = cache_folder()
    if folder is None or not shard.stamp:
        return None
    place = ascii((shard.location.resolved(), shard.name, shard.split))
    return locate(folder) / f"index/{xxhash.xxh3_128_hexdigest(place.encode())}.{kind}"


def _digest(shard: ShardRef, data: memoryview) -> bytes:
    """Holds only for these bytes, this state of the shard and this version of shardwright."""
    columns = shard.indexed and (shard.indexed.samples, shard.indexed.columns)
    state = ascii((__version__, shard.size, shard.stamp, shard.record and shard.record.xxh3, columns))
    digest = xxhash.xxh3_64(state.encode())
    digest.update(data)
    return digest.digest()
