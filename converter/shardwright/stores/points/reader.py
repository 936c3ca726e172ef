"""`shardwright.open_points`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.reading.folder import can_list
from shardwright.shards.manifest import UNFINISHED, read_manifest
from shardwright.storage import Location, PathLike, locate
from shardwright.stores.points import format as store
from shardwright.stores.points.blocks import MARKS
from shardwright.stores.points.labels import OFFSETS, label_columns
from shardwright.stores.points.layout import CLOUDS, PointArray
from shardwright.stores.replaced import STORE_REPLACED

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd


@dataclass(frozen=True, eq=False)
class PointClouds:
    """One split of a point store. Row `n` of each field belongs to sample `n` of the split's shards."""

    split: str
    points: da.Array
    """Float32, of shape (samples, points, 3), or (points of all samples, 3) if the clouds differ in size.

    Nothing is read until it is computed.
    """
    ids: NDArray[Any]
    labels: pd.DataFrame
    attributes: Mapping[str, da.Array] = field(default_factory=dict)
    """Such as `colors`. Each is laid out like `points`."""
    offsets: NDArray[np.int64] | None = None
    """If the clouds differ in size, sample `n` has the rows from `offsets[n]` to `offsets[n + 1]`."""
    _stored: Mapping[PointArray, StoredArray] = field(default_factory=dict)

    def sample(self, number: int) -> dict[str, NDArray[Any]]:
        """The `points` and the attributes of one sample, read now."""
        number = range(len(self))[number]
        rows = number if self.offsets is None else slice(*self.offsets[number : number + 2].tolist())
        return {array.name: values[rows] for array, values in self._stored.items()}

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        attributes = f", attributes={list(self.attributes)}" if self.attributes else ""
        return (
            f"PointClouds({self.split!r}, shape={self.points.shape}, labels={list(self.labels)}{attributes})"
        )


def open_points(path: PathLike, split: str | None = None) -> PointClouds:
    """The clouds, ids and labels that `convert --zarr` stored. `path` is the store or the shards' folder.

    `split` may be left out if there is only one. Raises `DataError` if the store is unfinished or damaged.
    """
    root, record = find_store(locate(path))
    if not record.finished:
        raise UNFINISHED.error("the point store is not finished", file=root)
    if split is None and len(record.splits) == 1:
        [split] = record.splits
    if split is None or split not in record.splits:
        asked = "Name a split" if split is None else f"There is no split {split!r}"
        raise UsageError(f"{asked}. {root} has {', '.join(record.splits)}.")
    stored = StoredSplit(root, split)
    arrays = {array.name: values.as_dask() for array, values in stored.arrays.items()}
    points, labels = arrays.pop(CLOUDS.name), _frame(stored.labels, len(stored.ids))
    return PointClouds(split, points, stored.ids, labels, arrays, stored.offsets, stored.arrays)


def find_store(place: Location) -> tuple[Location, store.StoreRecord]:
    if record := store.read_record(place):
        return place, record
    manifest = read_manifest(place)
    link = manifest.points if manifest else None
    root = store.follow_link(link or store.DEFAULT_PLACE, place)
    record = store.read_record(root)
    if manifest and (other := store.other_owner(root, place)) and other[1].table_xxh3 != manifest.table_xxh3:
        remedy = "Convert again with a --zarr-path of its own."
        raise store.DAMAGED_POINT_STORE.error(
            f"it now holds the clouds of {other[0]}", file=root, remedy=remedy
        )
    # A finished store that the manifest does not name may be of other samples.
    if record and (link or not record.finished):
        return root, record
    if link:
        raise store.DAMAGED_POINT_STORE.error("the manifest names a point store here", file=root)
    raise UsageError(f"{place} has no point store. Make one with: shardwright convert SRC OUT --zarr")


