"""A dataset as a Dask bag or DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, cast

import dask
import dask.bag

from shardwright.model.findings import UsageError
from shardwright.reading.decoding import KEY, URL, SampleDict
from shardwright.reading.reading import IndexedSample, Reading
from shardwright.reading.refs import ShardRef

if TYPE_CHECKING:
    import dask.dataframe
    import pandas as pd

PARTITION_BYTES = 128_000_000

_SAMPLES_FOR_META = 32
_DTYPES: dict[frozenset[type], str] = {
    frozenset({bool}): "boolean",
    frozenset({int}): "Int64",
    frozenset({float}): "float64",
    frozenset({int, float}): "float64",
    frozenset({str}): "string",
}
_TYPES = {"boolean": (bool,), "Int64": (int,), "float64": (int, float), "string": (str,)}

Parts = Iterable[tuple[ShardRef, Iterable[IndexedSample] | None]]


class _Partition:
    """What one task reads. Not a tuple, which Dask would search for keys and tasks."""

    def __init__(self, reading: Reading, shard: ShardRef, places: list[IndexedSample] | None) -> None:
        self.reading, self.shard, self.places = reading, shard, places

    def samples(self) -> Iterator[SampleDict]:
        return replace(self.reading).shard(self.shard, self.places)


def to_bag(reading: Reading, parts: Parts) -> dask.bag.Bag:
    partitions = _partitions(reading, parts)
    return cast(dask.bag.Bag, dask.bag.from_sequence(partitions, partition_size=1).map_partitions(_read))


def to_dataframe(reading: Reading, parts: Parts, meta: Mapping[str, Any] | None) -> dask.dataframe.DataFrame:
    import dask.dataframe

    partitions = _partitions(reading, parts)
    guessed = meta is None
    if meta is None:
        # Skipped samples are reported when the frame is computed, so not here too.
        quiet = reading if reading.on_error == "fail" else replace(reading, on_error=id, skipped=[])
        first = _samples(_Partition(quiet, part.shard, part.places) for part in partitions)
        meta = _guess_meta(islice(first, _SAMPLES_FOR_META))
    framing = _Framing(dict(meta), guessed)
    # Dask would otherwise turn every array and dict into text.
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dask.dataframe.from_map(framing, partitions, meta=framing.of([]), label="read-shard")
    return cast(dask.dataframe.DataFrame, frame)


def _partitions(reading: Reading, parts: Parts) -> list[_Partition]:
    partitions = []
    for shard, places in parts:
        if places is None or not shard.has_plain_name:
            partitions.append(_Partition(reading, shard, None if places is None else list(places)))
            continue
        run: list[IndexedSample] = []
        size = 0
        for place in places:
            if size >= PARTITION_BYTES:
                partitions.append(_Partition(reading, shard, run))
                run, size = [], 0
            run.append(place)
            size += sum(member.size for member in place.members if reading.wants(member.suffix))
        partitions.append(_Partition(reading, shard, run))
    return partitions


def _samples(partitions: Iterable[_Partition]) -> Iterator[SampleDict]:
    return chain.from_iterable(partition.samples() for partition in partitions)


def _read(partitions: Iterable[_Partition]) -> list[SampleDict]:
    # Two tasks may get this result, and an iterator would be empty for the second.
    return list(_samples(partitions))


def _kind(value: Any) -> type:
    """An integer too large for a column of numbers is just an object."""
    return object if type(value) is int and not -(2**63) <= value < 2**63 else type(value)


def _guess_meta(samples: Iterable[SampleDict]) -> dict[str, str]:
    types: dict[str, set[type]] = {}
    for sample in samples:
        for name, value in sample.items():
            types.setdefault(name, set()).add(_kind(value))
    meta = {name: _DTYPES.get(frozenset(seen - {type(None)}), "object") for name, seen in types.items()}
    return meta or dict.fromkeys([KEY, URL], "string")


class _Framing:
    def __init__(self, meta: dict[str, Any], guessed: bool) -> None:
        self._meta, self._guessed = meta, guessed

    def __call__(self, partition: _Partition) -> pd.DataFrame:
        return self.of(list(partition.samples()))

    def of(self, samples: list[SampleDict]) -> pd.DataFrame:
        import numpy as np
        import pandas as pd

        if self._guessed:
            for sample in samples:
                self._check(sample)
        columns = {}
        for name, dtype in self._meta.items():
            cells = np.fromiter((sample.get(name) for sample in samples), object, len(samples))
            columns[name] = pd.Series(cells, dtype=object).astype(dtype)
        return pd.DataFrame(columns)

    def _check(self, sample: SampleDict) -> None:
        """A guess from the first samples must not drop or change a later value."""
        for name, value in sample.items():
            dtype = self._meta.get(name)
            if dtype is None or (value is not None and _kind(value) not in _TYPES.get(dtype, [_kind(value)])):
                raise UsageError(
                    f"The sample {sample.get(KEY)!r} has a {type(value).__name__} as {name!r}, unlike the"
                    f" first samples. Name the columns: to_dataframe(meta={self._meta | {name: 'object'}})."
                )
