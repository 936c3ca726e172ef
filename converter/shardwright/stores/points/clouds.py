"""Where a block's clouds come from, and how a shard task gets them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.npy import decode_npy
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.model.sample import POINTS, Sample
from shardwright.sources.base import CloudsApart, Entry, SampleReader
from shardwright.storage import Location, io_finding
from shardwright.stores.points.format import UNREADABLE, open_array

UNEVEN_CLOUDS = FindingKind(
    "uneven-clouds",
    Severity.ERROR,
    "A Zarr point store needs a cloud of one size from every sample.",
    "Give them one size with --points N. To do without the store, leave out --zarr and delete it.",
)
_ROWS_A_READ = 32


def from_source(
    reader: CloudsApart, entries: Sequence[Entry | None], points: int, model: str, skips: bool
) -> NDArray[np.float32]:
    """A row stays NaN if its cloud is bad. The shard task then meets the fault, and reports it."""
    clouds = np.full((len(entries), points, 3), np.nan, np.float32)
    for row, entry in enumerate(entries):
        if entry and (cloud := sound_cloud(reader, entry)) is not None:
            if len(cloud) == points:
                clouds[row] = cloud
            elif not skips:  # With skipping, one of the two samples may yet be left out.
                cause = f"it has {len(cloud):,} points, and {model} has {points:,}"
                raise UNEVEN_CLOUDS.error(cause, sample=entry.id)
    return clouds


def sound_cloud(reader: CloudsApart, entry: Entry) -> NDArray[np.float32] | None:
    try:
        return reader.read_cloud(entry)
    except (DataError, OSError, MemoryError):
        return None


def from_shards(reader: SampleReader, entries: Sequence[Entry], points: int) -> NDArray[np.float32]:
    clouds = np.empty((len(entries), points, 3), np.float32)
    for row, entry in enumerate(entries):
        try:
            member = reader.read(entry).members[POINTS]
        except OSError as error:
            raise DataError([io_finding(error, sample=entry.id)]) from None
        cloud = (
            decode_npy(member) if isinstance(member, bytes | bytearray | memoryview) else np.asarray(member)
        )
        if (cloud.shape, cloud.dtype) != (clouds.shape[1:], clouds.dtype):
            raise UNEVEN_CLOUDS.error(f"its cloud is {cloud.dtype} of shape {cloud.shape}", sample=entry.id)
        clouds[row] = cloud
    return clouds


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
