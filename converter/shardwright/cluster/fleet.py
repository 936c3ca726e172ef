"""The workers behind a session."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shardwright.model.findings import FindingKind, Severity

if TYPE_CHECKING:
    from distributed import Client, Scheduler

WORKERS_FAILED = FindingKind(
    "workers-failed",
    Severity.ERROR,
    "The workers could not be started, or ended before they reached the scheduler.",
    "Mend what the message names, then run the same command again.",
)


class Capacity(NamedTuple):
    processes: int
    threads: int
    """Of all processes together."""


class Fleet:
    """This class is for workers that someone else runs. Subclasses start and replace their own."""

    is_here = False
    """Whether the workers run on this machine, and so need no check of their version and their files."""
    planned = Capacity(0, 0)
    """The workers that were asked for, if we start them."""

    def __init__(self, scheduler: Scheduler | None = None) -> None:
        self._scheduler = scheduler

    def threads(self, client: Client) -> dict[str, int]:
        """The threads of each worker that is connected now."""
        if self._scheduler is None:
            return dict(client.nthreads())
        return self._connected()

    def tend(self) -> None:
        """Replace workers that are gone, or raise if that is hopeless. Called twice a second."""

    def why_waiting(self) -> str | None:
        """What to tell the user while there is no worker."""
        return "Waiting for a worker to join the cluster."

    def ran_out_of_time(self, worker: str) -> bool:
        """Whether this worker is gone because its batch job reached its time limit."""
        return False

    def _connected(self) -> dict[str, int]:
        assert self._scheduler is not None
        # The scheduler's thread changes this mapping. `dict.copy` cannot be interrupted by it.
        return {str(worker.name): worker.nthreads for worker in dict.copy(self._scheduler.workers).values()}
