"""Where a block's clouds come from, and how a shard task gets them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.npy import decode_npy
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import DataError
from shardwright.model.sample import ROW_MISMATCH, Sample
from shardwright.model.schema import POINTS, Schema
from shardwright.sources.base import CloudsApart, Entry, SampleReader
from shardwright.steps.pipeline.pipeline import Pipeline
from shardwright.steps.resample import Resample
from shardwright.storage import Location, io_finding
from shardwright.stores.points.contents import UNFIT_CLOUDS
from shardwright.stores.points.format import UNREADABLE, open_array
from shardwright.stores.points.layout import CLOUDS, Cut, PointArray, Span

_ROWS_A_READ = 32


def apart(recipe: Recipe) -> CloudsApart | None:
    """A reader of the finished samples whose clouds can be had alone, if source and steps allow one."""
    reader, pipeline = recipe.reader, recipe.pipeline
    if not (isinstance(reader, CloudsApart) and reader.gathers):
        return None
    if not all(isinstance(step, Resample) for step in pipeline.steps):
        return None
    return _Resampled(reader, pipeline, recipe.source_schema) if pipeline.steps else reader


class _Resampled(CloudsApart):
    def __init__(self, source: CloudsApart, pipeline: Pipeline, schema: Schema) -> None:
        self._source, self._pipeline, self._schema = source, pipeline, schema
        self.waits_on_network = source.waits_on_network

    def read(self, entry: Entry) -> Sample:
        return self.read_around(entry, None)

    def read_cloud(self, entry: Entry) -> NDArray[np.float32]:
        alone = Sample(
            entry.id, self.key(entry), {POINTS: self._source.read_cloud(entry)}, schema=self._schema
        )
        return self._pipeline.run(alone, TaskMeter())[0].array(POINTS)

    def read_around(self, entry: Entry, cloud: NDArray[np.float32] | None) -> Sample:
        if cloud is not None:
            return self._source.read_around(entry, cloud)
        return self._pipeline.run(self._source.read(entry), TaskMeter())[0]


def from_source(reader: CloudsApart, entries: Sequence[Entry | None], points: int) -> NDArray[np.float32]:
    """A row stays NaN if its cloud is bad or of another size. The shard's task then reads the source."""
    clouds = np.full((len(entries), points, 3), np.nan, np.float32)
    for row, entry in enumerate(entries):
        if entry and (cloud := sound_cloud(reader, entry)) is not None and len(cloud) == points:
            clouds[row] = cloud
    return clouds


def sound_cloud(reader: CloudsApart, entry: Entry) -> NDArray[np.float32] | None:
    try:
        return reader.read_cloud(entry)
    except (DataError, OSError, MemoryError):
        return None


def from_shards(
    reader: SampleReader,
    entries: Sequence[Entry],
    sizes: Sequence[int],
    array: PointArray,
    cut: Cut,
    span: Span,
) -> NDArray[Any]:
    """One file's rows of an array. `sizes` are those of the entries' clouds."""
    block, at = np.empty((span.rows, *cut.inner, *array.row), array.dtype), -span.skipped
    for entry, size in zip(entries, sizes, strict=True):
        try:
            member = reader.read(entry).members[array.member]
        except OSError as error:
            raise DataError([io_finding(error, sample=entry.id)]) from None
        values = decode_npy(member) if isinstance(member, bytes | bytearray | memoryview) else member
        if (values.shape, values.dtype) != ((size, *array.row), block.dtype):
            cause = f"it is {values.dtype} of shape {values.shape}, not {block.dtype} of {(size, *array.row)}"
            raise (UNFIT_CLOUDS if array == CLOUDS else ROW_MISMATCH).error(
                cause, sample=entry.id, member=array.member
            )
        rows = values[None] if cut.points else values
        block[max(at, 0) : at + len(rows)] = rows[max(-at, 0) : span.rows - at]
        at += len(rows)
    return block


class GatheredReader(SampleReader):
    """Reads one shard's samples, taking their clouds from the store."""

    def __init__(self, source: CloudsApart, root: Location, split: str, rows: Mapping[str, int]) -> None:
        self._source, self._root, self._split, self._rows = source, root, split, rows
        self.waits_on_network = source.waits_on_network
        self._array = lru_cache(1)(lambda: open_array(root, split, "points"))
        self._batch = lru_cache(4)(self._read_batch)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source, self._root, self._split, self._rows)

    def read(self, entry: Entry) -> Sample:
        batch, place = divmod(self._rows[entry.id], _ROWS_A_READ)
        clouds = self._batch(batch)
        if clouds is None or np.isnan(clouds[place, 0, 0]):
            return self._source.read(entry)
        return self._source.read_around(entry, clouds[place])

    def key(self, entry: Entry) -> str:
        return self._source.key(entry)

    def _read_batch(self, batch: int) -> NDArray[np.float32] | None:
        try:
            return np.asarray(self._array()[batch * _ROWS_A_READ : (batch + 1) * _ROWS_A_READ])
        except (OSError, *UNREADABLE):
            return None
