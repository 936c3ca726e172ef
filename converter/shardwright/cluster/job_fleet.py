"""Workers in batch jobs, which are submitted, replaced when they end, and cancelled on every way out."""

from __future__ import annotations

import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from distributed import Scheduler, SchedulerPlugin

from shardwright.cluster.fleet import WORKERS_FAILED, Capacity, Fleet
from shardwright.cluster.job_folder import job_folder, last_log_line, reached_time_limit
from shardwright.cluster.job_queue import QUEUES, JobId, QueueError
from shardwright.cluster.job_spec import JobSpec
from shardwright.cluster.signals import before_exit_at_once, signals_as_exits
from shardwright.model.findings import UsageError
from shardwright.model.progress import Reporter
from shardwright.model.wording import counted
from shardwright.storage import Location

SECONDS_BETWEEN_LOOKS = (1.0, 30.0)
"""At first and at most. The queue is asked only about jobs that have no worker."""
_SECONDS_TO_LEAVE = 20
_FAILURES_BEYOND_ONE_A_JOB = 2


@dataclass
class _Job:
    id: JobId
    name: str
    state: str = "submitted"
    times_missing: int = 0


class _Arrivals(SchedulerPlugin):
    """The names of the jobs whose workers have ever joined. One may come and go between two looks."""

    def __init__(self) -> None:
        self.jobs: set[str] = set()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.jobs.add(_job_name(str(scheduler.workers[worker].name)))


def _job_name(worker: str) -> str:
    return worker.partition("-")[0]


@contextmanager
def job_fleet(
    scheduler: Scheduler, spec: JobSpec, count: int, reporter: Reporter, writes: Sequence[Location]
) -> Iterator[Fleet]:
    command = QUEUES[spec.system].submit_command[0]
    if shutil.which(command) is None:
        raise UsageError(f"--cluster {spec.system} needs {command}, which is not on PATH. Use a login node.")
    tls = scheduler.security.get_tls_config_for_role("worker")
    with signals_as_exits(), job_folder(spec, writes, tls) as folder:
        fleet = _JobFleet(scheduler, spec, count, reporter, folder)
        with before_exit_at_once(fleet.abandon), closing(fleet):
            fleet.start()
            yield fleet


