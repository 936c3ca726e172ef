"""What a user can say about where the work runs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias, Union

from shardwright.model.findings import UsageError
from shardwright.model.wording import parse_size

if TYPE_CHECKING:
    from distributed import Client

JOB_QUEUES = ("slurm", "pbs", "lsf", "sge")
DASHBOARD_PORT = 8787
SAMPLES_WORTH_PROCESSES = 10_000
"""With fewer small samples than this, starting a process for each core takes more time than it saves."""

LEAST_MEMORY = 100_000_000
# These end up in a job script, where a space, a quote or a new line would be code.
_SCRIPT_WORDS = {
    "queue": (re.compile(r"[\w@][\w.,@:+/-]*", re.ASCII), "a queue's name"),
    "account": (re.compile(r"\w[\w.,@:+/-]*", re.ASCII), "an account's name"),
    "walltime": (re.compile(r"(\d+-)?\d+(:\d+){0,2}", re.ASCII), "a time such as 02:00:00"),
}
_DASHBOARD = re.compile(r"(?:([\w.-]*):)?(\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class ClusterOptions:
    """Where the work runs. What is None comes from the machine, or from Dask's `jobqueue` configuration."""

    where: str = "local"
    """`local`, `slurm`, `pbs`, `lsf`, `sge`, a scheduler's address, or the path of its scheduler file."""
    workers: int | None = None
    """How many tasks run at once."""
    jobs: int | None = None
    cores: int | None = None
    """Of each job, or of the local cluster."""
    memory: str | int | None = None
    """Of each job, or of the local cluster, such as `16GB`."""
    queue: str | None = None
    account: str | None = None
    walltime: str | None = None
    report: str | os.PathLike[str] | None = None
    """An HTML file for Dask's performance report."""
    dashboard: str | int | None = None
    """`PORT`, `HOST:PORT` or `off`. By default port 8787 on loopback, or any free port if that is taken."""

    def __post_init__(self) -> None:
        if self.where.lower() in ("local", *JOB_QUEUES):
            object.__setattr__(self, "where", self.where.lower())
        for name in ("workers", "jobs", "cores"):
            count = getattr(self, name)
            if count is not None and not (hasattr(count, "__index__") and count >= 1):
                raise UsageError(f"--{name} must be a whole number of at least 1, not {count!r}.")
        if self.memory_bytes is not None and self.memory_bytes < LEAST_MEMORY:
            raise UsageError(f"--memory {self.memory} is too little for a worker. Write it like 16GB.")
        for name, (pattern, meaning) in _SCRIPT_WORDS.items():
            if (word := getattr(self, name)) is not None and not pattern.fullmatch(str(word)):
                raise UsageError(f"--{name} must be {meaning}, not {word!r}.")
        if self.report and not os.fspath(self.report).lower().endswith((".html", ".htm")):
            raise UsageError(f"--report must name an .html file, not {self.report}.")
        self.dashboard_address()
        self._refuse_unused_options()

    @property
    def submits_jobs(self) -> bool:
        return self.where in JOB_QUEUES

    @property
    def is_running(self) -> bool:
        """Whether this names a cluster that someone else started."""
        return self.where != "local" and not self.submits_jobs

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else parse_size(self.memory)

    def dashboard_address(self) -> tuple[str, int] | None:
        text = str(DASHBOARD_PORT if self.dashboard is None else self.dashboard)
        if text.lower() == "off":
            return None
        match = _DASHBOARD.fullmatch(text)
        if not match or int(match[2]) > 65535:
            raise UsageError(f"--dashboard must be PORT, HOST:PORT or off, not {text!r}.")
        return match[1] or "127.0.0.1", int(match[2])

    def _refuse_unused_options(self) -> None:
        if self.is_running and "://" not in self.where and not os.path.isfile(self.where):
            _refuse_unless_address(self.where)
        idle = [] if self.submits_jobs else ["jobs", "queue", "account", "walltime"]
        for name in [*idle, "cores", "memory"] if self.is_running else idle:
            if getattr(self, name) is not None:
                raise UsageError(
                    f"--{name} has no effect with --cluster {self.where}. "
                    f"Leave it out, or choose one of {', '.join(JOB_QUEUES)}."
                )


ClusterLike: TypeAlias = Union[str, os.PathLike[str], ClusterOptions, "Client", None]


def resolve(cluster: ClusterLike, workers: int | None = None) -> tuple[ClusterOptions, Client | None]:
    """The options that a call means, and the caller's client if it gave one."""
    if isinstance(cluster, ClusterOptions):
        return (cluster if workers is None else replace(cluster, workers=workers)), None
    if cluster is None or isinstance(cluster, str | os.PathLike):
        return ClusterOptions(os.fspath(cluster or "local"), workers), None
    from distributed import Client

    if not isinstance(cluster, Client):
        raise UsageError(
            f"cluster must be a name, an address, ClusterOptions or a Client, not {type(cluster).__name__}. "
            "For a Dask cluster object, pass cluster.get_client()."
        )
    if cluster.status != "running" or cluster.asynchronous:
        raise UsageError("cluster must be a Client that is open and not asynchronous.")
    return ClusterOptions(workers=workers), cluster


def _refuse_unless_address(where: str) -> None:
    if not re.fullmatch(r"[^/\s]+:\d+", where):
        raise UsageError(
            f"--cluster {where!r} is not local, {', '.join(JOB_QUEUES)}, "
            "an address such as tls://node:8786, or a scheduler file that exists."
        )