class StoredSplit:
    """A split's ids, labels and offsets, and its large arrays, which are read later."""

    def __init__(self, root: Location, split: str) -> None:
        self._root, self._split, self.folder = root, split, root / split
        unchanged = _Unchanged(root, split)
        with _decoding(self.folder / store.ROOT_FILE):
            labels, attributes = store.read_split(root, split)
            self.arrays = {a: StoredArray(root, split, a, unchanged) for a in (CLOUDS, *attributes)}
            self.ids, self.labels = self._column("id").astype(object), label_columns(labels, self._column)
        self.offsets = self._column(OFFSETS) if self.arrays[CLOUDS].ndim == 2 else None
        unchanged.require()

    def _column(self, name: str) -> NDArray[Any]:
        file = self.folder / f"{name}/c/0"
        if file.info() is None:
            raise store.DAMAGED_POINT_STORE.error("it is missing", file=file)
        with _decoding(file):
            return np.asarray(store.open_array(self._root, self._split, name)[:])


class StoredArray:
    """An array of points or attributes that raises where Zarr would give the fill value."""

    def __init__(self, root: Location, split: str, array: PointArray, unchanged: _Unchanged) -> None:
        self._folder, self._is_clouds, self._unchanged = root / split / array.name, array == CLOUDS, unchanged
        with _decoding(self._folder / store.ROOT_FILE):
            self._array = store.open_array(root, split, array.name)
            self._block_rows = (self._array.shards or self._array.chunks)[0]
        self.shape: tuple[int, ...] = self._array.shape
        self.ndim, self.dtype = len(self.shape), self._array.dtype

    def as_dask(self) -> da.Array:
        import dask.array as da

        chunks, meta = (self._block_rows, *self.shape[1:]), np.empty([0] * self.ndim, self.dtype)
        array: da.Array = da.from_array(self, chunks=chunks, name=False, fancy=False, meta=meta)
        return array

    def __getitem__(self, selection: Any) -> NDArray[Any]:
        rows = range(self.shape[0])[selection[0] if isinstance(selection, tuple) else selection]
        ends = [rows] if isinstance(rows, int) else sorted([*rows[:1], *rows[-1:]])
        blocks = range(ends[0] // self._block_rows, ends[-1] // self._block_rows + 1) if ends else ()
        keys = (self._array.metadata.encode_chunk_key((n, *[0] * (self.ndim - 1))) for n in blocks)
        files = [self._folder / key for key in keys]
        try:
            with _decoding(files[0] if len(files) == 1 else self._folder):
                values = np.asarray(self._array[selection])
        finally:
            self._unchanged.require()
        # Any value may be an attribute's, so for those only the file shows whether it was written.
        if np.isnan(values).any() if self._is_clouds else not all(file.info() for file in files):
            file = next((file for file in files if not file.info()), files[0])
            raise store.DAMAGED_POINT_STORE.error("it is missing, or lacks some of its clouds", file=file)
        return values


class _Unchanged:
    """Remembers a split as it was when it was opened."""

    def __init__(self, root: Location, split: str) -> None:
        self._root, self._split = root, split
        self._file_info, self._contents = (root / store.ROOT_FILE).info(), _contents(root, split)

    def require(self) -> None:
        """A run rewrites the root's file before any cloud. One that was merely touched does no harm."""
        if (info := (self._root / store.ROOT_FILE).info()) != self._file_info:
            if self._contents is None or _contents(self._root, self._split) != self._contents:
                raise STORE_REPLACED.error("it was written anew after it was opened", file=self._root)
            self._file_info = info


def _contents(root: Location, split: str) -> set[tuple[str, ...]] | None:
    """Each block's number and the digest of its clouds. None if the store is unfinished or does not say."""
    record = store.read_record(root)
    marks = (root / MARKS / split).children() if record and record.finished and can_list(root) else {}
    return {tuple(name.split("-")[::2]) for name in marks} or None


@contextmanager
def _decoding(file: Location) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, *store.UNREADABLE) as error:
        raise store.DAMAGED_POINT_STORE.error(f"it cannot be read ({error})", file=file) from None


def _frame(labels: dict[str, pa.Array], rows: int) -> pd.DataFrame:
    import pandas as pd

    # With NumPy's dtypes a missing value would turn whole numbers into floats.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    columns = {
        name: column.to_pandas(types_mapper=nullable.get if column.null_count else None)
        for name, column in labels.items()
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(rows))
