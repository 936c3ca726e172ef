"""Ctrl-C, SIGTERM and SIGHUP all raise, so that worker jobs are cancelled and the lease is given back.

That can take long if a read hangs, so a second signal ends the process at once.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from shardwright.cluster.signals import SECONDS_OF_ONE_SIGNAL, exit_at_once

_SECONDS_TO_REDELIVERY = 0.01


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """For the life of the process. Afterwards a signal just ends it, since nothing is left to clean up."""
    # `nohup` and a shell's background jobs ignore some on purpose.
    heeded = [one for one in (signal.SIGINT, signal.SIGHUP) if signal.getsignal(one) is not signal.SIG_IGN]
    numbers, handler = [signal.SIGTERM, *heeded], _Handler()
    for number in numbers:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


class _Handler:
    def __init__(self) -> None:
        self._raised_at: float | None = None
        self._has_spoken = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self._raised_at is None:
            self._raised_at = time.monotonic()
            sys.unraisablehook = self._on_unraisable
            if number == signal.SIGINT and not self._has_spoken:
                self._has_spoken = True
                _say("Stopping. Press Ctrl-C again to end at once.")
            raise Interrupted(number)
        if time.monotonic() - self._raised_at > SECONDS_OF_ONE_SIGNAL:
            _say("Ended at once. Run the same command to go on.")
            exit_at_once(128 + number)

    def _on_unraisable(self, event: sys.UnraisableHookArgs) -> None:
        """Hide the failures of half-made objects' finalizers. If one swallowed the interrupt, repeat it."""
        if isinstance(event.exc_value, Interrupted):
            self._raised_at = None
            threading.Timer(_SECONDS_TO_REDELIVERY, os.kill, (os.getpid(), event.exc_value.number)).start()


def _say(line: str) -> None:
    # Not through `sys.stderr`, whose lock the interrupted code may hold.
    with suppress(OSError):
        over_the_bar = "\r\x1b[K" if os.isatty(2) else ""
        os.write(2, f"{over_the_bar}{line}\n".encode())
