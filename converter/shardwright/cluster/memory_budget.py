"""Makes large samples wait for each other, so that a worker stays within its memory."""

from __future__ import annotations

import fcntl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


class MemoryBudget:
    """The memory of one worker process, which its threads share.

    A sample that needs more than all of it runs alone in its process. It also locks `host_lock`, so that the
    other worker processes of the host do not start such a sample at the same time.
    """

    def __init__(self, limit: int, host_lock: str) -> None:
        self._limit, self._free, self._host_lock = limit, limit, host_lock
        self._changed, self._queue = threading.Condition(), threading.Lock()

    @contextmanager
    def reserved(self, needed: int) -> Iterator[None]:
        share = min(needed, self._limit)
        # Whoever waits holds the queue, so that smaller samples cannot overtake it for ever.
        with self._queue, self._changed:
            self._changed.wait_for(lambda: self._free >= share)
            self._free -= share
        try:
            with ExitStack() as stack:
                if needed > self._limit:
                    with suppress(OSError):  # Some file systems have no locks.
                        fcntl.flock(stack.enter_context(open(self._host_lock, "ab")), fcntl.LOCK_EX)
                yield
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()
