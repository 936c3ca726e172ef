"""How one dataset is read: its options, its open shards, and what becomes of a bad sample."""

from __future__ import annotations

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from shardwright.dataset.decoding import Decoding, SampleDict
from shardwright.dataset.refs import ShardRef
from shardwright.dataset.shards import DUPLICATE_MEMBER, MEMBER_CHANGED, Rename, ShardReader, scan_shard
from shardwright.findings import Code, DataError, Finding, Severity, ShardwrightError
from shardwright.formats.codecs import PICKLE_REFUSED
from shardwright.formats.sample import MemberRecord
from shardwright.text import counted, printable

OnError = Literal["fail", "skip"] | Callable[[Finding], object]

MOST_OPEN_SHARDS = 64
REQUESTS_AT_ONCE = 16

DECODER_FAILED = Code(
    "decoder-failed",
    Severity.ERROR,
    "A function given as `decode=` raised an exception for a sample.",
    "Mend the sample or the function. With `on_error='fail'` the exception comes with its traceback.",
)

_log = logging.getLogger("shardwright")


class Place(NamedTuple):
    """A sample as the index knows it."""

    shard: ShardRef
    key: str
    members: Sequence[MemberRecord]


@dataclass
class Reading:
    """It can be pickled and forked: each process opens shards for itself."""

    members: Callable[[str], bool] | None
    rename: Rename | None
    decoding: Decoding
    on_error: OnError
    skipped: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._wanted: dict[str, bool] = {}
        self._open: tuple[int, Callable[[ShardRef], ShardReader]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": None, "skipped": []}

    def close(self) -> None:
        """Each shard is closed as soon as no thread is reading from it."""
        self._open = None

    def wants(self, suffix: str) -> bool:
        if suffix not in self._wanted:
            self._wanted[suffix] = self.members is None or bool(self.members(suffix))
        return self._wanted[suffix]

    def one(self, place: Place) -> SampleDict | None:
        """A sample, or None if a decoder drops it. A bad one raises, whatever `on_error` says."""
        return self._decoded(place, self._files(self._reader(place.shard), place))

    def many(self, places: Iterable[Place]) -> Iterator[SampleDict | None]:
        """Samples in this order, with None for each that is dropped or skipped."""
        for place, files in self._fetched(places):
            yield self._tolerantly(place, files)

    def shard(self, shard: ShardRef, places: Iterable[Place] | None) -> Iterator[SampleDict]:
        """A shard's samples from its index, or else in one pass that needs none."""
        _log.info("opening %s", printable(str(shard.location)))
        count = 0
        for sample in self._streamed(shard) if places is None else self.many(places):
            if sample is not None:
                count += 1
                yield sample
        _log.info("finished %s: %s", printable(str(shard.location)), counted(count, "sample"))

    def _streamed(self, shard: ShardRef) -> Iterator[SampleDict | None]:
        for stored in scan_shard(shard, read=self.members is None or self.wants, rename=self.rename):
            yield self._tolerantly(Place(shard, stored.key, stored.members), stored.data)

    def _reader(self, shard: ShardRef) -> ShardReader:
        opened = self._open
        if opened is None or opened[0] != os.getpid():
            opener = lru_cache(MOST_OPEN_SHARDS)(partial(ShardReader, rename=self.rename))
            opened = self._open = os.getpid(), opener
        return opened[1](shard)

    def _files(self, reader: ShardReader, place: Place) -> _Files:
        try:
            return reader.read(place.key, [member for member in place.members if self.wants(member[0])])
        except DataError as error:
            if error.findings[0].code != MEMBER_CHANGED.name:
                raise
            return error

    def _fetched(self, places: Iterable[Place]) -> Iterator[tuple[Place, _Files]]:
        """Each sample's files in order, with several requests in flight where a network is in the way."""
        flying = deque[tuple[Place, Future[_Files]]]()
        pool = None
        try:
            for place in places:
                reader = self._reader(place.shard)
                while len(flying) > (REQUESTS_AT_ONCE - 1 if reader.waits_on_network else 0):
                    yield flying[0][0], flying.popleft()[1].result()
                if reader.waits_on_network:
                    pool = pool or ThreadPoolExecutor(REQUESTS_AT_ONCE, thread_name_prefix="shardwright-read")
                    flying.append((place, pool.submit(self._files, reader, place)))
                else:
                    yield place, self._files(reader, place)
            for place, future in flying:
                yield place, future.result()
        finally:
            if pool:
                pool.shutdown(wait=False, cancel_futures=True)

    def _decoded(self, place: Place, files: _Files) -> SampleDict | None:
        shard, key, members = place
        try:
            if isinstance(files, DataError):
                raise files
            if len({member[0] for member in members}) < len(members):
                suffix = Counter(member[0] for member in members).most_common(1)[0][0]
                raise DUPLICATE_MEMBER.error(f"{key}.{suffix} is there more than once", member=suffix)
            return self.decoding(key, str(shard.location), files)
        except DataError as error:
            raise error.located(sample=key, file=shard.location) from error.__cause__
        except Exception as error:
            error.add_note(printable(f"It was raised for the sample {key} of {shard.location}."))
            raise

    def _tolerantly(self, place: Place, files: _Files) -> SampleDict | None:
        try:
            return self._decoded(place, files)
        except Exception as error:
            if self.on_error == "fail" or (finding := _fault_of_sample(error, place)) is None:
                raise
        self.skipped.append(finding)
        if callable(self.on_error):
            self.on_error(finding)
        else:
            _log.warning("skipped %s", printable(str(finding)))
        return None


_Files = dict[str, bytearray] | DataError
"""A sample's files, or what is wrong with this sample and need not be with the rest of its shard."""


def _fault_of_sample(error: Exception, place: Place) -> Finding | None:
    """None where the call is at fault, and skipping would skip every sample."""
    if isinstance(error, DataError):
        return None if error.findings[0].code == PICKLE_REFUSED.name else error.findings[0]
    if isinstance(error, ShardwrightError | MemoryError):
        return None
    return DECODER_FAILED.finding(f"a decoder raised {error!r}", sample=place.key, file=place.shard.location)
