"""A limit on the time that one sample's steps and measuring may take.

The work runs in a thread of its own, so that the task can go on without it. Python code in that thread is
then interrupted. Compiled code cannot be, and keeps its core until it returns.
"""

from __future__ import annotations

import contextvars
import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from shardwright.geometry import native
from shardwright.model.findings import FindingKind, Severity
from shardwright.steps.pipeline.code import Code

_Result = TypeVar("_Result")

TOO_SLOW = FindingKind(
    "sample-too-slow",
    Severity.ERROR,
    "A sample's steps took longer than `--time-limit`.",
    "Raise --time-limit, or leave the sample out with --on-error skip. A higher limit tries it again.",
    skippable=True,
)

_SECONDS_BETWEEN_LOOKS = 0.05
_LOADERS = (native.load.__code__, Code.load.__code__)


class _GivenUp(BaseException):
    pass


def within(seconds: float | None, work: Callable[[], _Result]) -> _Result:
    """What `work` returns, or `DataError` if it takes longer than that."""
    if seconds is None:
        return work()
    result = Future[_Result]()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            if not result.done():
                result.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    thread.start()
    spent = 0.0
    while thread.is_alive():
        started = time.monotonic()
        thread.join(_SECONDS_BETWEEN_LOOKS)
        spent += 0 if _is_loading(thread) else time.monotonic() - started
        if spent > seconds:
            _interrupt(thread)
            raise TOO_SLOW.error(f"it took longer than {seconds:g} s")
    return result.result()


def _is_loading(thread: threading.Thread) -> bool:
    """Importing and compiling happen once in a process, and say nothing about the sample."""
    frame = sys._current_frames().get(thread.ident or 0)
    codes = (one.f_code for one, _ in traceback.walk_stack(frame)) if frame else ()
    return any(code in _LOADERS or code.co_name == "_find_and_load" for code in codes)


def _interrupt(thread: threading.Thread) -> None:
    if thread.is_alive() and thread.ident:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(_GivenUp))
