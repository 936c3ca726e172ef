"""Two samples through the steps, to learn what a user's function makes of them, and how long that takes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.npy import member_sizes
from shardwright.engine.computed import SampleSizes
from shardwright.engine.observed import ObservedSchema
from shardwright.engine.prepare import prepare
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import DataError
from shardwright.model.schema import Schema
from shardwright.sources.base import Entry

PROBED = 2


class Probe(NamedTuple):
    schema: Schema = Schema()
    sizes: Sequence[SampleSizes] = ()
    seconds: float | None = None
    """Of the quicker sample, since the first also waits for code to be loaded."""


def probe(recipe: Recipe, entries: Sequence[Entry]) -> Probe:
    """The task. A sample that fails here is reported by its shard's task."""
    meter, observed, sizes, seconds = TaskMeter(), ObservedSchema(), [], []
    for entry in entries:
        started = time.perf_counter()
        result = prepare(replace(recipe, members=None), meter, entry)
        if not isinstance(result, DataError):
            seconds.append(time.perf_counter() - started)
            for sample, _ in result:
                observed.add(sample)
            sizes.append([(sample.key, recipe.chosen(member_sizes(sample.members))) for sample, _ in result])
    return Probe(observed.schema(), sizes, min(seconds, default=None))
