"""One pass through a dataset: shards are downloaded before it reaches them, and let go behind it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from shardwright.reading.reading import Reading
from shardwright.reading.refs import ShardRef
from shardwright.reading.shard_cache import Copy

DOWNLOADS_AT_ONCE = 4


class ShardPass:
    """`revisits` says that it also takes samples from shards other than those it is at."""

    def __init__(self, reading: Reading, *, revisits: bool = False) -> None:
        self.reading = replace(reading)
        """With open shards of its own, so that passes do not disturb each other."""
        self._revisits = revisits
        self._now: set[ShardRef] = set()
        self._downloads: dict[ShardRef, tuple[Future[Copy | None], threading.Event]] = {}
        self._pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE, thread_name_prefix="shardwright-download")
        self._lock = threading.Lock()

    def move_to(self, now: Sequence[ShardRef], soon: Sequence[ShardRef]) -> None:
        """Returns once the cache has those of `now` that it has room for."""
        staying = self._now.intersection(now)
        self._now = set(now)
        self.reading.close(
            lambda shard, reader: shard in staying or (self._revisits and reader.is_compressed)
        )
        if (cache := self.reading.cache) is None:
            return
        with self._lock:
            self._drop(self._downloads.keys() - {*now, *soon})
            for shard in (*now, *soon):
                # One that found no room ahead of time may find it now.
                if shard not in self._downloads or (
                    shard in self._now - staying and self._found_no_room(shard)
                ):
                    stop = threading.Event()
                    self._downloads[shard] = self._pool.submit(cache.fetch, shard, stop), stop
            awaited = [self._downloads[shard][0] for shard in now]
        wait(awaited)

    def close(self) -> None:
        with self._lock:
            self._drop(set(self._downloads))
            self._pool.shutdown(wait=False)
        self.reading.close()

    def _found_no_room(self, shard: ShardRef) -> bool:
        future = self._downloads[shard][0]
        return future.done() and future.result() is None

    def _drop(self, shards: set[ShardRef]) -> None:
        for shard in shards:
            future, stop = self._downloads.pop(shard)
            stop.set()
            future.add_done_callback(_release)


def _release(download: Future[Copy | None]) -> None:
    if copy := download.result():
        copy.release()
