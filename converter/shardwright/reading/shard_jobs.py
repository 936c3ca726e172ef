"""A task for each of some existing shards: on Dask, unless a cluster would take longer to start."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeVar

from shardwright.cluster import ClusterLike, ClusterOptions, connect
from shardwright.cluster.options import resolve
from shardwright.model.findings import Finding
from shardwright.model.progress import Amount, Reporter
from shardwright.reading.refs import ShardRef

if TYPE_CHECKING:
    from shardwright.cluster.session import Session

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

SMALL_JOB_BYTES = 32_000_000
SMALL_JOB_SAMPLES = 10_000
"""For a job that reads only headers."""


class ShardJobs:
    def __init__(
        self,
        cluster: ClusterLike = None,
        workers: int | None = None,
        reporter: Reporter | None = None,
        *,
        in_process: bool = False,
        borrow: Callable[[int, Amount], Session] | None = None,
    ) -> None:
        """`borrow` gives the cluster of a command that has more to do on it, given the tasks and work."""
        self._in_process, self._borrow = in_process, borrow
        self._options, self._client = resolve(cluster, workers)
        self.reporter = reporter or Reporter()
        self._stack: ExitStack | None = None
        self._session: Session | None = None

    @contextmanager
    def on_one_cluster(self) -> Iterator[None]:
        """Keep the cluster that one run starts for the later runs, so that a queue is waited for once."""
        if self._stack:
            yield
            return
        try:
            with ExitStack() as self._stack:
                yield
        finally:
            self._stack = self._session = None

    def run(
        self,
        function: Callable[[_Item], _Result],
        items: Sequence[_Item],
        shards: Sequence[ShardRef],
        *,
        stage: str,
        findings_of: Callable[[_Result], Sequence[Finding]],
        headers_only: bool = False,
        if_lost: Callable[[_Item, Finding], _Result] | None = None,
    ) -> Generator[tuple[int, _Result], None, None]:
        """Yield (index, result) as tasks end. `shards` has the shard that each item stands for."""
        counts = [shard.samples for shard in shards]
        samples = 0 if None in counts else sum(filter(None, counts))
        total = Amount(len(shards), samples, 0 if headers_only else sum(shard.size for shard in shards))
        if not items or self._in_process or self._is_small(shards, samples if headers_only else 0):
            self.reporter.progress(stage, Amount(), Amount(shards=len(items)))
            for index, item in enumerate(items):
                result = function(item)
                if findings := findings_of(result):
                    self.reporter.found(findings)
                self.reporter.progress(stage, Amount(shards=index + 1), Amount(shards=len(items)))
                yield index, result
            return
        reads = list({shard.split: shard.location for shard in shards}.values())
        cluster, workers = self._client or self._options, self._options.workers
        with ExitStack() as own:
            connecting = connect(
                cluster, workers=workers, tasks=len(items), work=total, reporter=self.reporter, reads=reads
            )
            session = self._borrow(len(items), total) if self._borrow else self._session
            session = session or (self._stack or own).enter_context(connecting)
            self._session = session if self._stack else None
            yield from session.run(
                function,
                items,
                stage=stage,
                groups=[shard.split for shard in shards],
                files=[shard.location for shard in shards],
                total=total,
                findings_of=findings_of,
                if_lost=if_lost,
            )

    def _is_small(self, shards: Sequence[ShardRef], headers: int) -> bool:
        """A job needs no cluster only if it is small, its shards are local, and none was asked for."""
        if self._client or self._options != ClusterOptions() or not all(s.location.is_local for s in shards):
            return False
        if 0 < headers <= SMALL_JOB_SAMPLES and all(s.has_plain_name for s in shards):
            return True
        return sum(shard.size for shard in shards) <= SMALL_JOB_BYTES
