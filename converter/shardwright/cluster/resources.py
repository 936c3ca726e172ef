"""The cores and memory that this process may use: inside a batch job, the job's and not the node's."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_CORE_VARIABLES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "LSB_DJOB_NUMPROC",
    "NSLOTS",
)
_MIB = 1 << 20


def usable_cores(environment: Mapping[str, str] = os.environ, root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if granted := _granted_cores(environment):
        limits.append(granted)
    for folder in _control_groups("cpu", root):
        share = _numbers(folder / "cpu.max") or (
            _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        )
        if len(share) == 2:
            limits.append(math.ceil(share[0] / share[1]))
    return min(limits)


def usable_memory(environment: Mapping[str, str] = os.environ, root: Path = Path("/")) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    per_core = _number(environment, "SLURM_MEM_PER_CPU")
    cores = _number(environment, "SLURM_CPUS_ON_NODE") or _granted_cores(environment) or 1
    if granted := _number(environment, "SLURM_MEM_PER_NODE") or per_core * cores:
        limits.append(granted * _MIB)
    for folder in _control_groups("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    return min(limits)


def _granted_cores(environment: Mapping[str, str]) -> int:
    return next(filter(None, (_number(environment, name) for name in _CORE_VARIABLES)), 0)


def _number(environment: Mapping[str, str], name: str) -> int:
    text = environment.get(name, "")
    return int(text) if text.isdecimal() else 0


def _numbers(file: Path) -> list[int]:
    """The positive numbers in a control file. No limit is spelled `max` or `-1`."""
    try:
        return [int(word) for word in file.read_text().split() if word.isdecimal() and int(word)]
    except OSError:
        return []


def _control_groups(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and all above it: a batch system sets its limits on one of the parents."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / controllers / folder
