"""What a worker job asks of the batch system and what it runs. dask-jobqueue writes the script."""

from __future__ import annotations

import functools
import ipaddress
import os
import re
import shlex
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import dask.config
import psutil
from dask.utils import parse_bytes
from distributed import Security

from shardwright.cluster import tuning
from shardwright.cluster.options import LEAST_MEMORY, ClusterOptions
from shardwright.cluster.servers import lean_settings
from shardwright.model.findings import UsageError, missing_extra
from shardwright.model.wording import counted, format_size

DEFAULT_JOBS = 4
DEFAULT_CORES = 4
MEMORY_A_CORE = 1 << 30
TLS_FILES = {"ca_file": "ca.pem", "cert": "worker.pem", "key": "worker.key"}

_DASKS_JOB_NAME = "dask-worker"
_THREADS_BY_CHOICE = (4, 3, 5, 6, 2, 7, 1)
"""Threads in a process, best first. Many more than four wait for the GIL, and fewer cost memory."""
_WALLTIME = re.compile(r"(?:(\d+)-)?(\d+):(\d+):(\d+)")
_DAYS_AND_HOURS = re.compile(r"(\d+)-(\d+)(?::(\d+))?()")
# Where these are configured, dask-jobqueue asks for them instead of `cores` and `memory`.
_REQUESTS = {"cores": ("job-cpu", "ncpus"), "memory": ("job-mem", "mem")}
# sbatch lets these variables override a script's #SBATCH lines. They are prefixes.
_SBATCH_VARIABLES_OF_FLAGS = {
    "account": "SBATCH_ACCOUNT",
    "queue": "SBATCH_PARTITION",
    "walltime": "SBATCH_TIMELIMIT",
}
_SBATCH_VARIABLES_NEVER_WANTED = (
    "SBATCH_ARRAY_INX",
    "SBATCH_ERROR",
    "SBATCH_JOB_NAME",
    "SBATCH_MEM_PER_",
    "SBATCH_OUTPUT",
    "SBATCH_WAIT",
)


