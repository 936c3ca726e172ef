"""What runs on a worker around each task: its checks, its counts, and the means to stop it."""

from __future__ import annotations

import asyncio
import json
import os
import pickle
import socket
import threading
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, proxy

from distributed import Worker, get_worker
from distributed.utils import sync

from shardwright.cluster.attempt import CURRENT, Attempt, Cancelled, Cores, Counts
from shardwright.cluster.checks import Needs
from shardwright.cluster.memory_budget import MemoryBudget

_MEMORY_FOR_SAMPLES = 0.8
_RUNS_REMEMBERED = 1000
_FINDINGS_A_REPORT = 200


@dataclass(frozen=True, repr=False)
class Order:
    """One task. Function and item travel as bytes, so that Dask neither searches nor hashes them."""

    run: str
    index: int
    function: bytes
    item: bytes
    needs: Needs | None
    seconds_between_reports: float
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
        limit = worker.memory_manager.memory_limit
        host_lock = f"{os.path.dirname(worker.local_directory)}/shardwright-{socket.gethostname()}.lock"
        self.memory = MemoryBudget(round(_MEMORY_FOR_SAMPLES * limit), host_lock) if limit else None
        self.runs: dict[str, _RunState] = {}


_lock = threading.Lock()
_workers: WeakKeyDictionary[Worker, _WorkerState] = WeakKeyDictionary()


def perform(order: Order) -> list[Outcome]:
    """Run one task, and return its partition of the bag."""
    worker = get_worker()
    state, run = _state(worker, order.run)
    tell_sample = (lambda sample: _tell_now(worker, order, sample)) if order.is_suspect else None
    attempt = Attempt(state.cores, run.cancelled, tell_sample, state.memory)
    run.attempts.add(id(attempt))
    worker.loop.add_callback(_keep_reporting, worker, order, attempt, run)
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
    """Stop this run's tasks on this worker, and return when they have ended. Later ones will not start."""
    _, run = _state(dask_worker, name)
    run.cancelled.set()
    while run.attempts:
        await asyncio.sleep(0.01)


async def wait_for_cancelled(dask_worker: Worker) -> None:
    """Return once the tasks that Dask cancelled, but cannot interrupt, have ended."""
    await asyncio.sleep(0.1)  # The scheduler's order to cancel comes on another connection, a little later.
    while any(task.state == "cancelled" for task in dask_worker.state.executing):
        await asyncio.sleep(0.01)


def _state(worker: Worker, run: str) -> tuple[_WorkerState, _RunState]:
    with _lock:
        if worker not in _workers:
            _workers[worker] = _WorkerState(worker)
        state = _workers[worker]
        state.runs[run] = state.runs.pop(run) if run in state.runs else _RunState()
        if len(state.runs) > _RUNS_REMEMBERED:
            del state.runs[next(iter(state.runs))]
        return state, state.runs[run]


async def _keep_reporting(worker: Worker, order: Order, attempt: Attempt, run: _RunState) -> None:
    """From the worker's event loop, so that a task is heard of even while it is stuck on a sample."""
    last = None
    while True:
        await asyncio.sleep(order.seconds_between_reports)
        if id(attempt) not in run.attempts:
            return
        count = min(len(attempt.findings), _FINDINGS_A_REPORT)
        findings = [attempt.findings.popleft().to_json() for _ in range(count)]
        report = {"worker": str(worker.name), "counts": attempt.counts(), "sample": attempt.sample}
        if findings or report != last:
            last = report
            worker.log_event(order.run, _message(order, findings=findings, **report))


def _tell_now(worker: Worker, order: Order, sample: str) -> None:
    # Waits for the answer: `log_event` would still hold the message when the process dies.
    sync(worker.loop, worker.scheduler.log_event, topic=order.run, msg=_message(order, suspect=sample))


def _message(order: Order, **fields: object) -> str:
    # As JSON, because Dask's own encoding refuses the file names that are not valid UTF-8.
    return json.dumps({"task": order.index, **fields})
