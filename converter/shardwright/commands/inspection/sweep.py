"""Work on one shard after another, with progress, that can be cancelled between two samples."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from shardwright.commands.inspection.known_shard import KnownShard
from shardwright.model.progress import Amount, Reporter
from shardwright.shards.table import Row

Advance = Callable[[Row], None]
"""To be called after each sample. It raises once the sweep is cancelled."""

_REMOTE_SHARDS_AT_ONCE = 4


class Cancelled(Exception):
    pass


class Sweep:
    """Local shards get one thread, which leaves a login node's other cores to other people."""

    def __init__(
        self,
        stage: str,
        shards: Sequence[KnownShard],
        reporter: Reporter | None,
        cancel: threading.Event | None,
        preferred: Callable[[], str | None],
    ) -> None:
        self._stage, self._preferred = stage, preferred
        self._reporter, self._cancel = reporter or Reporter(), cancel or threading.Event()
        self._left = {known.ref.name: known for known in shards}
        self._total = Amount(len(shards), 0, sum(known.ref.size for known in shards))
        self._done = Amount()
        self._lock = threading.Lock()

    def run(self, work: Callable[[KnownShard, Advance], object]) -> None:
        if not self._left or self._cancel.is_set():
            return
        self._count()
        if all(known.ref.location.is_local for known in self._left.values()):
            self._drain(work)
            return
        with ThreadPoolExecutor(_REMOTE_SHARDS_AT_ONCE) as pool:
            list(pool.map(self._drain, [work] * _REMOTE_SHARDS_AT_ONCE))

    def _drain(self, work: Callable[[KnownShard, Advance], object]) -> None:
        with suppress(Cancelled):
            while not self._cancel.is_set() and (known := self._next()):
                self._visit(known, work)

    def _next(self) -> KnownShard | None:
        with self._lock:
            name = self._preferred()
            return self._left.pop(name if name in self._left else next(iter(self._left), ""), None)

    def _visit(self, known: KnownShard, work: Callable[[KnownShard, Advance], object]) -> None:
        left = known.ref.size

        def advance(row: Row) -> None:
            nonlocal left
            if self._cancel.is_set():
                raise Cancelled
            # The members of a compressed shard add up to more than its size.
            size = min(sum(member.size for member in row.members), left)
            left -= size
            self._count(samples=1, size=size)

        work(known, advance)
        self._count(shards=1, size=left)

    def _count(self, shards: int = 0, samples: int = 0, size: int = 0) -> None:
        with self._lock:
            done = self._done
            self._done = Amount(done.shards + shards, done.samples + samples, done.bytes + size)
            self._reporter.progress(self._stage, self._done, self._total)
