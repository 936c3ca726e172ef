"""Adds up what tasks report, for the progress bar and the dashboard's page."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from shardwright.cluster.attempt import Counts
from shardwright.model.progress import Amount
from shardwright.model.wording import printable

_RECENT_SECONDS = 30
_RUNNING_SHOWN = 12


class _Running(NamedTuple):
    since: float
    worker: str
    sample: str | None


class Tally:
    """The progress of one stage. Each report holds a task's counts so far, so a retry adds nothing twice."""

    def __init__(self, stage: str, total: Amount, names: Sequence[object] | None = None) -> None:
        self.stage, self.total, self._names = stage, total, names
        self._unit = "Shards" if names and len(set(names)) == len(names) else "Tasks"
        self.with_errors = self._samples = self._bytes = 0
        self._seconds: dict[str, float] = {}
        self._counts: dict[int, Counts] = {}
        self._running: dict[int, _Running] = {}
        self._finished: set[int] = set()
        self._estimate: Amount | None = None
        self._started = time.monotonic()
        self._ended: float | None = None
        self._history = deque([(self._started, Amount())])

    @property
    def done(self) -> Amount:
        return self._estimate or Amount(len(self._finished), self._samples, self._bytes)

    def update(self, index: int, counts: Counts, worker: str = "", sample: str | None = None) -> None:
        if index in self._finished:
            return
        before = self._counts.get(index) or Counts(0, 0, {})
        seconds = dict(before.seconds)
        for name, spent in counts.seconds.items():
            more = max(0.0, spent - seconds.get(name, 0.0))
            seconds[name] = seconds.get(name, 0.0) + more
            self._seconds[name] = self._seconds.get(name, 0.0) + more
        now = Counts(max(before.samples, counts.samples), max(before.bytes, counts.bytes), seconds)
        self._counts[index] = now
        self._samples += now.samples - before.samples
        self._bytes += now.bytes - before.bytes
        since = self._running[index].since if index in self._running else time.monotonic()
        self._running[index] = _Running(since, worker, sample)

    def pause(self, index: int) -> None:
        """The task's worker has died, and the task waits for another try."""
        self._running.pop(index, None)

    def finish(self, index: int, counts: Counts | None) -> None:
        if counts:
            self.update(index, counts)
        self._counts.pop(index, None)
        self._running.pop(index, None)
        self._finished.add(index)

    def end(self) -> None:
        self._ended = time.monotonic()
        self._running.clear()

    def estimate(self, done: int, tasks: int) -> None:
        """For tasks that count nothing themselves: each stands for an equal share of the total."""
        if tasks:
            self.total = total = replace(self.total, shards=tasks)
            self._estimate = Amount(done, total.samples * done // tasks, total.bytes * done // tasks)

    def to_json(self) -> dict[str, Any]:
        done, total, now = self.done, self.total, self._ended or time.monotonic()
        seconds = now - self._started
        is_whole = 0 < total.shards == done.shards
        return {
            "stage": self.stage,
            "is_over": self._ended is not None,
            "seconds": seconds,
            "fraction": 1.0 if is_whole else done.fraction_of(total),
            "seconds_left": done.seconds_left(total, seconds),
            "unit": self._unit,
            "shards": [done.shards, total.shards],
            "with_errors": self.with_errors,
            "samples": [done.samples, total.samples],
            "bytes": [done.bytes, total.bytes],
            "rate": self._rate(now),
            "activities": dict(self._seconds),
            "running_count": len(self._running),
            "running": [self._row(index, now) for index in islice(self._running, _RUNNING_SHOWN)],
        }

    def _rate(self, now: float) -> dict[str, float]:
        """In each second: lately, or over the whole stage once it has ended."""
        done, history = self.done, self._history
        if self._ended is None:
            history.append((now, done))
            while now - history[1][0] >= _RECENT_SECONDS:
                history.popleft()
        then, before = history[0] if self._ended is None else (self._started, Amount())
        seconds = max(now - then, 1e-3)
        return {
            "samples": (done.samples - before.samples) / seconds,
            "bytes": (done.bytes - before.bytes) / seconds,
        }

    def _row(self, index: int, now: float) -> dict[str, Any]:
        since, worker, sample = self._running[index]
        return {
            "name": printable(str(self._names[index])) if self._names else f"task {index + 1}",
            "worker": worker,
            "samples": self._counts[index].samples,
            "sample": printable(sample or ""),
            "seconds": now - since,
        }
