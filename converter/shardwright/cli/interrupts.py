"""Ctrl-C, SIGTERM and SIGHUP all raise, so that worker jobs are cancelled and the lease is given back."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

_SECONDS_TO_SECOND_TRY = 0.01


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """For the life of the process. Afterwards a signal just ends it, since nothing is left to clean up."""
    # `nohup` and a shell's background jobs ignore some on purpose.
    heeded = [one for one in (signal.SIGINT, signal.SIGHUP) if signal.getsignal(one) is not signal.SIG_IGN]
    numbers = [signal.SIGTERM, *heeded]
    for number in numbers:
        signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    sys.unraisablehook = _after_interrupt
    raise Interrupted(number)


def _after_interrupt(event: sys.UnraisableHookArgs) -> None:
    """Finalizers of half-made objects fail, which is no news. An interrupt that one swallowed comes again."""
    if isinstance(event.exc_value, Interrupted):
        threading.Timer(_SECONDS_TO_SECOND_TRY, os.kill, (os.getpid(), event.exc_value.number)).start()
