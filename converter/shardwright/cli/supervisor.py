"""Outlives a run that one of its samples kills, as the out-of-memory killer does.

A small run has its worker in its own process, which spares a second of start-up. So the command forks, and
if the run is killed, starts it once more. That run finds the dead one's lease, reads samples only in worker
processes, names the one that kills them, and finishes the other shards.
"""

from __future__ import annotations

import ctypes
import os
import signal
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

_COMMANDS = ("convert", "demo", "extract", "merge", "reshard", "split", "subset")
_FATAL = (signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT)
_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_SENT_BY_TERMINAL = 0x80
_PR_SET_PDEATHSIG = 1


def supervise(arguments: Sequence[str]) -> None:
    """Returns in the process that is to do the work. The supervisor exits with that one's status."""
    # What came through a pipe cannot be read a second time.
    if (
        sys.platform != "linux"
        or not arguments
        or arguments[0] not in _COMMANDS
        or any(map(_is_pipe, arguments))
    ):
        return
    supervisor = os.getpid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})
    for is_last in (False, True):
        if not (child := os.fork()):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != supervisor:
                os._exit(1)
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
            return
        status, was_stopped = _wait_for(child)
        if is_last or was_stopped or -status not in _FATAL:
            _exit_like(status)
        name = signal.Signals(-status).name
        print(
            f"The run was killed ({name}). Going on with separate workers, to find the cause.",
            file=sys.stderr,
        )


def _wait_for(child: int) -> tuple[int, bool]:
    """Its status, negative for a signal, and whether someone had asked it to stop."""
    was_stopped = False
    while True:
        got = signal.sigwaitinfo({*_PASSED_ON, signal.SIGCHLD})
        if got.si_signo != signal.SIGCHLD:
            was_stopped = True
            # A terminal signals the whole group, so the child has that one already.
            if got.si_code != _SENT_BY_TERMINAL or got.si_signo == signal.SIGHUP:
                os.kill(child, got.si_signo)
        elif (ended := os.waitpid(child, os.WNOHANG))[0]:
            return os.waitstatus_to_exitcode(ended[1]), was_stopped


def _exit_like(status: int) -> NoReturn:
    if status < 0:
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        signal.raise_signal(-status)
    os._exit(status)


def _is_pipe(argument: str) -> bool:
    path = argument.rpartition("=")[2]
    with suppress(OSError, ValueError):
        return path in ("-", "/dev/stdin") or stat.S_ISFIFO(os.stat(path).st_mode)
    return False
