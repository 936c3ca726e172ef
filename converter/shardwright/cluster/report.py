"""Dask's performance report, as one HTML file that needs no internet."""

from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client, Scheduler
from distributed.metrics import time

from shardwright.cluster.client_parts import scheduler_of
from shardwright.model.progress import Reporter
from shardwright.storage import Location


@contextmanager
def performance_report(client: Client, target: Location, reporter: Reporter) -> Iterator[None]:
    """Cover the block, also if it fails. `distributed.performance_report` knows only the default client."""
    client.get_task_stream(start=0, stop=0)  # The scheduler records tasks from the first request on.
    start, last_count = client.run_on_scheduler(_now)

    def save() -> None:
        try:
            html = client.sync(
                scheduler_of(client).performance_report,
                start=start,
                last_count=last_count,
                code="",
                mode="inline",
            )
            target.write_bytes(html.encode())
            reporter.note(f"Performance report: {target}")
        except Exception as error:  # The work itself is done, and its result must not be lost over this.
            reporter.note(f"The performance report could not be written to {target}: {error}")

    try:
        yield
    except Exception:
        save()
        raise
    save()


def _now(dask_scheduler: Scheduler) -> tuple[float, int]:
    return time(), dask_scheduler.monitor.count
