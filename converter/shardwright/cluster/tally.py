"""Adds up what tasks report, for the progress bar and the dashboard's page."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shardwright.cluster.attempt import ACTIVITIES
from shardwright.model.progress import Amount


class Tally:
    """The progress of one stage. Each report holds a task's counts so far, so a retry adds nothing twice."""

    def __init__(self, stage: str, total: Amount) -> None:
        self.stage, self.total = stage, total
        self._sums = [0.0] * (2 + len(ACTIVITIES))
        self._running: dict[int, Sequence[float]] = {}
        self._finished: set[int] = set()
        self._estimate: Amount | None = None
        self._started = self._updated = time.monotonic()

    @property
    def done(self) -> Amount:
        return self._estimate or Amount(len(self._finished), round(self._sums[0]), round(self._sums[1]))

    def update(self, index: int, counts: Sequence[float]) -> None:
        if index in self._finished:
            return
        before = self._running.get(index) or [0.0] * len(counts)
        self._running[index] = now = list(map(max, before, counts))
        self._sums = [total + new - old for total, new, old in zip(self._sums, now, before, strict=True)]
        self._updated = time.monotonic()

    def finish(self, index: int, counts: Sequence[float] | None) -> None:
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
            "activities": dict(zip(ACTIVITIES, self._sums[2:], strict=True)),
        }
