"""Runs a command's stages on a cluster, and reports their progress and findings."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar
from weakref import WeakSet

from distributed import Client, KilledWorker

from shardwright.cluster import page
from shardwright.cluster.checks import Needs, check_workers, posted_needs
from shardwright.cluster.fleet import Capacity, Fleet
from shardwright.cluster.graph_run import GraphRun
from shardwright.cluster.lost import WorkerLost
from shardwright.cluster.memory import Room
from shardwright.cluster.run import Run
from shardwright.cluster.running import scheduler_watched
from shardwright.cluster.status import Status
from shardwright.cluster.tally import Tally
from shardwright.model.findings import DataError, Finding
from shardwright.model.progress import Amount, Reporter
from shardwright.model.wording import format_duration
from shardwright.storage import Location

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SECONDS_A_TICK = 0.5
_SECONDS_BETWEEN_WAITING_NOTES = 60.0


@dataclass
class _Wait:
    since: float
    reason: str = ""
    told: float = 0.0


class Session:
    def __init__(
        self,
        client: Client,
        fleet: Fleet,
        reporter: Reporter,
        *,
        reads: Sequence[Location],
        writes: Sequence[Location],
        at_once: int | None,
        has_page: bool,
    ) -> None:
        self._client, self._fleet, self._reporter = client, fleet, reporter
        self._reads, self._writes, self._at_once, self._has_page = reads, writes, at_once, has_page
        self._runs = WeakSet[Generator[Any, None, None]]()
        self._status = Status(reads, writes)
        self._threads: dict[str, int] = {}
        self._ticked = 0.0
        self._waiting: _Wait | None = None

    @property
    def threads(self) -> int:
        """How many tasks the workers that are there now can run at once."""
        return sum(self._threads.values())

    @property
    def capacity(self) -> Capacity:
        """What the run can count on, with the workers that are still starting or queued."""
        processes, threads = max(self._fleet.planned, Capacity(len(self._threads), self.threads))
        return Capacity(max(processes, 1), max(min(threads, self._at_once or threads), 1))

    @property
    def findings(self) -> list[Finding]:
        """All that were found so far."""
        return self._status.findings

    def rooms(self) -> list[Room]:
        """Those of the workers that are there now and have a limit."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        return [Room(one["memory_limit"], one["nthreads"]) for one in workers if one["memory_limit"]]

    def run(
        self,
        function: Callable[[_Item], _Result],
        items: Sequence[_Item],
        *,
        stage: str,
        groups: Sequence[str] | None = None,
        files: Sequence[object] | None = None,
        total: Amount | None = None,
        findings_of: Callable[[_Result], Iterable[Finding]] = lambda _: (),
        if_lost: Callable[[_Item, Finding], _Result] | None = None,
    ) -> Generator[tuple[int, _Result], None, None]:
        """Call `function` on each item, as a bag with a partition an item. Yield (index, result) as they end.

        Tasks start in the items' order, are named after `stage` and their entry in `groups`, and may run
        twice. What one raises is raised here. Once the iterator is closed, none is running any more.

        A task that kills its workers gives a finding that names its entry in `files`. `if_lost` makes a
        result of that. Without it, the other tasks finish, and then `DataError` is raised.
        """
        total = total or Amount()
        tally = Tally(stage, replace(total, shards=total.shards or len(items)), files)

        def results() -> Generator[tuple[int, _Result], None, None]:
            lost = []
            with closing(self._results(function, items, groups, tally)) as ended:
                for index, result in ended:
                    if isinstance(result, WorkerLost):
                        self.found([finding := self._why_lost(result, files[index] if files else None)])
                        if if_lost is None:
                            lost.append(finding)
                            continue
                        result = if_lost(items[index], finding)
                    self.found(findings := list(findings_of(result)))
                    tally.with_errors += any(finding.is_error for finding in findings)
                    yield index, result
            if lost:
                raise DataError(lost)

        self._runs.add(running := results())
        return running

    def compute(
        self, *collections: Any, stage: str = "compute", total: Amount | None = None, **options: Any
    ) -> tuple[Any, ...]:
        """`dask.compute` on this cluster. If it is interrupted, it first waits for its running tasks.

        Progress is the share of the tasks that are done, shown as that share of `total` if there is one.
        """
        tally = Tally(stage, total or Amount())
        with self._stage(tally) as needs:
            run, checked = GraphRun(self._client, collections, stage, **options), set[str]()
            try:
                while not run.ends_within(_SECONDS_A_TICK):
                    tally.estimate(*run.tasks())
                    self._reporter.progress(stage, tally.done, tally.total)
                    self._tick()
                    # These tasks do not check their worker as ours do, so new workers are checked from here.
                    if needs and not checked >= self._threads.keys():
                        checked |= self._threads.keys()
                        check_workers(self._client, needs)
                results = run.results()
            except BaseException:
                run.stop()
                raise
            tasks = max(run.tasks()[1], 1)
            tally.estimate(tasks, tasks)
            self._reporter.progress(stage, tally.done, tally.total)
            return results

    def found(self, findings: Iterable[Finding]) -> None:
        """Pass findings on to the reporter and the dashboard."""
        if new := self._status.add(findings):
            self._reporter.found(new)

    def conclude(self, summary: str, findings: Iterable[Finding]) -> None:
        """Have the dashboard show the run's result, and its findings in place of those found on the way."""
        self._status.summary = summary
        self._status.replace(findings)

    def wait_until_ready(self) -> None:
        """Wait for a first worker, and check all that are there."""
        while not self._count_threads():
            self._tick()
            time.sleep(0.05)
        with self._needs() as needs:
            if needs:
                check_workers(self._client, needs)
        self._show()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for results in list(self._runs):
            results.close()
        self._status.end(error)
        self._show(wait=True)

    def _results(
        self, function: Callable[[Any], Any], items: Sequence[Any], groups: Sequence[str] | None, tally: Tally
    ) -> Generator[tuple[int, Any], None, None]:
        with (
            self._stage(tally) as needs,
            closing(
                Run(self._client, function, items, groups, tally, needs, self._at_once, self.found)
            ) as run,
        ):
            while not run.is_over:
                run.feed(self.threads)
                self._tick()
                ended = list(run.results(_SECONDS_A_TICK))
                self._reporter.progress(tally.stage, tally.done, tally.total)
                yield from ended

    def _why_lost(self, lost: WorkerLost, file: object = None) -> Finding:
        return lost.finding(file, ran_out_of_time=self._fleet.ran_out_of_time(lost.worker))

    @contextmanager
    def _stage(self, tally: Tally) -> Iterator[Needs | None]:
        self._status.stages.append(tally)
        self._reporter.progress(tally.stage, tally.done, tally.total)
        with self._needs() as needs, self._explained(needs):
            try:
                yield needs
            finally:
                tally.end()
                self._show()

    def _needs(self) -> AbstractContextManager[Needs | None]:
        return nullcontext() if self._fleet.is_here else posted_needs(self._reads, self._writes)

    @contextmanager
    def _explained(self, needs: Needs | None) -> Iterator[None]:
        """Turn a lost scheduler, a dead worker or an unfit worker into a `DataError`."""
        try:
            with scheduler_watched(self._client):
                yield
        except KilledWorker as error:
            raise DataError([self._why_lost(WorkerLost(str(error.last_worker.name)))]) from None
        except DataError:
            raise
        except Exception:
            if needs:
                check_workers(self._client, needs)
            raise

    def _count_threads(self) -> int:
        self._threads = self._fleet.threads(self._client)
        return self.threads

    def _tick(self) -> None:
        now = time.monotonic()
        if now - self._ticked < _SECONDS_A_TICK:
            return
        self._ticked = now
        self._fleet.tend()
        if self._count_threads():
            self._waiting = None
        else:
            self._tell_of_waiting(now)
        self._show()

    def _tell_of_waiting(self, now: float) -> None:
        self._waiting = wait = self._waiting or _Wait(since=now)
        reason = self._fleet.why_waiting()
        if reason and (reason != wait.reason or now - wait.told >= _SECONDS_BETWEEN_WAITING_NOTES):
            is_again, wait.reason, wait.told = reason == wait.reason, reason, now
            self._reporter.note(f"{reason} [{format_duration(now - wait.since)}]" if is_again else reason)

    def _show(self, *, wait: bool = False) -> None:
        if self._has_page:
            waiting = None if self._threads else self._fleet.why_waiting()
            page.publish(self._client, self._status.to_json(list(self._threads.values()), waiting), wait=wait)
