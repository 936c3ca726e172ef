"""What runs on a worker around each task: its checks, its counts, and the means to stop it."""

from __future__ import annotations

import asyncio
import pickle
import threading
import time
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, proxy

from distributed import Worker, get_worker
from distributed.utils import sync

from shardwright.cluster.attempt import CURRENT, Attempt, Cancelled, Cores, Counts
from shardwright.cluster.checks import Needs

_RUNS_REMEMBERED = 1000


@dataclass(frozen=True, repr=False)
class Order:
    """One task. Function and item travel as bytes, so that Dask neither searches nor hashes them."""

    run: str
    index: int
    function: bytes
    item: bytes
    needs: Needs | None
    seconds_between_counts: float
    is_suspect: bool

    def __repr__(self) -> str:
        return f"<item {self.index}>"


@dataclass(frozen=True)
class Outcome:
    result: Any
    counts: Counts


@dataclass
class _RunState:
    cancelled: threading.Event = field(default_factory=threading.Event)
    attempts: set[int] = field(default_factory=set)
    is_checked: bool = False


class _WorkerState:
    def __init__(self, worker: Worker) -> None:
        worker = proxy(worker)
        self.cores = Cores(lambda: worker.state.nthreads - worker.state.executing_count)
        self.runs: dict[str, _RunState] = {}


_lock = threading.Lock()
_workers: WeakKeyDictionary[Worker, _WorkerState] = WeakKeyDictionary()


def perform(order: Order) -> list[Outcome]:
    """Run one task, and return its partition of the bag."""
    worker = get_worker()
    cores, run = _state(worker, order.run)
    attempt = Attempt(
        cores,
        run.cancelled,
        tell_counts=lambda counts: worker.log_event(order.run, [order.index, list(counts)]),
        seconds_between_counts=order.seconds_between_counts,
        tell_sample=(lambda sample: _tell_now(worker, order, sample)) if order.is_suspect else None,
        told_at=time.perf_counter(),
    )
    run.attempts.add(id(attempt))
    token = CURRENT.set(attempt)
    try:
        attempt.raise_if_cancelled()
        if order.needs and not run.is_checked:
            order.needs.require(worker)
            run.is_checked = True
        result = pickle.loads(order.function)(pickle.loads(order.item))
        return [Outcome(result, attempt.counts())]
    except Cancelled:
        return []
    finally:
        CURRENT.reset(token)
        run.attempts.discard(id(attempt))


async def stop_run(name: str, dask_worker: Worker) -> None:
    """Return once no task of this run is running here, or ever will be."""
    _, run = _state(dask_worker, name)
    run.cancelled.set()
    while run.attempts:
        await asyncio.sleep(0.01)


async def outwait_cancelled(dask_worker: Worker) -> None:
    """Return once the tasks that Dask cancelled, but cannot interrupt, have ended."""
    await asyncio.sleep(0.1)  # The scheduler's word is on another connection, which sends in batches.
    while any(task.state == "cancelled" for task in dask_worker.state.executing):
        await asyncio.sleep(0.01)


def _state(worker: Worker, run: str) -> tuple[Cores, _RunState]:
    with _lock:
        if worker not in _workers:
            _workers[worker] = _WorkerState(worker)
        state = _workers[worker]
        state.runs[run] = state.runs.pop(run) if run in state.runs else _RunState()
        if len(state.runs) > _RUNS_REMEMBERED:
            del state.runs[next(iter(state.runs))]
        return state.cores, state.runs[run]


def _tell_now(worker: Worker, order: Order, sample: str) -> None:
    # Waits for the answer: `log_event` would still hold the message when the process dies.
    name = sample.encode(errors="backslashreplace").decode()
    sync(worker.loop, worker.scheduler.log_event, topic=order.run, msg=[order.index, name])
