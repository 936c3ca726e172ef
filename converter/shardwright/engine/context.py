"""Where a run works: its output folder, held by a lease, and a cluster that starts only if there is work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from shardwright.cluster import ClusterLike, connect
from shardwright.cluster.lost import WORKER_KILLED
from shardwright.cluster.memory import planned_rooms, require_room
from shardwright.cluster.options import resolve
from shardwright.engine.lease import Lease
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.progress import Amount, Reporter
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.shards.manifest import FINDINGS
from shardwright.storage import Location, io_finding

if TYPE_CHECKING:
    from shardwright.cluster.session import Session


class RunContext:
    def __init__(
        self,
        out: Location,
        cluster: ClusterLike = None,
        workers: int | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        # This raises for a wrong call, even if no cluster will be needed.
        self.cluster, _ = resolve(cluster, workers)
        self.out, self.reporter = out, reporter or Reporter()
        self._cluster, self._workers = cluster, workers
        self._lease = Lease(out)
        self._session: Session | None = None
        self._found_early: list[Finding] = []

    @contextmanager
    def opened(self, reads: Sequence[Location], *, dry_run: bool = False) -> Iterator[None]:
        """A dry run takes no lease and submits no job."""
        with io_errors_as_findings(self.out), ExitStack() as self._stack:
            if self.out.info() is not None:
                raise UsageError(f"{self.out} is a file. OUT must be a folder.")
            if not dry_run:
                self._stack.enter_context(self._lease)
            where, self._writes = (None, []) if dry_run else (self._cluster, [self.out])
            self._options, client = resolve(where, self._workers)
            self._is_running = client is not None or self._options.is_running
            self._connect = partial(
                connect, where, workers=self._workers, reporter=self.reporter, reads=reads
            )
            yield

    def also_writes(self, place: Location) -> None:
        """Name another place that the workers must be able to write to."""
        self._writes.append(place)

    @cached_property
    def expects_a_death(self) -> bool:
        """Whether a sample may have killed the last run. This time it is read only on a worker, and named."""
        findings = self.out / FINDINGS
        was_named = bool(findings.info()) and f",{WORKER_KILLED.name},".encode() in findings.read_bytes()
        return self._lease.follows_a_death or was_named

    def session(self, tasks: int, work: Amount | None = None, *, holds_gil: bool = False) -> Session:
        if self._session is None:
            connecting = self._connect(
                tasks=tasks, work=work, writes=self._writes, apart=self.expects_a_death, holds_gil=holds_gil
            )
            self._session = self._stack.enter_context(connecting)
            self._session.found(self._found_early)
        return self._session

    def require_memory(self, what: str, needed: int, samples: int) -> None:
        """Refuse work that needs more bytes for a sample than the workers have."""
        rooms = self.session(samples).rooms() if self._is_running else planned_rooms(self._options)
        require_room(rooms, what, needed, min(samples, self._options.workers or samples))

    def found(self, findings: Iterable[Finding]) -> None:
        """Findings that no task reports. The user sees them with the tasks' own."""
        self._found_early += (finding for finding in findings if not finding.is_note)
        if self._session:
            self._session.found(self._found_early)

    @property
    def findings(self) -> list[Finding]:
        """All that are known so far."""
        return self._session.findings if self._session else self._found_early

    def conclude(self, summary: str, findings: Iterable[Finding]) -> None:
        if self._session:
            self._session.conclude(summary, findings)

    @property
    def jobs(self) -> ShardJobs:
        """For looking at the input on this run's cluster."""
        return ShardJobs(self._cluster, self._workers, self.reporter, borrow=self.session)

    def confirm_lease(self) -> None:
        self._lease.confirm()


@contextmanager
def io_errors_as_findings(place: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError([io_finding(error).located(file=place)]) from error
