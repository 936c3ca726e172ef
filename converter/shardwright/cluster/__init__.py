"""Where tasks run: this machine, a running Dask cluster, or jobs in a batch queue.

Importing this package is cheap. Dask is loaded by `connect`.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeVar

from shardwright.cluster.options import ClusterLike, ClusterOptions, resolve
from shardwright.model.progress import Amount, Reporter
from shardwright.storage import Location

if TYPE_CHECKING:
    from shardwright.cluster.session import Session

__all__ = ["ClusterLike", "ClusterOptions", "connect", "in_order", "job_script"]

_Result = TypeVar("_Result")


@contextmanager
def connect(
    cluster: ClusterLike = None,
    *,
    workers: int | None = None,
    tasks: int | None = None,
    work: Amount | None = None,
    reporter: Reporter | None = None,
    reads: Sequence[Location] = (),
    writes: Sequence[Location] = (),
    apart: bool = False,
    holds_gil: bool = False,
) -> Iterator[Session]:
    """Start or join a cluster. On the way out, all that was started here is stopped, and nothing else.

    `workers` limits how many tasks run at once. `tasks` says how many there will be, so that no
    process or job is started in vain, and `work` roughly how much they handle: many small samples need a
    process for each core. Workers elsewhere must see `reads` and the folders in `writes`.
    With `apart`, no local worker is in this process, so that a task which kills one can be named.
    With `holds_gil`, tasks run Python code for long, so each core gets a process.
    """
    options, client = resolve(cluster, workers)
    from shardwright.cluster.demand import Demand, local_workers

    demand = Demand(tasks, work, reads, writes, apart, holds_gil)
    is_local = client is None and not options.is_running and not options.submits_jobs
    with local_workers(options, demand) if is_local else nullcontext() as local:
        from shardwright.cluster.launch import open_session

        with open_session(options, client, demand, local, reporter or Reporter()) as session:
            yield session


def in_order(results: Generator[tuple[int, _Result], None, None]) -> list[_Result]:
    """All that `Session.run` yields, in the order of its items."""
    with closing(results):
        return [result for _, result in sorted(results, key=lambda pair: pair[0])]


def job_script(cluster: ClusterLike, *, holds_gil: bool = False) -> str | None:
    """The script that each worker job would run, or None if this cluster submits no jobs."""
    options, _ = resolve(cluster)
    if not options.submits_jobs:
        return None
    from shardwright.cluster.job_spec import JobSpec

    return JobSpec(options, holds_gil=holds_gil).example_script()