class JobSpec:
    """Flags come first, then Dask's `jobqueue` configuration, then our defaults."""

    def __init__(self, options: ClusterOptions, *, holds_gil: bool = False) -> None:
        self.system, self._options, self._holds_gil = options.where, options, holds_gil
        self._job_class = getattr(_jobqueue_module(self.system), f"{self.system.upper()}Job")
        # Grid Engine gives a job one slot, unless it names a parallel environment of the site's.
        usual = 1 if self.system == "sge" else min(DEFAULT_CORES, os.cpu_count() or 1)
        try:
            self.cores = int(options.cores or self.configured("cores") or usual)
            self.memory = options.memory_bytes or parse_bytes(
                self.configured("memory") or (self.cores + 1) * MEMORY_A_CORE
            )
            if self.memory < LEAST_MEMORY:
                raise ValueError(f"a memory of {self.memory:,} bytes is too little. Write it like 16GB.")
            if not options.walltime and isinstance(walltime := self.configured("walltime"), int):
                raise ValueError(f"YAML read the walltime as the number {walltime}. Put quotes round it.")
        except (ValueError, TypeError) as error:
            raise UsageError(f"jobqueue.{self.system} in Dask's configuration is wrong: {error}") from None

    def __str__(self) -> str:
        return f"{counted(self.cores, 'core')} and {format_size(self.memory)}"

    def configured(self, key: str) -> Any:
        return dask.config.get(f"jobqueue.{self.system}.{key}", None)

    def overriding_variables(self) -> list[str]:
        """The environment variables to leave out when submitting, because they would override our flags."""
        given = (name for flag, name in _SBATCH_VARIABLES_OF_FLAGS.items() if getattr(self._options, flag))
        return [*given, *_SBATCH_VARIABLES_NEVER_WANTED]

    def jobs(self, tasks: int | None) -> int:
        """How many to keep in the queue. One task can keep all cores of a job busy."""
        wanted = self._options.jobs or DEFAULT_JOBS
        return min(wanted, self._options.workers or wanted, max(tasks or wanted, 1))

    def wall_seconds(self) -> int | None:
        """A job's time limit, if it has one that we can read."""
        text = str(self._walltime() or self.configured("walltime"))
        if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)):
            return None
        parts = [int(part) for part in match[2].split(":")]
        count = functools.reduce(lambda total, part: 60 * total + part, parts)
        # The unit of the last part depends on the system, and on how many there are.
        if match[1] or len(parts) == 3:
            unit = (3600, 60, 1)[len(parts) - 1]
        else:
            unit = 60 if self.system == "lsf" or (self.system == "slurm" and len(parts) == 1) else 1
        return 86_400 * int(match[1] or 0) + unit * count

    def scheduler_options(self) -> dict[str, Any]:
        """Where the scheduler listens. The nodes must reach it, so only a holder of our key gets in."""
        configured = self.configured("scheduler-options") or {}
        listening = {key: configured[key] for key in ("host", "interface", "port") if configured.get(key)}
        if not listening.keys() & {"host", "interface"}:
            interface = self.configured("interface")
            listening |= {"interface": interface} if interface else {"host": _own_address()}
        if (name := listening.get("interface")) and name not in psutil.net_if_addrs():
            raise UsageError(
                f"Dask's configuration names the interface {name}, and this machine has: "
                f"{', '.join(psutil.net_if_addrs())}."
            )
        if contact := configured.get("contact_address"):
            listening["contact_address"] = contact
        return {"port": 0, **listening, "protocol": "tls", "security": Security.temporary()}

    def script(self, scheduler: str, name: str, folder: Path) -> str:
        """`folder` holds the TLS files, and the log unless the configuration has a place for that."""
        return self._script(scheduler, name, folder, self.log_folder(folder))

    def example_script(self) -> str:
        """The script for `--dry-run`. Unlike `script`, this does not make the folder for the logs."""
        with tempfile.TemporaryDirectory() as folder:
            logs = Path(folder, "logs")
            script = self._script("tls://SCHEDULER:PORT", "job1", Path(folder), logs)
        return script.replace(str(logs), str(self.log_folder(Path(folder)))).replace(folder, "JOB_FOLDER")

    def log_folder(self, folder: Path) -> Path:
        return Path(self.configured("log-directory") or folder).expanduser()

    def _script(self, scheduler: str, name: str, folder: Path, logs: Path) -> str:
        options = self._options
        arguments = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--preload", tuning.__name__]
        for role, file in TLS_FILES.items():
            arguments += [f"--tls-{role.replace('_', '-')}", str(folder / file)]
        job_name = self.configured("name")
        with dask.config.set(self._overruled()):
            job = self._job_class(
                scheduler=shlex.quote(scheduler),
                name=name,
                job_name="shardwright" if job_name == _DASKS_JOB_NAME else job_name,
                cores=self.cores,
                memory=self.memory,
                processes=self.processes(),
                protocol="tls",
                # With -P, no file in the current folder is taken for a module.
                python=f"{self.configured('python') or shlex.quote(sys.executable)} -P",
                queue=options.queue,
                walltime=self._walltime(),
                log_directory=str(logs),
                job_script_prologue=[*self._exports(), *self._listed("job-script-prologue")],
                worker_extra_args=[*arguments, *self._listed("worker-extra-args")],
                **{"account" if self.system in ("slurm", "pbs") else "project": options.account},
            )
        return str(job.job_script())

    def _listed(self, key: str) -> list[str]:
        value = self.configured(key) or []
        return [value] if isinstance(value, str) else list(value)

    def _overruled(self) -> dict[str, None]:
        keys = (key for flag, keys in _REQUESTS.items() if getattr(self._options, flag) for key in keys)
        return {f"jobqueue.{self.system}.{key}": None for key in keys}

    def processes(self) -> int:
        if configured := self.configured("processes"):
            return min(int(configured), self.cores)
        if self._holds_gil:
            return self.cores
        # Dask gives each process the same number of threads, and leaves the remaining cores idle.
        return next(self.cores // threads for threads in _THREADS_BY_CHOICE if self.cores % threads == 0)

    def _walltime(self) -> str | None:
        given = self._options.walltime or ""
        match = _WALLTIME.fullmatch(given) or _DAYS_AND_HOURS.fullmatch(given)
        if not match or self.system == "slurm":
            return self._options.walltime
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        hours += 24 * days
        if self.system == "lsf":
            return "{}:{:02d}".format(*divmod(60 * hours + minutes + bool(seconds), 60))
        return f"{hours:02d}:{minutes:02d}:{seconds:02d}"

    def _exports(self) -> list[str]:
        settings = lean_settings(profile=self._options.report is not None)
        return [
            f"export DASK_{key.upper().replace('.', '__').replace('-', '_')}={value}"
            for key, value in settings.items()
            if key.startswith("distributed.worker.") and isinstance(value, bool)
        ]


@functools.cache
def _jobqueue_module(system: str) -> Any:
    # On import, dask-jobqueue sets a handler that makes Ctrl-C exit with status 0.
    original, signal.signal = signal.signal, lambda *_: None
    try:
        return import_module(f"dask_jobqueue.{system}")
    except ImportError:
        raise missing_extra(f"--cluster {system}", "jobqueue") from None
    finally:
        signal.signal = original


def _own_address() -> str:
    """The address of this machine's name. If that is loopback, the address of its first network."""
    addresses = [
        one.address for card in psutil.net_if_addrs().values() for one in card if one.family == socket.AF_INET
    ]
    with suppress(OSError):
        if (named := socket.gethostbyname(socket.gethostname())) in addresses:
            addresses.insert(0, named)
    return next((one for one in addresses if not ipaddress.ip_address(one).is_loopback), "127.0.0.1")
