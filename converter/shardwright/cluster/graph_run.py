"""The tasks of any Dask collections, such as an array's, followed from the client."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from distributed import Client, Scheduler, span

from shardwright.cluster.client_parts import loop_of
from shardwright.cluster.on_worker import wait_for_cancelled

_ENDED = ("memory", "released", "forgotten")


class GraphRun:
    def __init__(self, client: Client, collections: Sequence[Any], stage: str, **options: Any) -> None:
        self._client = client
        # A span keeps our tasks apart from those of the cluster's other users.
        with span(stage) as self._span:
            self._futures = client.compute(list(collections), **options)
        self._results = asyncio.run_coroutine_threadsafe(self._gather(), loop_of(client).asyncio_loop)

    def ends_within(self, seconds: float) -> bool:
        wait([self._results], seconds)
        return self._results.done()

    def tasks(self) -> tuple[int, int]:
        """How many are done, and how many there are."""
        states: dict[str, int] = self._client.run_on_scheduler(_states, self._span)
        return sum(states.get(state, 0) for state in _ENDED), sum(states.values())

    def results(self) -> tuple[Any, ...]:
        return tuple(self._results.result())

    def stop(self) -> None:
        """Return once none of the tasks is running."""
        with suppress(Exception):  # The scheduler may be gone, and then the workers stop by themselves.
            self._client.cancel(self._futures)
            self._client.run(wait_for_cancelled, on_error="ignore")

    async def _gather(self) -> Any:
        return await self._client.gather(self._futures, asynchronous=True)


def _states(span_id: str, dask_scheduler: Scheduler) -> dict[str, int]:
    found = dask_scheduler.extensions["spans"].spans.get(span_id)
    return dict(found.states) if found else {}
