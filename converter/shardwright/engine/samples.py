"""What a run finds out about its samples before it writes: their sizes, and the members that steps make."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from shardwright.cluster import in_order
from shardwright.cluster.options import SAMPLES_WORTH_PROCESSES
from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.codecs.npy import member_sizes
from shardwright.engine.arrange import Size
from shardwright.engine.computed import Computed, SampleSizes, compute_part
from shardwright.engine.context import RunContext
from shardwright.engine.prepare import prepare
from shardwright.engine.probe import PROBED, Probe, probe
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import DataError
from shardwright.model.progress import Amount
from shardwright.model.sample import MemberSize
from shardwright.model.schema import Schema
from shardwright.shards.shard_format import ShardFormat
from shardwright.sources.base import Catalog, Entry

if TYPE_CHECKING:
    from shardwright.cluster.session import Session

_ENTRIES_A_TASK = 200
_PARTS_FOR_BALANCE = 64
_LOOKS = 8


class Samples:
    def __init__(self, catalog: Catalog, recipe: Recipe, context: RunContext, *, dry_run: bool) -> None:
        self._catalog, self._planned, self._context, self._dry_run = catalog, recipe, context, dry_run
        self._computed: dict[tuple[str, str], Computed] = {}

    @cached_property
    def recipe(self) -> Recipe:
        """The recipe for tasks. Asking for it may run a user's function, so ask only when there is work."""
        recipe = self._planned
        if not recipe.pipeline.has_functions:
            return recipe
        return replace(recipe, pipeline=recipe.pipeline.informed(recipe.source_schema, self._probe.schema))

    @property
    def schema(self) -> Schema:
        """The members that will be written, with those that a look at two samples shows."""
        schema = self._planned.schema
        if not schema.is_open:
            return schema
        schema = schema.with_members(self._probe.schema).only(self._probe.schema or schema)
        return schema.only(self._planned.chosen(dict(schema)))

    def computed(self, entries: Iterable[Entry]) -> list[Computed | None]:
        return [self._computed.get(entry[:2]) for entry in entries]

    def session(self, tasks: int, entries: Sequence[Entry]) -> Session:
        """The run's cluster. A local one is shaped for these entries, if they are enough to matter."""
        if self._planned.has_given_steps:
            if (heaviest := max(self._planned.pipeline.steps, key=lambda step: step.memory())).memory():
                self._context.require_memory(f"The step {heaviest.title}", heaviest.memory(), len(entries))
            # Samples with steps are shared out in parts, so each of them may be a task.
            tasks = tasks if self._dry_run else max(tasks, len(entries))
            return self._context.session(tasks, holds_gil=self._planned.pipeline.has_functions)
        if len(entries) < SAMPLES_WORTH_PROCESSES:
            return self._context.session(tasks)
        size = round(self.mean_size(entries, _LOOKS) * len(entries))
        return self._context.session(tasks, Amount(samples=len(entries), bytes=size))

    def sizes(self, entries: Sequence[Entry]) -> list[Size | None]:
        """From headers where the source and the steps allow, and otherwise by making every sample."""
        recipe = self._planned
        if recipe.has_given_steps and self._dry_run:
            return [None if entry.problems else self._probed_size for entry in entries]
        if recipe.has_given_steps:
            return self.compute(entries)
        if self.knows_sizes or (len(entries) <= _ENTRIES_A_TASK and not self._context.expects_a_death):
            return _sizes(recipe, entries)
        parts = _parts(entries, _ENTRIES_A_TASK)
        session = self._context.session(len(parts))
        results = session.run(
            partial(_sizes, recipe),
            parts,
            stage="size",
            # A part that kills its worker counts as empty here. Its shard's task will name the sample.
            if_lost=lambda part, _: list[Size | None]([None] * len(part)),
        )
        return [size for part in in_order(results) for size in part]

    def compute(self, entries: Sequence[Entry]) -> list[Size | None]:
        """Make these samples now, in many small tasks, and keep them for the shards' tasks."""
        if not (waiting := [entry for entry in entries if not entry.problems]):
            return [None] * len(entries)
        # The parts depend on the entries alone, so that a rerun on another cluster finds their files.
        parts = _parts(waiting, min(_ENTRIES_A_TASK, -(-len(waiting) // _PARTS_FOR_BALANCE)))
        task, sizes = partial(compute_part, self.recipe, self._context.out), {}
        total = Amount(samples=len(waiting))
        results = self.session(len(parts), waiting).run(task, parts, stage="compute", total=total)
        for part, result in zip(parts, in_order(results), strict=True):
            for entry, (computed, own) in zip(part, result, strict=True):
                self._computed[entry[:2]], sizes[entry[:2]] = computed, _size(self._planned.format, own)
        return [sizes.get(entry[:2]) for entry in entries]

    def mean_size(self, entries: Sequence[Entry], looks: int) -> float:
        """An estimate from a few samples, spread evenly. It is 0 where a look would cost too much."""
        if self._planned.has_given_steps:
            return self._probed_size.added if self._dry_run and self._probed_size else 0.0
        if self._context.expects_a_death:
            return 0.0
        sizes = [
            size.added for size in _sizes(self._planned, entries[:: max(1, len(entries) // looks)]) if size
        ]
        return sum(sizes) / len(sizes) if sizes else 0.0

    def core_seconds(self, samples: int) -> float | None:
        """An estimate for a dry run, from two samples of about the mean size."""
        return self._probe.seconds and self._probe.seconds * samples if samples else 0.0

    @property
    def knows_sizes(self) -> bool:
        recipe = self._planned
        return recipe.reader.knows_sizes and recipe.pipeline.sizes({}, recipe.source_schema) is not None

    @cached_property
    def _probed_size(self) -> Size | None:
        sizes = [size for own in self._probe.sizes if (size := _size(self._planned.format, own))]
        return sizes[0]._replace(added=sum(size.added for size in sizes) // len(sizes)) if sizes else None

    @cached_property
    def _probe(self) -> Probe:
        entries = [entry for split in self._catalog.splits.values() for entry in split if not entry.problems]
        if not entries:
            return Probe()
        chosen = entries[:PROBED]
        if self._dry_run:
            mean = sum(entry.size for entry in entries) / len(entries)
            chosen = heapq.nsmallest(PROBED, entries, key=lambda entry: abs(entry.size - mean))
        task = partial(probe, replace(self._planned, geometry=self._planned.geometry and self._dry_run))
        if self._dry_run and not self._planned.has_given_steps:
            return task(chosen)
        session = self.session(1, entries)
        return in_order(session.run(task, [chosen], stage="probe", if_lost=lambda *_: Probe()))[0]


@dataclass(frozen=True, slots=True)
class _ShardSize:
    format: ShardFormat
    key: str
    members: dict[str, MemberSize]

    def __call__(self, samples_size: int) -> int:
        return self.format.shard_size(samples_size, self.key, self.members)


def _parts(entries: Sequence[Entry], size: int) -> list[Sequence[Entry]]:
    return [entries[start : start + size] for start in range(0, len(entries), size)]


def _size(shard_format: ShardFormat, samples: SampleSizes) -> Size | None:
    if not samples:
        return None
    added = sum(shard_format.sample_size(key, members) for key, members in samples)
    return Size(added, _ShardSize(shard_format, *samples[0]), len(samples))


def _sizes(recipe: Recipe, entries: Sequence[Entry]) -> list[Size | None]:
    size = partial(_entry_size, replace(recipe, geometry=False))
    return list(prefetch_map(size, entries, waits_on_network=recipe.prefetches))


def _entry_size(recipe: Recipe, entry: Entry) -> Size | None:
    """None for a bad sample. Its shard's task reports it, along with every other."""
    reader, pipeline, schema = recipe.reader, recipe.pipeline, recipe.source_schema
    if entry.problems:
        return None
    try:
        if pipeline.sizes({}, schema) is not None and (sizes := pipeline.sizes(reader.sizes(entry), schema)):
            return _size(recipe.format, [(reader.key(entry), recipe.chosen(sizes))])
    except (DataError, OSError, MemoryError):
        return None
    if isinstance(result := prepare(recipe, TaskMeter(), entry), DataError):
        return None
    return _size(recipe.format, [(sample.key, member_sizes(sample.members)) for sample, _ in result])
