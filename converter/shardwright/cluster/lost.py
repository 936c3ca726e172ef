"""Losses put into words: a task that kills every worker that runs it, and a scheduler that goes away."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shardwright.findings import Code, Finding, Severity, ShardwrightError

if TYPE_CHECKING:
    from distributed import Client

WORKER_KILLED = Code(
    "worker-killed",
    Severity.ERROR,
    "Every worker that took up this shard died, also when it had nothing else to do.",
    "Most often memory ran out: raise --memory or lower --workers. "
    "Otherwise mend or remove the sample. Then run the same command again.",
)
SCHEDULER_LOST = Code(
    "scheduler-lost",
    Severity.ERROR,
    "The Dask scheduler went away, or cancelled the run's tasks.",
    "Check that the cluster is up, then run the same command again.",
)


@dataclass(frozen=True, slots=True)
class WorkerLost:
    worker: str
    """The last one to die."""
    sample: str | None = None
    """What the task last passed to `TaskMeter.working_on`."""

    def finding(self, file: object = None) -> Finding:
        """The problem as users see it. `file` is the task's shard."""
        work = "shard" if self.sample is None else "sample"
        cause = f"every worker that took up this {work} died, the last being {self.worker}"
        return WORKER_KILLED.finding(cause, sample=self.sample, file=file)


@contextmanager
def scheduler_watched(client: "Client") -> Iterator[None]:
    """Whatever Dask raises in the block for want of a scheduler becomes one `DataError`."""
    try:
        yield
    except ShardwrightError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, CancelledError | asyncio.CancelledError) or not _answers(client):
            raise SCHEDULER_LOST.error("the scheduler is gone, or it cancelled our tasks") from None
        raise


def _answers(client: "Client") -> bool:
    """A call may fail before the client's status tells of the loss, so ask."""
    try:
        return client.status == "running" and client.nthreads() is not None
    except Exception:
        return False
