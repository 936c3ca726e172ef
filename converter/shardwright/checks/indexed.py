"""An MDS shard against the sizes and hashes in its `index.json`."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import closing

from shardwright.checks.recorded import CHECKSUM_MISMATCH
from shardwright.cluster.task import TaskMeter
from shardwright.model.findings import DataError, Finding
from shardwright.reading.refs import ShardRef
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.content import AHEAD_IN_A_STREAM, Content, StoredFile
from shardwright.shards.formats import DAMAGED_INDEX, HASHES, INDEXED, IndexedFile, IndexEntry, stored_format
from shardwright.storage import Buffer, Location

OWN_HASH = "xxh3_64"

_CHUNK = 1 << 20


class Digests:
    """The hashes of a file that is read once: our own, and those that an index names."""

    def __init__(self, described: IndexedFile | None) -> None:
        self._listed = described.hashes if described else {}
        self._running = {name: HASHES[name]() for name in {OWN_HASH, *self._listed} if name in HASHES}

    def update(self, data: Buffer) -> None:
        for digest in self._running.values():
            digest.update(data)

    @property
    def own(self) -> str:
        return str(self._running[OWN_HASH].hexdigest())

    def findings(self, file: Location, what: str = "its") -> Iterator[Finding]:
        wrong = [
            name
            for name, listed in self._listed.items()
            if name in self._running and self._running[name].hexdigest() != str(listed).lower()
        ]
        if wrong:
            yield CHECKSUM_MISMATCH.finding(f"{what} {wrong[0]} hash is not the one in index.json", file=file)


def size_findings(shard: ShardRef) -> Iterator[Finding]:
    """Where there is a manifest, discovery has compared the size with that alone."""
    if shard.matches_record and (described := shard.indexed_file) and described.size != shard.size:
        yield DAMAGED_INDEX.finding(f"it has {shard.size:,} bytes, and index.json says {described.size:,}")


def compressed_findings(shard: ShardRef, read: Digests | None) -> Iterator[Finding]:
    """A compressed shard's entry describes two files, and the scan has read one of them.

    `read` holds that file's hashes, or is None if only sizes are to be checked.
    """
    entry = shard.indexed
    if entry is None or entry.compressed is None:
        return
    raw, compressed = (
        shard.location.parent / posixpath.basename(f.basename) for f in (entry.raw, entry.compressed)
    )
    twin, described = (compressed, entry.compressed) if shard.location == raw else (raw, entry.raw)
    try:
        info = twin.peek()
        if info and info.size != described.size:
            cause = f"it has {info.size:,} bytes, and index.json says {described.size:,}"
            yield SHARD_CHANGED.finding(cause, file=twin)
        elif info and read:
            other = _digests(described, _chunks(twin, inflate=False))
            yield from other.findings(twin)
            yield from _inflated_findings(entry, compressed, (other if twin == raw else read).own)
        elif twin == raw and read and entry.raw.hashes:
            yield from _inflated_findings(entry, compressed, None)
        if twin == raw and (size := _stated_size(compressed, entry.samples)) != entry.raw.size:
            cause = f"it inflates to {size:,} bytes, and index.json says {entry.raw.size:,}"
            yield DAMAGED_INDEX.finding(cause, file=compressed)
    except DataError as error:
        yield from error.located(file=compressed).findings


def _inflated_findings(entry: IndexEntry, compressed: Location, raw_hash: str | None) -> Iterator[Finding]:
    inflated = _digests(entry.raw, _chunks(compressed, inflate=True))
    yield from inflated.findings(compressed, "once inflated, its")
    if raw_hash not in (None, inflated.own):
        cause = f"it does not inflate to the {posixpath.basename(entry.raw.basename)} beside it"
        yield CHECKSUM_MISMATCH.finding(cause, file=compressed)


def _stated_size(compressed: Location, samples: int) -> int:
    """The last of a shard's offsets is its size."""
    with closing(_inflated(StoredFile(compressed), compressed)) as content:
        return int.from_bytes(content.exactly(4 + 4 * samples, 4), "little")


def _inflated(stored: StoredFile, file: Location) -> Content:
    return stored_format(INDEXED).content(stored, file.name)


def _digests(described: IndexedFile, chunks: Iterable[Buffer]) -> Digests:
    digests, meter = Digests(described), TaskMeter()
    for chunk in chunks:
        meter.advance()
        digests.update(chunk)
    return digests


def _chunks(file: Location, *, inflate: bool) -> Iterator[Buffer]:
    stored = StoredFile(file, read_ahead=AHEAD_IN_A_STREAM)
    with closing(_inflated(stored, file) if inflate else stored) as content:
        offset = 0
        while chunk := content.read(offset, _CHUNK):
            offset += len(chunk)
            yield chunk
