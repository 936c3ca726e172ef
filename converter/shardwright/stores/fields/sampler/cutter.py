"""Turns positions into a batch: reads the windows, normalises them and splits them into tokens."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.reading.loader.ranks import loader_worker
from shardwright.stores.fields.format.boxes import Boxes, Indices
from shardwright.stores.fields.format.chunks import for_each
from shardwright.stores.fields.format.store import FieldStore
from shardwright.stores.fields.sampler.batch import FieldBatch, Floats
from shardwright.stores.fields.sampler.positions import Positions
from shardwright.stores.fields.sampler.request import Field, Layer, Window
from shardwright.stores.fields.sampler.tokens import as_tokens, token_infos

_LOCAL_THREADS = 4
_REMOTE_THREADS = 16
_MEAN_AND_DEVIATION = (range(2),)


class _Extent(NamedTuple):
    """One window's indices."""

    steps: Indices
    rows: Indices
    columns: Indices
    months: Indices
    month_of_step: NDArray[np.intp]
    """Counted within `months`."""


class _Slab(NamedTuple):
    """One window of one layer."""

    field: Field
    tokens: Floats
    extent: _Extent
    statistics: Floats | None

    def mean_and_deviation(self) -> tuple[Floats, Floats]:
        """Shaped to broadcast over the window's points."""
        assert self.statistics is not None
        months = len(self.statistics)
        table = self.statistics.reshape(
            months, 2, *(self.statistics.shape[-2:] if self.field.is_local else (1, 1))
        )
        # A constant has nothing to scale. Dividing by 1 keeps its values finite, and can be undone.
        mean, deviation = table[:, 0], np.where(table[:, 1] == 0, np.float32(1), table[:, 1])
        which = self.extent.month_of_step
        return (mean, deviation) if months == 1 else (mean[which], deviation[which])


@dataclass(frozen=True)
class Cutter:
    store: FieldStore
    fields: list[Field]
    window: Window
    threads: int | None

    def cut(self, positions: Positions, epoch: int, number: int) -> FieldBatch:
        grid, window = self.store.grid, self.window
        steps = positions.last_steps[:, None] + np.arange(-window.reach, 1, window.stride)
        rows = positions.first_rows[:, None] + np.arange(window.rows)
        columns = (positions.first_columns[:, None] + np.arange(window.columns)) % len(grid.lons)
        extents = list(map(self._extent, steps, rows, columns))
        sources = [
            np.empty((len(field.layers), len(positions), *field.tokens, *field.token_size), np.float32)
            for field in self.fields
        ]
        plan = _Plan(self.store)
        slabs = [
            slab
            for field, source in zip(self.fields, sources, strict=True)
            for slab in plan.slabs(field, source, extents, with_data=True)
        ]
        threads = self._threads()
        with self.store.unchanged():
            plan.read(threads)
        for_each(self._tokenise, slabs, threads)
        times, lats, lons = grid.times[steps], grid.lats[rows], grid.lons[columns]
        infos = [token_infos(field, times, lats, lons, grid.res[0]) for field in self.fields]
        centres = positions.centres.copy()
        return FieldBatch(
            sources, infos, times, lats, lons, steps, rows, columns, centres, grid.res, epoch, number
        )

    def denormalize(self, batch: FieldBatch, field: Field, values: Floats) -> None:
        """Turn tokens back into the store's units, in place."""
        extents = list(map(self._extent, batch.time_idx, batch.lat_idx, batch.lon_idx))
        plan = _Plan(self.store)
        slabs = list(plan.slabs(field, values, extents, with_data=False))
        with self.store.unchanged():
            plan.read(self._threads())
        for slab in slabs:
            if slab.statistics is not None:
                mean, deviation = (
                    as_tokens(np.broadcast_to(each, self.window[:3]), field)
                    for each in slab.mean_and_deviation()
                )
                slab.tokens[...] = slab.tokens * deviation + mean

    def check_statistics(self, last_steps: NDArray[np.int64]) -> None:
        """Refuse windows in months that have none."""
        grid = self.store.grid
        month = int(grid.months(last_steps.max(keepdims=True))[0])
        for path in {layer.statistics for field in self.fields for layer in field.layers}:
            if path and month >= (months := self.store.reader(path).shape[0]):
                wanted = grid.first_month + np.timedelta64(month, "M")
                raise UsageError(
                    f"{self.store.name} has no statistics for {wanted}: `{path}` has "
                    f"{months} months from {grid.first_month}. Ask for earlier times, or add the months."
                )

    def _extent(
        self, steps: NDArray[np.int64], rows: NDArray[np.int64], columns: NDArray[np.int64]
    ) -> _Extent:
        months, month_of_step = np.unique(self.store.grid.months(steps), return_inverse=True)
        west, east, width = int(columns[0]), int(columns[-1]), len(self.store.grid.lons)
        return _Extent(
            (range(steps[0], steps[-1] + 1, self.window.stride),),
            (range(rows[0], rows[-1] + 1),),
            (range(west, east + 1),) if west <= east else (range(west, width), range(east + 1)),
            tuple(range(month, month + 1) for month in months.tolist()),
            month_of_step,
        )

    def _tokenise(self, slab: _Slab) -> None:
        # The points were read into the memory that their tokens take, so a batch is never held twice.
        stored = slab.tokens.reshape(self.window[:3])
        if slab.statistics is None:
            points = stored.copy()
        else:
            mean, deviation = slab.mean_and_deviation()
            points = stored - mean
            points /= deviation
        slab.tokens[...] = as_tokens(points, slab.field)

    def _threads(self) -> int:
        if self.threads:
            return self.threads
        if not self.store.is_local:
            return _REMOTE_THREADS
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return 1 if loader_worker() else min(cores, _LOCAL_THREADS)


class _Plan:
    """All that one batch needs of each array, so that fields and windows share the chunks they touch."""

    def __init__(self, store: FieldStore) -> None:
        self._store = store
        self._boxes: dict[str, Boxes] = {}
        self._statistics: dict[tuple[str, tuple[Indices, ...]], Floats] = {}

    def slabs(
        self, field: Field, source: Floats, extents: list[_Extent], *, with_data: bool
    ) -> Iterator[_Slab]:
        for layer, windows in zip(field.layers, source, strict=True):
            for tokens, extent in zip(windows, extents, strict=True):
                if with_data:
                    self._of(layer.data).add(
                        extent.steps, *_at(layer), extent.rows, extent.columns, out=tokens
                    )
                yield _Slab(field, tokens, extent, self._statistics_of(field, layer, extent))

    def read(self, threads: int) -> None:
        for boxes in self._boxes.values():
            boxes.fill(threads)

    def _statistics_of(self, field: Field, layer: Layer, extent: _Extent) -> Floats | None:
        if layer.statistics is None:
            return None
        area = (extent.rows, extent.columns) if field.is_local else ()
        axes = (extent.months, _MEAN_AND_DEVIATION, *_at(layer), *area)
        if (key := (layer.statistics, axes)) not in self._statistics:
            self._statistics[key] = self._of(layer.statistics).add(*axes)
        return self._statistics[key]

    def _of(self, path: str) -> Boxes:
        if path not in self._boxes:
            self._boxes[path] = Boxes(self._store.reader(path))
        return self._boxes[path]


def _at(layer: Layer) -> list[Indices]:
    return [(range(index, index + 1),) for index in layer.position]
