"""A cluster on this machine. Work on large samples releases the GIL, so a process serves several cores."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardwright.cluster.fleet import WORKERS_FAILED, Capacity, Fleet
from shardwright.cluster.options import SAMPLES_WORTH_PROCESSES, ClusterOptions
from shardwright.cluster.resources import usable_cores, usable_memory
from shardwright.model.progress import Amount

if TYPE_CHECKING:
    from distributed import Scheduler

THREADS_A_PROCESS = 8
_BYTES_TO_FEED_A_THREAD = 400_000
"""A process gets a thread for each such part of a sample's size. Its GIL is then free about half the time."""
_MEMORY_A_THREAD = 250_000_000
_FAILED_STARTS_ALLOWED = 3


@dataclass(frozen=True)
class LocalSize:
    threads: tuple[int, ...]
    """Of each worker."""
    memory: int

    @classmethod
    def choose(
        cls,
        options: ClusterOptions,
        tasks: int | None,
        work: Amount | None = None,
        *,
        holds_gil: bool = False,
    ) -> LocalSize:
        memory = options.memory_bytes or usable_memory()
        threads = options.workers or options.cores or max(1, min(usable_cores(), memory // _MEMORY_A_THREAD))
        sharing = 1 if holds_gil else THREADS_A_PROCESS
        if work and work.samples >= SAMPLES_WORTH_PROCESSES:
            sharing = min(sharing, max(1, work.bytes // work.samples // _BYTES_TO_FEED_A_THREAD))
        processes = min(math.ceil(threads / sharing), threads if tasks is None else max(tasks, 1))
        return cls(tuple((threads + number) // processes for number in range(processes)), memory)


class ThreadFleet(Fleet):
    """One worker in this process."""

    is_here = True


class WorkerProcess:
    """A process that imports Dask at once, and becomes a worker when it is given its orders."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile(prefix="shardwright-")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "shardwright.cluster.worker_process"],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            bufsize=0,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": _search_path()},
            # Ctrl-C is for the caller, which stops the tasks in good order.
            start_new_session=True,
        )

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def give(self, orders: dict[str, Any]) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(orders).encode() + b"\n")

    def last_words(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with self._process:
            self.kill()
        self._log.close()


class ProcessFleet(Fleet):
    """Worker processes, each started anew when it dies. Those in `spare` are used first.

    Dask's nannies would import the caller's script again, and start it over if it has no `__main__` guard.
    """

    is_here = True

    def __init__(
        self,
        scheduler: Scheduler,
        size: LocalSize,
        spare: list[WorkerProcess],
        scratch: str,
        *,
        profile: bool,
    ) -> None:
        super().__init__(scheduler)
        self.planned = Capacity(len(size.threads), sum(size.threads))
        self._size, self._spare, self._scratch = size, spare, scratch
        self._shared = {
            "scheduler": scheduler.address,
            "tls": scheduler.security.get_tls_config_for_role("worker"),
            "memory": size.memory // len(size.threads),
            "scratch": scratch,
            "profile": profile,
        }
        self._processes: dict[int, WorkerProcess] = {}
        self._failed_starts = 0

    def tend(self) -> None:
        for number in range(len(self._size.threads)):
            if process := self._processes.get(number):
                if process.status is None or f"local-{number}" in self._connected():
                    continue
                self._reap(number)
            self._start(number)

    def why_waiting(self) -> None:
        return None

    def close(self) -> None:
        # The tasks have stopped by now, and a worker has nothing to save, so it can be killed.
        for process in self._processes.values():
            process.kill()
        for process in self._processes.values():
            process.close()

    def _start(self, number: int) -> None:
        joined = self._sign_of_joining(number)
        joined.unlink(missing_ok=True)
        self._processes[number] = process = self._spare.pop() if self._spare else WorkerProcess()
        own = {"name": f"local-{number}", "threads": self._size.threads[number], "joined": str(joined)}
        process.give(self._shared | own)

    def _reap(self, number: int) -> None:
        with closing(self._processes.pop(number)) as process:
            self._failed_starts = 0 if self._sign_of_joining(number).exists() else self._failed_starts + 1
            if self._failed_starts >= _FAILED_STARTS_ALLOWED * len(self._size.threads):
                how = f"with status {process.status}: {process.last_words()}"
                raise WORKERS_FAILED.error(f"worker processes end as they start, {how}")

    def _sign_of_joining(self, number: int) -> Path:
        return Path(self._scratch, f"{number}.joined")


def _search_path() -> str:
    """The caller's `sys.path`, so that workers find the caller's own modules."""
    return os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
