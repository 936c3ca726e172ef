"""Which of a training run's processes this is, and the random numbers that belong to it.

torch is consulted only if the program has imported it, so nothing here needs it installed.
"""

from __future__ import annotations

import os
import sys
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from shardwright.model.findings import UsageError


class ReaderId(NamedTuple):
    """One reader among all: a rank, and one of that rank's DataLoader workers."""

    rank: int = 0
    world_size: int = 1
    worker: int = 0
    workers: int = 1

    def generator(self, seed: int, epoch: int, *stream: int) -> np.random.Generator:
        """Random numbers that no other reader or epoch has."""
        return generator(seed, epoch, self.rank, self.worker, *stream)


class Ranks:
    """Finds which reader this is. Keep one in a sampler and ask it when drawing starts, inside the worker.

    The rank comes from the arguments, else torch.distributed, else torchrun's or srun's environment.
    """

    def __init__(self, rank: int | None = None, world_size: int | None = None) -> None:
        if (rank is None) != (world_size is None):
            raise UsageError("Give both rank and world_size, or neither.")
        self._given = None if rank is None else _checked(rank, world_size, "rank and world_size")
        self._inherited: tuple[int, int] | None = None

    def reader_id(self) -> ReaderId:
        ranks = self._given or _from_torch() or self._inherited or _from_environment() or (0, 1)
        worker = loader_worker()
        return ReaderId(*ranks, worker.id, worker.num_workers) if worker else ReaderId(*ranks)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned DataLoader worker has no process group, so it is told what its parent knew.
        return self.__dict__ | {"_inherited": _from_torch() or self._inherited}


def loader_worker() -> Any:
    """torch's `WorkerInfo` inside a DataLoader worker, else None."""
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


def generator(seed: int, *stream: int) -> np.random.Generator:
    """The same random numbers wherever these are given, and unrelated ones for any others."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))


def whole_number(name: str, value: object, *, least: int = 0) -> int:
    """An argument such as a seed, an epoch or a count, checked."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _checked(rank: object, world_size: object, origin: str) -> tuple[int, int]:
    if isinstance(rank, Integral) and isinstance(world_size, Integral) and 0 <= int(rank) < int(world_size):
        return int(rank), int(world_size)
    raise UsageError(f"{origin} are {rank!r} and {world_size!r}, but a rank runs from 0 to world size - 1.")


def _from_torch() -> tuple[int, int] | None:
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return None


def _from_environment() -> tuple[int, int] | None:
    pairs = [("RANK", "WORLD_SIZE")]
    # A batch script has SLURM_NTASKS too, so only a step's own count of tasks is believed.
    if not _in_interactive_shell():
        pairs.append(("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"))
    for names in pairs:
        texts = [os.environ.get(name, "").strip() for name in names]
        if all(texts):
            rank, world_size = (int(text) if text.isdecimal() else text for text in texts)
            return _checked(rank, world_size, "The environment variables " + " and ".join(names))
    return None


def _in_interactive_shell() -> bool:
    """Whether this runs in a shell from `srun --pty`, which has a count of tasks and yet is one process.

    The tasks of an `srun` that is typed there inherit SLURM_PTY_PORT, but have no terminal.
    """
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID") != "0":
        return False
    import psutil

    try:
        return bool(psutil.Process(int(os.environ["SLURM_TASK_PID"])).terminal())
    except (KeyError, ValueError, psutil.Error):  # A container may hide the task's process.
        return bool(psutil.Process().terminal())
