"""Runs slow work in threads, so that keys are answered meanwhile."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from textual.dom import DOMNode

from shardwright import ShardwrightError, printable

_Result = TypeVar("_Result")
_THREAD_NAME = "shardwright-browser"


class _Job(NamedTuple):
    work: Callable[[], Any]
    done: Callable[[Any], object]
    failed: Callable[[Exception], object]


class Lane:
    """Runs one job at a time in a thread, and hands its result to the owner's message loop.

    A new job replaces any that is still waiting, so a key held down over slow storage builds no queue.
    Textual's own thread workers would pile up, and one stuck in a read would keep the app from quitting.
    """

    def __init__(self, owner: DOMNode, group: str = "default") -> None:
        self._owner, self._group = owner, group
        self._waiting: _Job | None = None
        self._running = False

    @property
    def is_behind(self) -> bool:
        """Whether a newer job waits, so that the result being handed over is already out of date."""
        return self._waiting is not None

    @property
    def is_busy(self) -> bool:
        return self._running

    def submit(
        self,
        work: Callable[[], _Result],
        done: Callable[[_Result], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        self._waiting = _Job(work, done, failed or self._report)
        if not self._running:
            self._running = True
            self._owner.run_worker(self._drain, group=self._group)  # type: ignore[arg-type]

    async def _drain(self) -> None:
        try:
            while job := self._waiting:
                self._waiting = None
                result, error = await _in_thread(job.work)
                if not self._owner.is_running or not self._owner.app.is_running:
                    return
                if error is None:
                    job.done(result)
                else:
                    job.failed(error)
        finally:
            self._running = False

    def _report(self, error: Exception) -> None:
        self._owner.app.notify(explain(error), severity="error", markup=False)


def explain(error: Exception) -> str:
    """A failure in words that are safe to show."""
    is_worded = isinstance(error, ShardwrightError | OSError)
    text = str(error) if is_worded else f"{type(error).__name__}: {error}"
    return "\n".join(printable(line[:600]) for line in text.split("\n")[:8])


def wait_for_threads(seconds: float) -> bool:
    """Whether every job has ended within this time."""
    deadline = time.monotonic() + seconds
    threads = [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in threads)


async def _in_thread(work: Callable[[], Any]) -> tuple[Any, Exception | None]:
    loop = asyncio.get_running_loop()
    outcome: asyncio.Queue[tuple[Any, Exception | None]] = asyncio.Queue()

    def run() -> None:
        result, failure = None, None
        try:
            result = work()
        except Exception as error:  # Whatever a shard holds, the app goes on.
            failure = error
        with suppress(RuntimeError):  # The app has quit.
            loop.call_soon_threadsafe(outcome.put_nowait, (result, failure))

    threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
    return await outcome.get()
