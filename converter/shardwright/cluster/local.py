"""A cluster on this machine. Work on large samples releases the GIL, so a process serves several cores."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Scheduler

from shardwright.cluster.fleet import WORKERS_FAILED, Capacity, Fleet
from shardwright.cluster.options import SAMPLES_WORTH_PROCESSES, ClusterOptions
from shardwright.cluster.resources import usable_cores, usable_memory
from shardwright.model.progress import Amount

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


class ProcessFleet(Fleet):
    """Worker processes, each started anew when it dies.

    Dask's nannies would import the caller's script again, and start it over if it has no `__main__` guard.
    """

    is_here = True

    def __init__(self, scheduler: Scheduler, size: LocalSize, scratch: str, *, profile: bool) -> None:
        super().__init__(scheduler)
        self.planned = Capacity(len(size.threads), sum(size.threads))
        self._size, self._scratch = size, scratch
        self._shared = {
            "scheduler": scheduler.address,
            "tls": scheduler.security.get_tls_config_for_role("worker"),
            "memory": size.memory // len(size.threads),
            "scratch": scratch,
            "profile": profile,
        }
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._failed_starts = 0

    def tend(self) -> None:
        for number in range(len(self._size.threads)):
            if process := self._processes.get(number):
                if process.poll() is None or f"local-{number}" in self._connected():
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
            process.communicate()

    def _start(self, number: int) -> None:
        joined, log = self._files(number)
        joined.unlink(missing_ok=True)
        orders: dict[str, Any] = self._shared | {
            "name": f"local-{number}",
            "threads": self._size.threads[number],
            "joined": str(joined),
        }
        with log.open("wb") as output:
            self._processes[number] = process = subprocess.Popen(
                [sys.executable, "-P", "-m", "shardwright.cluster.worker_process"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": _search_path()},
                # Ctrl-C is for the caller, which stops the tasks in good order.
                start_new_session=True,
            )
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(orders).encode() + b"\n")

    def _reap(self, number: int) -> None:
        process = self._processes.pop(number)
        process.communicate()
        joined, log = self._files(number)
        self._failed_starts = 0 if joined.exists() else self._failed_starts + 1
        if self._failed_starts >= _FAILED_STARTS_ALLOWED * len(self._size.threads):
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise WORKERS_FAILED.error(
                f"worker processes end as they start, with status {process.returncode}: {last_line}"
            )

    def _files(self, number: int) -> tuple[Path, Path]:
        return Path(self._scratch, f"{number}.joined"), Path(self._scratch, f"{number}.log")


def _search_path() -> str:
    """The caller's `sys.path`, so that workers find the caller's own modules."""
    return os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
