"""The commands of each batch system: submit a job, list ours, cancel them."""

from __future__ import annotations

import getpass
import os
import re
import subprocess
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

_SECONDS_A_COMMAND = 120


class QueueError(Exception):
    """A command of the batch system failed. The text is its own."""


class JobId(NamedTuple):
    id: str
    cluster: str = ""
    """Set if Slurm sent the job to a named cluster, which must then be named in every command."""

    @property
    def number(self) -> str:
        """PBS adds its server's name to an id, and cuts that short in lists."""
        return self.id.partition(".")[0]

    def __str__(self) -> str:
        return f"{self.id} on {self.cluster}" if self.cluster else self.id


@dataclass(frozen=True)
class JobQueue:
    title: str
    submit_command: tuple[str, ...]
    cancel_command: str
    list_command: tuple[str, ...]
    job_id: str
    """Finds the id, and perhaps the cluster, in what the submit command prints."""
    row: str
    """Finds a job's id and its state in a line of the list."""
    ended: tuple[str, ...] = ()
    """States of jobs that are still listed but will never run."""

    def submit(self, script: str, without_variables: Collection[str] = ()) -> JobId:
        output = _run(self.submit_command, script, without_variables)
        if not (match := re.search(self.job_id, output, re.MULTILINE)):
            raise QueueError(f"{self.submit_command[0]} named no job: {output.strip()}")
        return JobId(*match.groups(""))

    def states(self, jobs: Iterable[JobId]) -> dict[JobId, str]:
        """Those of the jobs that wait or run, each with its state in the system's words."""
        states: dict[JobId, str] = {}
        for options, group in _by_cluster(jobs).items():
            listed = self._list(options)
            states |= {job: listed[job.number] for job in group if job.number in listed}
        return states

    def cancel(self, jobs: Iterable[JobId]) -> None:
        for command in self.cancel_commands(jobs):
            with suppress(QueueError):  # Some systems fail if one of the jobs has already ended.
                _run(command)

    def cancel_without_waiting(self, jobs: Iterable[JobId]) -> None:
        for command in self.cancel_commands(jobs):
            silent = subprocess.DEVNULL
            subprocess.Popen(
                command, stdout=silent, stderr=silent, env=_environment(), start_new_session=True
            )

    def cancel_commands(self, jobs: Iterable[JobId]) -> list[list[str]]:
        return [
            [self.cancel_command, *options, *(job.id for job in group)]
            for options, group in _by_cluster(jobs).items()
        ]

    def _list(self, options: Sequence[str]) -> dict[str, str]:
        user = str(os.getuid())
        with suppress(KeyError, OSError):
            user = getpass.getuser()
        try:
            output = _run([*(word.replace("USER", user) for word in self.list_command), *options])
        except QueueError as error:
            if "No unfinished job found" not in str(error):  # LSF reports an empty list as a failure.
                raise
            return {}
        rows = re.findall(self.row, output, re.MULTILINE)
        return {job: state.removesuffix(" (None)") for job, state in rows if state not in self.ended}


QUEUES = {
    "slurm": JobQueue(
        "Slurm",
        ("sbatch", "--parsable"),
        "scancel",
        ("squeue", "--noheader", "--all", "--user", "USER", "--format", "%i %T (%r)"),
        job_id=r"^(\d+)(?:;(\S+))?\s*$",
        row=r"^(\d+) (.+)$",
    ),
    "pbs": JobQueue(
        "PBS",
        ("qsub",),
        "qdel",
        ("qstat", "-u", "USER"),
        job_id=r"^(\d+\S*)\s*$",
        row=r"^(\d+)\S* .* ([A-Z]) +\S+ *$",
        ended=("C", "F", "X"),
    ),
    "lsf": JobQueue(
        "LSF",
        ("bsub",),
        "bkill",
        ("bjobs", "-noheader", "-o", "jobid stat"),
        job_id=r"Job <(\d+)>",
        row=r"^(\d+) +(\S+)",
        ended=("DONE", "EXIT"),
    ),
    "sge": JobQueue(
        "Grid Engine",
        ("qsub", "-terse"),
        "qdel",
        ("qstat", "-u", "USER"),
        job_id=r"^(\d+)\s*$",
        row=r"^ *(\d+) +\S+ +\S+ +\S+ +(\S+)",
        ended=("Eqw",),
    ),
}


def _by_cluster(jobs: Iterable[JobId]) -> dict[tuple[str, ...], list[JobId]]:
    """The jobs, grouped by the options that select their cluster."""
    groups: dict[tuple[str, ...], list[JobId]] = {}
    for job in jobs:
        groups.setdefault((f"--clusters={job.cluster}",) if job.cluster else (), []).append(job)
    return groups


def _environment(without: Collection[str] = ()) -> dict[str, str]:
    # The first two describe a job that we are running in. The others would hide our jobs from the commands.
    prefixes = ("SLURM_MEM_PER_", "SLURM_CPUS_PER_TASK", "SQUEUE_", "SCANCEL_", *without)
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def _run(command: Sequence[str], script: str = "", without_variables: Collection[str] = ()) -> str:
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_A_COMMAND,
            env=_environment(without_variables),
            # If Ctrl-C ended the command, it could leave a job whose id we never learn.
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QueueError(f"{command[0]} could not be run: {error}") from None
    if done.returncode:
        raise QueueError(" ".join((done.stderr or done.stdout or f"{command[0]} failed").split()))
    return done.stdout
