"""Opens a store of fields, and checks that its parts agree. No field is read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.store import Store
from zarr.errors import ContainsArrayError, NodeNotFoundError
from zarr.storage import LocalStore

from shardwright.model.findings import DataError, UsageError
from shardwright.storage import Location, PathLike, locate
from shardwright.storage.zarr_store import zarr_store
from shardwright.stores.fields.format.chunks import ChunkReader
from shardwright.stores.fields.format.grid import Grid, decode_times
from shardwright.stores.fields.format.missing import missing_marker
from shardwright.stores.fields.format.problems import BAD_FIELD_STORE, UNFINISHED_FIELD_STORE, reading
from shardwright.stores.fields.format.record import RechunkRecord, has_record, read_record
from shardwright.stores.replaced import STORE_REPLACED

StoreLike: TypeAlias = PathLike | zarr.Group | Store

AXES = {
    "data": ("time", "field", "level", "row", "column"),
    "data_sfc": ("time", "surface field", "row", "column"),
    "normalization/norm": ("month", "statistic", "field", "level", "row", "column"),
    "normalization/norm_sfc": ("month", "statistic", "surface field", "row", "column"),
    "normalization/global_norm": ("month", "statistic", "field", "level"),
    "normalization/global_norm_sfc": ("month", "statistic", "surface field"),
}
COORDINATES = ("time", "lats", "lons")


class FieldStore:
    def __init__(self, store: StoreLike) -> None:
        self.root = _folder_of(store)
        self.name = str(store.store_path if isinstance(store, zarr.Group) else self.root or store)
        self._readers: dict[str, ChunkReader] = {}
        try:
            with reading(self.name):
                self._record = self._stored_record()
                self.dense = self._record.arrays if self._record else []
                """The arrays that `fields rechunk` wrote, in which an absent chunk is a lost one."""
                self.group = self._open(store)
                self.fields = [str(name) for name in self._listed("fields")]
                self.surface_fields = [str(name) for name in self._listed("fields_sfc")]
                self.levels = self._numbers("levels", self._listed("levels"))
                self.grid = self._read_grid()
        except DataError as error:
            raise error.located(file=self.name) from error.__cause__

    @property
    def is_local(self) -> bool:
        return self.root is not None and self.root.is_local

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raises at the end if `fields rechunk` has replaced the store, so the values may be others."""
        try:
            yield
        finally:
            if self._record and self._stored_record() != self._record:
                raise STORE_REPLACED.error("it was written anew after it was opened", file=self.name)

    def _stored_record(self) -> RechunkRecord | None:
        return read_record(self.root) if self.root and has_record(self.root) else None

    def reader(self, path: str) -> ChunkReader:
        """One of the arrays in `AXES`, with its shape checked."""
        if path not in self._readers:
            with reading(f"{self.name}/{path}"):
                array = self._array(path)
                self._check_form(path, array)
                self._readers[path] = ChunkReader(
                    array, self.root, is_dense=path in self.dense, missing=missing_marker(array)
                )
        return self._readers[path]

    def as_stored(self, path: str) -> ChunkReader:
        """Any array, with its marker for missing values left in."""
        if path in AXES:
            self.reader(path)  # This checks its shape.
        with reading(f"{self.name}/{path}"):
            return ChunkReader(self._array(path), self.root, is_dense=path in self.dense)

    def _open(self, store: StoreLike) -> zarr.Group:
        if isinstance(store, zarr.Group):
            return store
        source = store if isinstance(store, Store) else zarr_store(locate(store))
        try:
            return zarr.open_group(source, mode="r", use_consolidated=False)
        except (NodeNotFoundError, ContainsArrayError, FileNotFoundError):
            if self.dense:
                raise UNFINISHED_FIELD_STORE.error("it is not finished") from None
            if self.is_local and self.root and not self.root.exists():
                raise UsageError(f"{self.name} does not exist.") from None
            raise BAD_FIELD_STORE.error(
                "it is not a Zarr group",
                remedy="Name the folder that holds `data`, `time`, `lats` and `lons`.",
            ) from None

    def _array(self, path: str) -> zarr.Array[Any]:
        array = self.group.get(path)
        if not isinstance(array, zarr.Array):
            remedy = "Add it, or pass normalize=False." if path.startswith("normalization/") else None
            raise BAD_FIELD_STORE.error(f"it has no array `{path}`", file=self.name, remedy=remedy)
        return array

    def _listed(self, name: str) -> list[Any]:
        value = self.group.attrs.get(name)
        return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]

    def _numbers(self, name: str, values: list[Any]) -> list[float]:
        try:
            return [float(value) for value in values]
        except (TypeError, ValueError):
            raise BAD_FIELD_STORE.error(f"the attribute `{name}` must hold numbers, not {values}") from None

    def _coordinate(self, name: str) -> NDArray[Any]:
        array = self._array(name)
        if array.ndim != 1 or not array.size:
            raise BAD_FIELD_STORE.error(f"`{name}` has the shape {array.shape}, but must be a list of values")
        with reading(f"{self.name}/{name}"):
            if name in self.dense:  # Zarr would give zeros for a lost chunk.
                places = [(number,) for number in range(array.nchunks)]
                ChunkReader(array, self.root, is_dense=True).visit(places, lambda *_: None, threads=1)
            return np.asarray(array[:])

    def _read_grid(self) -> Grid:
        times = decode_times(self._coordinate("time"), dict(self._array("time").attrs))
        lats, lons = (self._coordinate(name).astype(np.float64) for name in ("lats", "lons"))
        res, is_global = (self._numbers(name, self._listed(name)) for name in ("res", "is_global"))
        if len(res) not in (1, 2) or not all(0 < step <= 360 for step in res):
            raise BAD_FIELD_STORE.error(f"the attribute `res` must hold two steps in degrees, not {res}")
        if len(is_global) != 1:
            raise BAD_FIELD_STORE.error("the attribute `is_global` must be true or false")
        return Grid(times, lats, lons, (res[0], res[-1]), is_global[0] >= 1)

    def _check_form(self, path: str, array: zarr.Array[Any]) -> None:
        lengths = {
            "time": len(self.grid.times),
            "month": array.shape[0] if array.shape else 0,
            "statistic": 2,
            "field": len(self.fields),
            "surface field": len(self.surface_fields),
            "level": len(self.levels),
            "row": len(self.grid.lats),
            "column": len(self.grid.lons),
        }
        expected = tuple(lengths[axis] for axis in AXES[path])
        if array.shape != expected:
            raise BAD_FIELD_STORE.error(
                f"`{path}` has the shape {array.shape}, but the coordinates and attributes "
                f"call for {expected}: {', '.join(AXES[path])}",
                file=self.name,
            )
        if array.dtype.kind not in "fiu" or {"scale_factor", "add_offset"} & set(array.attrs):
            cause = f"`{path}` must hold plain numbers, without a scale or an offset"
            raise BAD_FIELD_STORE.error(cause, file=self.name)


def _folder_of(store: StoreLike) -> Location | None:
    """None for a Zarr store that is no plain folder, which only Zarr itself can read."""
    if isinstance(store, zarr.Group | Store):
        inner, path = (store.store, store.path) if isinstance(store, zarr.Group) else (store, "")
        return locate(inner.root / path) if type(inner) is LocalStore else None
    if not isinstance(store, str | os.PathLike | Location):
        raise UsageError(
            f"store must be a path, a URL, or a Zarr group or store, not {type(store).__name__}."
        )
    return locate(store)
