"""The commands of each batch system: submit a job, list ours, cancel them."""

from __future__ import annotations

import getpass
import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

_SECONDS_A_COMMAND = 120


class QueueError(Exception):
    """A command of the batch system failed. The text is its own."""


@dataclass(frozen=True)
class JobQueue:
    title: str
    submit_command: tuple[str, ...]
    cancel_command: str
    list_command: tuple[str, ...]
    job_id: str
    """Finds the id in what the submit command prints."""
    row: str
    """Finds a job's id and its state in a line of the list."""
    ended: tuple[str, ...] = ()
    """States of jobs that are still listed but will never run."""

    def submit(self, script: str) -> str:
        output = _run(self.submit_command, script)
        if not (match := re.search(self.job_id, output, re.MULTILINE)):
            raise QueueError(f"{self.submit_command[0]} named no job: {output.strip()}")
        return match[1]

    def states(self) -> dict[str, str]:
        """The user's jobs that wait or run, by number, each with its state in the system's words."""
        user = str(os.getuid())
        with suppress(KeyError, OSError):
            user = getpass.getuser()
        try:
            output = _run([word.replace("USER", user) for word in self.list_command])
        except QueueError as error:
            if "No unfinished job found" not in str(error):  # To LSF, that is a failure.
                raise
            return {}
        rows = re.findall(self.row, output, re.MULTILINE)
        return {job: state.removesuffix(" (None)") for job, state in rows if state not in self.ended}

    def cancel(self, jobs: Sequence[str]) -> None:
        _run([self.cancel_command, *jobs])


QUEUES = {
    "slurm": JobQueue(
        "Slurm",
        ("sbatch", "--parsable"),
        "scancel",
        ("squeue", "--noheader", "--all", "--user", "USER", "--format", "%i %T (%r)"),
        job_id=r"^(\d+)(?:;.*)?$",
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


def _run(command: Sequence[str], script: str = "") -> str:
    # Inside a job these describe that job, and would be at odds with what the new one asks for.
    inherited = ("SLURM_MEM_PER_", "SLURM_CPUS_PER_TASK", "SQUEUE_", "SCANCEL_")
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_A_COMMAND,
            env={name: value for name, value in os.environ.items() if not name.startswith(inherited)},
            # Ctrl-C must not cut a submission off between the job's making and our learning its id.
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QueueError(f"{command[0]} could not be run: {error}") from None
    if done.returncode:
        raise QueueError(" ".join((done.stderr or done.stdout or f"{command[0]} failed").split()))
    return done.stdout
