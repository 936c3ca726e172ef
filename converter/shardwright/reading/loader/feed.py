"""Fetches the samples of one worker's batches: ahead of their use, and in stored order."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np

from shardwright.reading.loader.order import EpochPlan
from shardwright.reading.reading import Fetched, Read
from shardwright.reading.sample_index import SampleIndex
from shardwright.reading.shard_pass import ShardPass

READ_AHEAD_BYTES = 32_000_000
"""What is fetched in one go, unless one batch is larger. Two such chunks are in memory."""


def feed(
    index: SampleIndex, plan: EpochPlan, window: int, steps: range, reads_of: Callable[[int], list[Read]]
) -> Iterator[tuple[int, list[Fetched]]]:
    """Each of these steps with its samples, not yet decoded. No other step's samples are read.

    `reads_of` says how each sample of a step is read, or is empty if they are read whole.
    """
    route = _Route(index, plan, window)
    shard_pass = ShardPass(index.reading, revisits=bool(plan.repeated.any()))
    pool = ThreadPoolExecutor(1, thread_name_prefix="shardwright-feed")

    def fetch(chunk: list[int]) -> list[tuple[int, list[Fetched]]]:
        now, soon = route.shards_at(chunk[0])
        shard_pass.move_to([index.shards[n] for n in now], [index.shards[n] for n in soon])
        reads = [read for step in chunk for read in reads_of(step)]
        fetched = iter(index.fetch(plan.positions[chunk].ravel().tolist(), shard_pass.reading, reads))
        return [(step, [next(fetched) for _ in plan.positions[step]]) for step in chunk]

    try:
        ready = None
        for chunk in _chunks(index, plan, window, steps):
            ready, previous = pool.submit(fetch, chunk), ready
            if previous:
                yield from previous.result()
        if ready:
            yield from ready.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        shard_pass.close()


def _chunks(index: SampleIndex, plan: EpochPlan, window: int, steps: range) -> Iterator[list[int]]:
    """Steps to fetch together. Small samples come a whole window at once, which is one run of each stream."""
    sizes = index.sizes()
    for _, in_window in groupby(steps, lambda step: step // window):
        chunk: list[int] = []
        held = 0
        for step in in_window:
            size = int(sizes[plan.positions[step]].sum())
            if chunk and held + size > READ_AHEAD_BYTES:
                yield chunk
                chunk, held = [], 0
            chunk.append(step)
            held += size
        yield chunk


class _Route:
    """Which shards a rank's streams run through, window by window."""

    def __init__(self, index: SampleIndex, plan: EpochPlan, window: int) -> None:
        self._window = window
        self._shards: list[list[int]] = []
        self._arrivals: list[int] = []
        self._arrival_windows: list[int] = []
        starts = np.array(index.starts)
        for first in range(0, len(plan.positions), window):
            rows = slice(first, first + window)
            numbers = starts.searchsorted(plan.positions[rows][~plan.repeated[rows]], "right") - 1
            before = set(self._shards[-1] if self._shards else ())
            shards = list(dict.fromkeys(numbers.tolist()))
            arriving = [number for number in shards if number not in before]
            self._arrivals += arriving
            self._arrival_windows += [len(self._shards)] * len(arriving)
            self._shards.append(shards)

    def shards_at(self, step: int) -> tuple[list[int], list[int]]:
        """The shards in use at this step, and as many again that come next."""
        window = step // self._window
        now, first = self._shards[window], bisect_right(self._arrival_windows, window)
        return now, self._arrivals[first : first + len(now)]