class _JobFleet(Fleet):
    """A thread of its own runs the queue's commands, so that no signal can make it lose a job's id."""

    def __init__(
        self, scheduler: Scheduler, spec: JobSpec, count: int, reporter: Reporter, folder: Path
    ) -> None:
        super().__init__(scheduler)
        self.planned = Capacity(count * spec.processes(), count * spec.cores)
        self._address = scheduler.contact_address or scheduler.address
        self._spec, self._count, self._reporter, self._folder = spec, count, reporter, folder
        self._queue = QUEUES[spec.system]
        self._jobs: list[_Job] = []
        self._submitted: list[_Job] = []
        self._arrivals = _Arrivals()
        scheduler.add_plugin(self._arrivals)
        self._joined: set[str] = set()
        self._failures = 0
        self._last_failure = ""
        self._error: Exception | None = None
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._manage_jobs, name="shardwright-jobs")

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._is_closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def abandon(self) -> None:
        self._queue.cancel_without_waiting(job.id for job in self._submitted)

    def tend(self) -> None:
        if self._error:
            raise self._error

    def why_waiting(self) -> str | None:
        states = Counter(job.state for job in list(self._jobs) if job.state != "submitted")
        jobs = ", ".join(f"{counted(count, 'job')} {state}" for state, count in sorted(states.items()))
        return f"Waiting for a worker from the {self._queue.title} queue: {jobs}" if jobs else None

    def ran_out_of_time(self, worker: str) -> bool:
        logs = self._spec.log_folder(self._folder)
        jobs = (job for job in list(self._submitted) if job.name == _job_name(worker))
        return any(reached_time_limit(logs, job.id.number) for job in jobs)

    def _manage_jobs(self) -> None:
        try:
            self._fill()
            ids = ", ".join(str(job.id) for job in self._jobs)
            jobs = counted(len(self._jobs), f"{self._queue.title} job")
            self._reporter.note(f"Submitted {jobs} with {self._spec} each: {ids}")
            self._watch()
        except Exception as error:
            self._error = error
        finally:
            self._cancel()

    def _watch(self) -> None:
        shortest, longest = SECONDS_BETWEEN_LOOKS
        looked = changed = time.monotonic()
        workers: set[str] = set()
        while not self._is_closing.wait(shortest / 5) and threading.main_thread().is_alive():
            now, before = time.monotonic(), workers
            workers = set(map(_job_name, self._connected()))
            if workers != before:
                changed = now
            if now - looked >= min(max(shortest, (now - changed) / 4), longest):
                self._look_for([job for job in self._jobs if job.name not in workers])
                self._fill()
                looked = time.monotonic()

    def _look_for(self, absent: list[_Job]) -> None:
        try:
            states = self._queue.states(job.id for job in absent)
        except QueueError as error:  # A busy controller says nothing about the jobs.
            states = {job.id: f"in an unknown state ({error})" for job in absent}
        if (joined := self._arrivals.jobs.copy()) != self._joined:
            self._joined, self._failures = joined, 0
        for job in absent:
            job.state = states.get(job.id, job.state)
            job.times_missing = 0 if job.id in states else job.times_missing + 1
            # A list may lag behind a submission.
            if job.times_missing > (0 if job.name in self._joined else 1):
                self._jobs.remove(job)
                self._report_end(job)

    def _report_end(self, job: _Job) -> None:
        if job.name in self._joined:
            how = "reached its time limit" if self.ran_out_of_time(job.name) else "ended"
            self._reporter.note(f"Job {job.id} has {how}. Another takes its place.")
            return
        logs = self._spec.log_folder(self._folder)
        words = last_log_line(logs, job.id.number) or (
            f"it left no log in {logs}, so it was cancelled, or the nodes cannot write there"
        )
        self._failures += 1
        self._warn(f"job {job.id} ended before its worker joined: {words}")

    def _fill(self) -> None:
        is_hopeless = self._failures >= self._count + _FAILURES_BEYOND_ONE_A_JOB
        while len(self._jobs) < self._count and not is_hopeless and not self._is_closing.is_set():
            name = f"job{len(self._submitted) + 1}"
            script = self._spec.script(self._address, name, self._folder)
            try:
                job = _Job(self._queue.submit(script, self._spec.overriding_variables()), name)
            except QueueError as error:
                if not self._submitted:
                    remedy = "Ask for what the queue allows, with --queue, --account, --cores, --memory "
                    raise WORKERS_FAILED.error(
                        f"{self._queue.title} refused a job with {self._spec}: {error}",
                        remedy=remedy + "and --walltime. --dry-run prints the job script.",
                    ) from None
                # While we have other jobs, this is only a limit on how many a user may have.
                self._failures += not self._jobs
                self._warn(f"{self._queue.title} refused another job: {error}")
                break
            self._jobs.append(job)
            self._submitted.append(job)
        if is_hopeless and not self._jobs:
            raise WORKERS_FAILED.error(self._last_failure)

    def _warn(self, cause: str) -> None:
        if cause != self._last_failure and self._failures <= 1:
            self._reporter.note(f"Warning: {cause}")
        self._last_failure = cause

    def _cancel(self) -> None:
        """Cancel every job that was submitted, also those that seemed to have ended, and wait for them."""
        left = [job.id for job in self._submitted]
        deadline, pause = time.monotonic() + _SECONDS_TO_LEAVE, 0.1
        while left and time.monotonic() < deadline:
            self._queue.cancel(left)
            time.sleep(pause := 2 * pause)
            with suppress(QueueError):
                left = list(self._queue.states(left))
        if left:
            commands = "; ".join(map(" ".join, self._queue.cancel_commands(left)))
            self._reporter.note(f"Some jobs may still be in the queue. If they stay there, run: {commands}")
