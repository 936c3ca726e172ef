"""One stage's tasks, from the bag that holds them to the results that come back."""

from __future__ import annotations

import asyncio
import json
import re
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from dask.bag import Bag
from dask.task_spec import Task
from distributed import Client, Future, KilledWorker
from distributed.protocol.pickle import dumps

from shardwright.cluster.attempt import Counts
from shardwright.cluster.checks import Needs
from shardwright.cluster.client_parts import loop_of
from shardwright.cluster.lost import WorkerLost
from shardwright.cluster.on_worker import Order, perform, stop_run
from shardwright.cluster.tally import Tally
from shardwright.model.findings import Finding

# The scheduler gets this much at a time, so neither its memory nor its cost for a task grows with the run.
_TASKS_SUBMITTED = 1024
_BYTES_SUBMITTED = 32_000_000
_REPORTS_A_SECOND = 200
_SECONDS_TO_STOP = 120


class _Ended(NamedTuple):
    task: int
    partition: Any
    error: BaseException | None


class Run:
    """Use it from one thread. The client's thread only puts messages into its inbox."""

    def __init__(
        self,
        client: Client,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        groups: Sequence[str] | None,
        tally: Tally,
        needs: Needs | None,
        at_once: int | None,
        found: Callable[[Sequence[Finding]], None],
    ) -> None:
        self._client, self._function, self._items, self._groups = client, dumps(function), items, groups
        self._tally, self._needs, self._at_once, self._found = tally, needs, at_once, found
        self._name = f"shardwright-{uuid.uuid4().hex}"
        self._inbox = SimpleQueue[Any]()
        self._next = 0
        self._submitted: dict[int, tuple[Future[Any], int]] = {}
        self._bytes_submitted = 0
        self._watchers: set[asyncio.Task[None]] = set()
        self._suspects = deque[int]()
        self._last_sample: dict[int, str | None] = {}
        inbox = self._inbox
        client.subscribe_topic(self._name, lambda event: inbox.put(event[1]))

    @property
    def is_over(self) -> bool:
        return self._next == len(self._items) and not self._submitted and not self._suspects

    def feed(self, threads: int) -> None:
        """Submit the next tasks, if the scheduler has few left."""
        most = self._at_once or max(_TASKS_SUBMITTED, 4 * threads)

        def has_room(tasks: int, share: float) -> bool:
            is_light = self._bytes_submitted <= _BYTES_SUBMITTED * share or tasks <= 3 * threads * share
            return tasks < most * share and is_light

        orders: list[Order] = []
        if has_room(len(self._submitted), 1 if self._at_once else 0.5):
            while self._next < len(self._items) and has_room(len(self._submitted) + len(orders), 1):
                orders.append(self._order(self._next, threads))
                self._next += 1
        if not orders and not self._submitted and self._suspects:
            # All of a worker's tasks fail when it dies. Running them one at a time shows which was the cause.
            self._last_sample[self._suspects[0]] = None
            orders.append(self._order(self._suspects.popleft(), threads))
        if orders:
            self._submit(orders)

    def results(self, seconds: float) -> Iterator[tuple[int, Any]]:
        """Wait that long for a message, and yield the result in it, if it has one."""
        try:
            message = self._inbox.get(timeout=seconds)
        except Empty:
            return
        if isinstance(message, _Ended):
            yield from self._end(*message)
            return
        report = json.loads(message)
        if "suspect" in report:
            self._last_sample[report["task"]] = report["suspect"]
        elif report["task"] in self._submitted:
            self._tally.update(report["task"], Counts(*report["counts"]), report["worker"], report["sample"])
            self._found([Finding.from_json(fields) for fields in report["findings"]])

    def close(self) -> None:
        """Stop the tasks that are left, and wait until none of them can write any more."""
        futures = [future for future, _ in self._submitted.values()]
        self._submitted.clear()
        with suppress(Exception):  # The scheduler may be gone, and then the workers stop by themselves.
            if futures and self._client.status == "running":
                self._client.sync(self._stop, futures, callback_timeout=_SECONDS_TO_STOP)
            self._client.unsubscribe_topic(self._name)

    def _order(self, index: int, threads: int) -> Order:
        item = dumps(self._items[index])
        self._bytes_submitted += len(item)
        pause = max(0.2, threads / _REPORTS_A_SECOND)
        return Order(self._name, index, self._function, item, self._needs, pause, index in self._last_sample)

    def _submit(self, orders: list[Order]) -> None:
        by_group: dict[str, list[Order]] = {}
        for order in orders:
            by_group.setdefault(self._groups[order.index] if self._groups else "", []).append(order)
        graph: dict[Any, Any] = {}
        order_of: dict[Any, Order] = {}
        for group, members in by_group.items():
            bag = _bag(task_name(self._tally.stage, group), members)
            graph.update(bag.dask)
            order_of.update(zip(bag.__dask_keys__(), members, strict=True))
        priority = {key: -order.index for key, order in order_of.items()}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self._client.get(graph, list(order_of), sync=False, priority=priority.get)
        for order, future in zip(order_of.values(), futures, strict=True):
            self._submitted[order.index] = future, len(order.item)
        loop_of(self._client).add_callback(self._watch_all, [o.index for o in order_of.values()], futures)

    def _watch_all(self, indices: list[int], futures: list[Future[Any]]) -> None:
        for index, future in zip(indices, futures, strict=True):
            watcher = asyncio.create_task(self._watch(index, future))
            self._watchers.add(watcher)
            watcher.add_done_callback(self._watchers.discard)

    async def _watch(self, index: int, future: Future[Any]) -> None:
        try:
            self._inbox.put(_Ended(index, await self._client.gather(future, asynchronous=True), None))
        except BaseException as error:
            self._inbox.put(_Ended(index, None, error))
        future.release()

    def _end(self, index: int, partition: Any, error: BaseException | None) -> Iterator[tuple[int, Any]]:
        self._bytes_submitted -= self._submitted.pop(index)[1]
        if error is None:
            self._tally.finish(index, partition[0].counts)
            yield index, partition[0].result
        elif not isinstance(error, KilledWorker):
            raise error
        elif index in self._last_sample:
            self._tally.finish(index, None)
            yield index, WorkerLost(str(error.last_worker.name), self._last_sample[index])
        else:
            self._tally.pause(index)
            self._suspects.append(index)

    async def _stop(self, futures: list[Future[Any]]) -> None:
        await self._client.cancel(futures, asynchronous=True)
        await self._client.run(stop_run, self._name, on_error="ignore")


def _bag(name: str, orders: list[Order]) -> Bag:
    """A partition an order. It is built by hand, because fusion would take the tasks' names away."""
    name = f"{name}-0{uuid.uuid4().hex[1:]}"
    # Data producers wait on the scheduler until a thread is free, so late workers get their share, in order.
    tasks = [Task((name, number), perform, order, _data_producer=True) for number, order in enumerate(orders)]
    return Bag({task.key: task for task in tasks}, name, len(tasks))


def task_name(stage: str, group: str) -> str:
    """Such as `write-train`. Dask cuts a name at a hyphen that a digit follows, hence `write_fold1`."""
    words = re.findall(r"[^\W_]+", f"{stage} {group}")
    is_plain = all(word.isalpha() and not re.match("[a-f].{7}$", word) for word in words[1:])
    return ("-" if is_plain else "_").join(words)
