"""Aligning proposed pairs, where the tasks run. Each verdict is kept, so no pair is aligned twice."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache as cached
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.cluster.hierarchy import DisjointSet

from shardwright.cluster.task import TaskMeter
from shardwright.commands.duplicates.signatures import Signatures
from shardwright.geometry.alignment import UnitShape, shape_distance
from shardwright.geometry.copies import without_copies
from shardwright.geometry.signature import moments_of
from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import MemberRecord
from shardwright.reading import cache
from shardwright.reading.refs import ShardRef
from shardwright.reading.shapes import shape_in
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.reading.shards import ShardReader

Pair = tuple[int, int]

_CACHE_KIND = "verdicts3"
_PAIRS_A_TASK = 1000
_BYTES_A_TASK = 16_000_000
"""Of the shapes as they are stored. With their trees they take about eight times as much memory."""


class _Stored(NamedTuple):
    shard: ShardRef
    key: str
    members: list[MemberRecord]


class _Task(NamedTuple):
    pairs: list[Pair]
    """The most alike first."""
    samples: dict[int, _Stored]
    tolerance: float


class _Outcome(NamedTuple):
    distances: dict[Pair, float]
    damage: Sequence[Finding] = ()


class Verdicts:
    """The distances of pairs of rows, with infinity for two different shapes."""

    def __init__(self, shapes: Signatures, tolerance: float, jobs: ShardJobs) -> None:
        self._shapes, self._tolerance, self._jobs = shapes, tolerance, jobs
        self._digests = shapes.digests.tolist()
        self._known: dict[Pair, float] = {}
        # They go by the shapes' contents, and lie with the first shard, which appending does not change.
        if (stored := cache.load(shapes.shards[0], _CACHE_KIND)) and stored[1] == tolerance:
            one, other, distances = (column.to_pylist() for column in stored[0].columns)
            self._known = dict(zip(zip(one, other, strict=True), distances, strict=True))

    def get(self, pair: Pair) -> float | None:
        return self._known.get(self._key(pair))

    def decide(self, pairs: Sequence[Pair]) -> None:
        """A pair stays undecided if others have already shown that its two shapes belong together."""
        if not pairs:
            return
        for outcome in self._run(list(self._tasks(pairs))):
            if outcome.damage:
                raise DataError(outcome.damage)
            self._known |= {self._key(pair): distance for pair, distance in outcome.distances.items()}
        keys = np.array(list(self._known), np.uint64)
        table = pa.table({"one": keys[:, 0], "other": keys[:, 1], "distance": list(self._known.values())})
        cache.store(self._shapes.shards[0], _CACHE_KIND, table, self._tolerance)

    def _key(self, pair: Pair) -> Pair:
        one, other = sorted(self._digests[row] for row in pair)
        return one, other

    def _tasks(self, pairs: Sequence[Pair]) -> Iterator[_Task]:
        shapes, size = self._shapes, 0
        task = _Task([], {}, self._tolerance)
        for number, pair in enumerate(pairs, 1):
            task.pairs.append(pair)
            for row in set(pair) - task.samples.keys():
                members = [MemberRecord(**fields) for fields in shapes.table["members"][row].as_py()]
                shard = shapes.shards[shapes.shard_numbers[row]]
                task.samples[row] = _Stored(shard, shapes.table["key"][row].as_py(), members)
                size += sum(member.size for member in members)
            if size >= _BYTES_A_TASK or len(task.pairs) == _PAIRS_A_TASK or number == len(pairs):
                ones, others = np.array(task.pairs).T
                order = np.linalg.norm(shapes.values[ones] - shapes.values[others], axis=1).argsort()
                yield task._replace(pairs=[task.pairs[place] for place in order])
                task, size = _Task([], {}, self._tolerance), 0

    def _run(self, tasks: list[_Task]) -> Iterator[_Outcome]:
        if len(tasks) == 1:  # Sooner done than a cluster is started.
            yield _align(tasks[0])
            return
        shards = [replace(task.samples[task.pairs[0][0]].shard, size=_BYTES_A_TASK) for task in tasks]
        shards = [replace(shard, record=None, indexed=None) for shard in shards]
        ended = self._jobs.run(_align, tasks, shards, stage="align", findings_of=attrgetter("damage"))
        with closing(ended):
            yield from (result for _, result in ended)


def _align(task: _Task) -> _Outcome:
    meter, files = TaskMeter(), {}
    try:
        # In stored order, since a compressed shard can only be read forwards.
        for shard, rows in groupby(sorted(task.samples), lambda row: task.samples[row].shard):
            with ShardReader(shard) as reader:
                for row in rows:
                    files[row] = reader.read(task.samples[row].key, task.samples[row].members)
                    meter.advance(samples=1, bytes=sum(map(len, files[row].values())))
    except DataError as error:
        return _Outcome({}, error.findings)

    @cached
    def ready(row: int) -> UnitShape:
        shape = shape_in(files[row], task.samples[row].shard.schema)
        assert shape is not None  # These very bytes had a signature.
        moments = moments_of(shape := without_copies(shape))
        assert moments is not None
        return UnitShape(shape, moments)

    groups, distances = DisjointSet(files), {}
    for one, other in task.pairs:
        meter.advance()
        if not groups.connected(one, other):
            distance = shape_distance(ready(one), ready(other), task.tolerance)
            distances[one, other] = math.inf if distance is None else distance
            if distance is not None:
                groups.merge(one, other)
    return _Outcome(distances)
