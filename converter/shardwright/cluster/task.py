"""What a task's own code uses. All of it also works outside a worker, and none of it loads Dask."""

from __future__ import annotations

import contextvars
import functools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from time import perf_counter
from typing import Generic, TypeVar

from shardwright.cluster.attempt import Attempt, Cores, current_attempt
from shardwright.model.findings import Finding

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

READS_IN_FLIGHT = 16
MOST_AHEAD = 32
_MEMORY_NOT_COUNTED = 50_000_000


class TaskMeter:
    """Tells the caller how the running task is doing. Make it in the task; its threads may share it."""

    def __init__(self) -> None:
        self._attempt = current_attempt()

    def advance(self, *, samples: int = 0, bytes: int = 0) -> None:
        """Count work as done. This is also where a cancelled run stops the task, so call it often."""
        attempt = self._attempt
        attempt.raise_if_cancelled()
        with attempt.lock:
            attempt.samples += int(samples)
            attempt.bytes += int(bytes)

    def found(self, findings: Iterable[Finding]) -> None:
        """Let the user see these before the task ends. Its result must hold them too."""
        self._attempt.findings += findings

    def timing(self, name: str) -> _Stopwatch:
        """A context manager whose time the dashboard shows under `name`, such as "reading" or a step's."""
        return _Stopwatch(self._attempt, name)

    def reserving(self, memory: int) -> AbstractContextManager[None]:
        """A context manager that first waits until the worker has this many bytes to spare."""
        budget = self._attempt.memory
        return budget.reserved(memory) if budget and memory > _MEMORY_NOT_COUNTED else nullcontext()

    def working_on(self, sample: str) -> None:
        """Call this before touching a sample, so that it can be named if it kills the worker."""
        self._attempt.sample = sample
        if self._attempt.tell_sample:
            self._attempt.tell_sample(sample)


class _Stopwatch:
    __slots__ = ("_attempt", "_name", "_started")

    def __init__(self, attempt: Attempt, name: str) -> None:
        self._attempt, self._name = attempt, name

    def __enter__(self) -> None:
        self._started = perf_counter()

    def __exit__(self, *_: object) -> None:
        spent, seconds = perf_counter() - self._started, self._attempt.seconds
        with self._attempt.lock:
            seconds[self._name] = seconds.get(self._name, 0.0) + spent


def prefetch_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], *, waits_on_network: bool = False
) -> Generator[_Result, None, None]:
    """`map`, in order, with the help of those of the worker's threads that have no task.

    While all have one, this is a plain loop. With `waits_on_network`, many calls are in flight anyway.
    `function` may run in any thread, at most `MOST_AHEAD` items early; `items` is read in this one.
    """
    attempt, left = current_attempt(), iter(items)
    if attempt.tell_sample:
        # One sample at a time, or the wrong one would get the blame for a worker's death.
        yield from map(function, left)
        return
    crew = _Helpers(function, Cores(lambda: READS_IN_FLIGHT) if waits_on_network else attempt.cores)
    try:
        while True:
            attempt.raise_if_cancelled()
            if room := crew.room():
                crew.add(islice(left, room))
            if crew.results:
                yield crew.next_result()
                continue
            for item in left:
                yield function(item)
                break
            else:
                return
    finally:
        crew.dismiss()


class _Helpers(Generic[_Item, _Result]):
    """The task's thread and its borrowed helpers, which all take the earliest item that nobody has."""

    def __init__(self, function: Callable[[_Item], _Result], cores: Cores) -> None:
        self._function, self._cores = function, cores
        self._unclaimed = deque[tuple[_Item, Future[_Result]]]()
        self._helpers: list[Future[None]] = []
        self.results = deque[Future[_Result]]()

    def room(self) -> int:
        self._helpers = [helper for helper in self._helpers if not helper.done()]
        helpers = len(self._helpers) + self._cores.spare
        return max(0, min(3 * (helpers + 1), MOST_AHEAD) - len(self.results)) if helpers > 0 else 0

    def add(self, items: Iterable[_Item]) -> None:
        for item in items:
            self.results.append(Future())
            self._unclaimed.append((item, self.results[-1]))
        for _ in range(len(self._unclaimed)):
            if not self._cores.borrow():
                break
            self._helpers.append(_threads(os.getpid()).submit(contextvars.copy_context().run, self._help))

    def next_result(self) -> _Result:
        while not self.results[0].done() and self._work():
            pass
        return self.results.popleft().result()

    def dismiss(self) -> None:
        self._unclaimed.clear()
        wait(self._helpers)

    def _help(self) -> None:
        try:
            while self._cores.spare >= 0 and self._work():
                pass
        finally:
            self._cores.give_back()

    def _work(self) -> bool:
        try:
            item, result = self._unclaimed.popleft()
        except IndexError:
            return False
        try:
            result.set_result(self._function(item))
        except BaseException as error:
            result.set_exception(error)
            if isinstance(error, KeyboardInterrupt):
                raise
        return True


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a fork has none of its parent's threads. It grows on demand."""
    return ThreadPoolExecutor(4096, thread_name_prefix="shardwright-prefetch")
