"""What Ctrl-C, SIGTERM and SIGHUP do while a cluster runs. Only the main thread can set that."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import NoReturn, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

SECONDS_OF_ONE_SIGNAL = 0.1
"""`timeout`, `make` and our supervisor pass a signal on to a process that has also got it with its group."""

_before_exit: list[Callable[[], object]] = []


def exit_at_once(status: int) -> NoReturn:
    """End the process without waiting for any thread. What it leaves on disk is what a kill would leave."""
    for action in _before_exit:
        with suppress(Exception):
            action()
    os._exit(status)


@contextmanager
def before_exit_at_once(action: Callable[[], object]) -> Iterator[None]:
    """During the block, `exit_at_once` first calls `action`, which must not wait for anything."""
    _before_exit.append(action)
    try:
        yield
    finally:
        _before_exit.remove(action)


@contextmanager
def signals_as_exits() -> Iterator[None]:
    """By default SIGTERM and SIGHUP end Python on the spot, with nothing cleaned up."""

    def leave(number: int, frame: FrameType | None) -> NoReturn:
        raise SystemExit(128 + number)

    with _handled(leave, instead_of=lambda handler: handler is signal.SIG_DFL):
        yield


def uninterrupted(
    function: Callable[_Arguments, _Result], *arguments: _Arguments.args, **options: _Arguments.kwargs
) -> _Result:
    """Let a signal wait for the end of the call, unless it is the second one.

    A Dask server that is left half started or half closed keeps its event loop from stopping.
    """
    if isinstance(sys.exception(), KeyboardInterrupt):
        return function(*arguments, **options)
    waiting: list[tuple[int, float]] = []

    def postpone(number: int, frame: FrameType | None) -> None:
        waiting.append((number, time.monotonic()))
        if waiting[-1][1] - waiting[0][1] > SECONDS_OF_ONE_SIGNAL:
            stack.close()

    def deliver() -> None:
        if waiting:
            signal.raise_signal(waiting[0][0])

    with ExitStack() as stack:
        stack.callback(deliver)
        stack.enter_context(_handled(postpone, instead_of=callable))
        return function(*arguments, **options)


@contextmanager
def _handled(
    handler: Callable[[int, FrameType | None], None], *, instead_of: Callable[[object], bool]
) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    with ExitStack() as stack:
        for number in numbers:
            if instead_of(before := signal.getsignal(number)):
                stack.callback(signal.signal, number, before)
                signal.signal(number, handler)
        yield
