"""How one dataset is read: its options, its open shards, and what becomes of a bad sample."""

from __future__ import annotations

import logging
import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from shardwright.codecs.members import PICKLE_REFUSED
from shardwright.model.findings import (
    DataError,
    Finding,
    FindingKind,
    Severity,
    ShardwrightError,
    is_skippable,
)
from shardwright.model.sample import MemberRecord
from shardwright.model.wording import counted, printable
from shardwright.reading.decoding import Decoding, SampleDict
from shardwright.reading.refs import ShardRef
from shardwright.reading.selectors import renames_files
from shardwright.reading.shard_cache import ShardCache
from shardwright.reading.shards import (
    DUPLICATE_MEMBER,
    Rename,
    SeenKeys,
    ShardReader,
    scan_shard,
)

OnError = Literal["fail", "skip"] | Callable[[Finding], object]
Read = Callable[[ShardReader, str, Sequence[MemberRecord]], dict[str, bytearray]]
"""Gives the files of some members of the sample with this key."""

MOST_OPEN_SHARDS = 64
REQUESTS_AT_ONCE = 16

DECODER_FAILED = FindingKind(
    "decoder-failed",
    Severity.ERROR,
    "A function given as `decode=` raised an exception for a sample.",
    "Mend the sample or the function. With `on_error='fail'` the exception comes with its traceback.",
    skippable=True,
)

_log = logging.getLogger("shardwright")


class IndexedSample(NamedTuple):
    """A sample as the index knows it."""

    shard: ShardRef
    key: str
    members: Sequence[MemberRecord]
    read: Read = ShardReader.read


Fetched = tuple[IndexedSample, dict[str, bytearray] | DataError]
"""A sample's files, or what is wrong with this sample and need not be with the rest of its shard."""


