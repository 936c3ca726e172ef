"""One try at one task, as the thread that runs it sees it."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from shardwright.cluster.memory_budget import MemoryBudget
from shardwright.model.findings import Finding


class Counts(NamedTuple):
    """What a task has done so far."""

    samples: int
    bytes: int
    seconds: dict[str, float]
    """By the names given to `TaskMeter.timing`, in the order of their first use."""


class Cancelled(BaseException):
    """The run was given up. Like Ctrl-C, this passes through `except Exception`."""


class Cores:
    """Lends out a worker's threads while they have no task."""

    def __init__(self, idle: Callable[[], int]) -> None:
        self._idle, self._lent, self._lock = idle, 0, threading.Lock()

    @property
    def spare(self) -> int:
        """Negative when tasks have come for threads that are lent out."""
        return self._idle() - self._lent

    def borrow(self) -> bool:
        with self._lock:
            granted = self.spare > 0
            self._lent += granted
            return granted

    def give_back(self) -> None:
        with self._lock:
            self._lent -= 1


@dataclass
class Attempt:
    """With the defaults it belongs to no worker, and only counts."""

    cores: Cores = field(default_factory=lambda: Cores(lambda: 0))
    cancelled: threading.Event = field(default_factory=threading.Event)
    tell_sample: Callable[[str], None] | None = None
    """Set when the task is suspected of killing its worker."""
    memory: MemoryBudget | None = None

    samples: int = 0
    bytes: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    sample: str | None = None
    """The last that the task began to work on."""
    findings: deque[Finding] = field(default_factory=deque)
    """Those that the client has not yet heard of."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def counts(self) -> Counts:
        return Counts(self.samples, self.bytes, dict(self.seconds))

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled


CURRENT: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def current_attempt() -> Attempt:
    return CURRENT.get() or Attempt()
