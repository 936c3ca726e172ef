"""Adds up what tasks report, for the progress bar and the dashboard's page."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from shardwright.cluster.attempt import Counts
from shardwright.model.progress import Amount


class Tally:
    """The progress of one stage. Each report holds a task's counts so far, so a retry adds nothing twice."""

    def __init__(self, stage: str, total: Amount) -> None:
        self.stage, self.total = stage, total
        self._samples = self._bytes = 0
        self._seconds: dict[str, float] = {}
        self._running: dict[int, Counts] = {}
        self._finished: set[int] = set()
        self._estimate: Amount | None = None
        self._started = self._updated = time.monotonic()

    @property
    def done(self) -> Amount:
        return self._estimate or Amount(len(self._finished), self._samples, self._bytes)

    def update(self, index: int, counts: Counts) -> None:
        if index in self._finished:
            return
        before = self._running.get(index) or Counts(0, 0, {})
        seconds = dict(before.seconds)
        for name, spent in counts.seconds.items():
            more = max(0.0, spent - seconds.get(name, 0.0))
            seconds[name] = seconds.get(name, 0.0) + more
            self._seconds[name] = self._seconds.get(name, 0.0) + more
        now = Counts(max(before.samples, counts.samples), max(before.bytes, counts.bytes), seconds)
        self._running[index] = now
        self._samples += now.samples - before.samples
        self._bytes += now.bytes - before.bytes
        self._updated = time.monotonic()

    def finish(self, index: int, counts: Counts | None) -> None:
        if counts:
            self.update(index, counts)
        self._running.pop(index, None)
        self._finished.add(index)

    def estimate(self, done: int, tasks: int) -> None:
        """For tasks that count nothing themselves: each stands for an equal share of the total."""
        if tasks:
            self.total = total = replace(self.total, shards=tasks)
            self._estimate = Amount(done, total.samples * done // tasks, total.bytes * done // tasks)
            self._updated = time.monotonic()

    def to_json(self, *, is_over: bool) -> dict[str, Any]:
        done, total = self.done, self.total
        seconds = (self._updated if is_over else time.monotonic()) - self._started
        is_whole = 0 < total.shards == done.shards
        return {
            "stage": self.stage,
            "is_over": is_over,
            "seconds": seconds,
            "fraction": 1.0 if is_whole else done.fraction_of(total),
            "seconds_left": done.seconds_left(total, seconds),
            "unit": "Tasks" if self._estimate else "Shards",
            "shards": [done.shards, total.shards],
            "samples": [done.samples, total.samples],
            "bytes": [done.bytes, total.bytes],
            "activities": dict(self._seconds),
        }
