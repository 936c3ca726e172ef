"""The searches by shape, run in this process and open to cancelling."""

from __future__ import annotations

import threading
from collections.abc import Callable

import pyarrow as pa

from shardwright.commands.inspection.sweep import Cancelled
from shardwright.model.progress import Amount, Reporter
from shardwright.reading.shard_jobs import ShardJobs

_STAGES = {"measure": "reading shapes", "align": "aligning"}


class _Relay(Reporter):
    def __init__(self, reporter: Reporter | None, cancel: threading.Event | None) -> None:
        self._reporter, self._cancel = reporter or Reporter(), cancel or threading.Event()

    def progress(self, stage: str, done: Amount, total: Amount) -> None:
        if self._cancel.is_set() and done.shards < total.shards:
            raise Cancelled
        self._reporter.progress(_STAGES.get(stage, stage), done, total)


def run_search(
    search: Callable[[ShardJobs], pa.Table], reporter: Reporter | None, cancel: threading.Event | None
) -> pa.Table | None:
    try:
        return search(ShardJobs(reporter=_Relay(reporter, cancel), in_process=True))
    except Cancelled:
        return None