class _OpenShards:
    """A process's open shards, the most recently used last. Each closes once no thread reads from it."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.readers: dict[ShardRef, ShardReader] = {}
        self.lock = threading.Lock()


@dataclass
class Reading:
    """It can be pickled and forked: each process opens shards for itself."""

    members: Callable[[str], bool] | None
    rename: Rename | None
    decoding: Decoding
    on_error: OnError
    cache: ShardCache | None = None
    skipped: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._wanted: dict[str, bool] = {}
        self._told_of_empty = False
        self._open: _OpenShards | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": None, "skipped": []}

    def close(self, keep: Callable[[ShardRef, ShardReader], bool] = lambda shard, reader: False) -> None:
        opened = self._opened()
        with opened.lock:
            opened.readers = {shard: one for shard, one in opened.readers.items() if keep(shard, one)}

    def wants(self, suffix: str) -> bool:
        if suffix not in self._wanted:
            self._wanted[suffix] = self.members is None or bool(self.members(suffix))
        return self._wanted[suffix]

    def one(self, place: IndexedSample) -> SampleDict | None:
        """A sample, or None if a decoder drops it. A bad one raises, whatever `on_error` says."""
        return self._decoded(self._files(self._reader(place.shard), place, self._wanted_of(place)))

    def shard(self, shard: ShardRef, places: Iterable[IndexedSample] | None) -> Iterator[SampleDict]:
        """A shard's samples from its index, or else in one pass that needs none."""
        _log.info("opening %s", printable(str(shard.location)))
        count = 0
        for fetched in self._streamed(shard) if places is None else self.fetch(places):
            if (sample := self.decode(fetched)) is not None:
                count += 1
                yield sample
        _log.info("finished %s: %s", printable(str(shard.location)), counted(count, "sample"))

    def fetch(self, places: Iterable[IndexedSample]) -> Iterator[Fetched]:
        """Each sample's files in order, with several requests in flight where they cross a network."""
        flying = deque[Future[Fetched]]()
        pool = shard = None
        try:
            for place in places:
                if place.shard is not shard:
                    shard, reader = place.shard, self._reader(place.shard)
                members = self._wanted_of(place)
                ahead = REQUESTS_AT_ONCE - 1 if reader.waits_on_network else 0
                while len(flying) > ahead:
                    yield flying.popleft().result()
                if ahead:
                    pool = pool or ThreadPoolExecutor(REQUESTS_AT_ONCE, thread_name_prefix="shardwright-read")
                    flying.append(pool.submit(self._files, reader, place, members))
                else:
                    yield self._files(reader, place, members)
            while flying:
                yield flying.popleft().result()
        finally:
            if pool:
                pool.shutdown(wait=False, cancel_futures=True)

    def decode(self, fetched: Fetched, *, tell: bool = True) -> SampleDict | None:
        """The sample, or None if it is dropped or skipped. Without `tell`, a skip is not reported."""
        try:
            return self._decoded(fetched)
        except Exception as error:
            if self.on_error == "fail" or (finding := _fault_of_sample(error, fetched[0])) is None:
                raise
        if tell:
            self.leave_out(finding)
        return None

    def leave_out(self, finding: Finding) -> None:
        """Report a bad sample as `on_error` says."""
        if self.on_error == "fail" or not is_skippable(finding):
            raise DataError([finding])
        self.skipped.append(finding)
        if callable(self.on_error):
            self.on_error(finding)
        else:
            _log.warning("skipped %s", printable(str(finding)))

    def _streamed(self, shard: ShardRef) -> Iterator[Fetched]:
        copy = self.cache.find(shard) if self.cache else None
        seen = None if renames_files(self.rename) else SeenKeys(shard)
        for stored in scan_shard(
            shard, read=self.members is None or self.wants, rename=self.rename, copy=copy
        ):
            if seen:
                seen.add(stored.key, stored.members)
            yield IndexedSample(shard, stored.key, stored.members), stored.data

    def _opened(self) -> _OpenShards:
        if self._open is None or self._open.process != os.getpid():
            self._open = _OpenShards()
        return self._open

    def _reader(self, shard: ShardRef) -> ShardReader:
        opened = self._opened()
        reader = opened.readers.get(shard) or ShardReader(
            shard, rename=self.rename, copy=self.cache.find(shard) if self.cache else None
        )
        with opened.lock:
            opened.readers[shard] = reader = opened.readers.pop(shard, reader)
            if len(opened.readers) > MOST_OPEN_SHARDS:
                del opened.readers[next(iter(opened.readers))]
        return reader

    def _wanted_of(self, place: IndexedSample) -> Sequence[MemberRecord]:
        return place.members if self.members is None else [m for m in place.members if self.wants(m[0])]

    def _files(self, reader: ShardReader, place: IndexedSample, members: Sequence[MemberRecord]) -> Fetched:
        try:
            return place, place.read(reader, place.key, members)
        except DataError as error:
            if not is_skippable(error.findings[0]):
                raise
            return place, error

    def _decoded(self, fetched: Fetched) -> SampleDict | None:
        (shard, key, members, _), files = fetched
        try:
            if isinstance(files, DataError):
                raise files
            if len({member[0] for member in members}) < len(members):
                suffix = Counter(member[0] for member in members).most_common(1)[0][0]
                raise DUPLICATE_MEMBER.error(f"{key}.{suffix} is there more than once", member=suffix)
            if not files and not self._told_of_empty:
                self._told_of_empty, held = True, ", ".join(member[0] for member in members)
                _log.warning("%s", printable(f"members= selects nothing of {key}, which has: {held}."))
            return self.decoding(key, str(shard.location), files)
        except DataError as error:
            raise error.located(sample=key, file=shard.location) from error.__cause__
        except Exception as error:
            error.add_note(printable(f"It was raised for the sample {key} of {shard.location}."))
            raise


def _fault_of_sample(error: Exception, place: IndexedSample) -> Finding | None:
    """None where the call, the storage or the machine is at fault, which skipping would hide."""
    if isinstance(error, DataError):
        findings = error.findings
        is_own = findings and all(is_skippable(one) and one.code != PICKLE_REFUSED.name for one in findings)
        return findings[0] if is_own else None
    # Image libraries raise OSError for bad bytes too, but without an errno.
    is_io = isinstance(error, ConnectionError | TimeoutError | PermissionError | FileNotFoundError) or (
        isinstance(error, OSError) and error.errno is not None
    )
    if is_io or isinstance(error, ShardwrightError | MemoryError | ImportError):
        return None
    return DECODER_FAILED.finding(f"a decoder raised {error!r}", sample=place.key, file=place.shard.location)
