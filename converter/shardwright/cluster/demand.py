"""What a command needs of its cluster, and the local workers that this calls for. It loads no Dask."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from shardwright.cluster.local import LocalSize, WorkerProcess
from shardwright.cluster.options import ClusterOptions
from shardwright.model.progress import Amount
from shardwright.storage import Location


class Demand(NamedTuple):
    """The arguments of `connect` that describe the work."""

    tasks: int | None
    work: Amount | None
    reads: Sequence[Location]
    writes: Sequence[Location]
    apart: bool
    holds_gil: bool


class LocalWorkers(NamedTuple):
    size: LocalSize
    processes: list[WorkerProcess]
    """Empty if the only worker is to be in this process."""


@contextmanager
def local_workers(options: ClusterOptions, demand: Demand) -> Iterator[LocalWorkers]:
    """Starts the processes now, so that they import Dask while this one does."""
    if any(place.is_in_memory for place in (*demand.reads, *demand.writes)):
        demand = demand._replace(tasks=1, apart=False)
    size = LocalSize.choose(options, demand.tasks, demand.work, holds_gil=demand.holds_gil)
    count = len(size.threads) if demand.apart or len(size.threads) > 1 else 0
    with ExitStack() as stack:
        yield LocalWorkers(size, [stack.enter_context(closing(WorkerProcess())) for _ in range(count)])
