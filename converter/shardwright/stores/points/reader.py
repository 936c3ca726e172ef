"""`shardwright.open_points`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.reading.listing import can_list
from shardwright.shards.manifest import UNFINISHED, read_manifest
from shardwright.storage import Location, PathLike, locate
from shardwright.stores.points import format as store
from shardwright.stores.points.blocks import MARKS
from shardwright.stores.points.labels import label_columns
from shardwright.stores.replaced import STORE_REPLACED

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd


@dataclass(frozen=True, eq=False)
class PointClouds:
    """One split of a point store. Row `n` of each field belongs to sample `n` of the split's shards."""

    split: str
    points: da.Array
    """Float32, of shape (samples, points, 3). Nothing is read until it is computed."""
    ids: NDArray[Any]
    labels: pd.DataFrame

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"PointClouds({self.split!r}, shape={self.points.shape}, labels={list(self.labels)})"


def open_points(path: PathLike, split: str | None = None) -> PointClouds:
    """The clouds, ids and labels that `convert --zarr` stored. `path` is the store or the shards' folder.

    `split` may be left out if there is only one. Raises `DataError` if the store is unfinished or damaged.
    """
    import dask.array as da

    root, record = find_store(locate(path))
    if not record.finished:
        raise UNFINISHED.error("the point store is not finished", file=root)
    if split is None and len(record.splits) == 1:
        [split] = record.splits
    if split is None or split not in record.splits:
        asked = "Name a split" if split is None else f"There is no split {split!r}"
        raise UsageError(f"{asked}. {root} has {', '.join(record.splits)}.")
    clouds = StoredClouds(root, split)
    ids, labels = read_ids_and_labels(root, split)
    clouds.require_unchanged()
    points = da.from_array(
        clouds, chunks=(store.BLOCK_ROWS, -1, -1), name=False, fancy=False, meta=np.empty((0, 0, 0), "f4")
    )
    return PointClouds(split, points, ids, _frame(labels, len(ids)))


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


def read_ids_and_labels(root: Location, split: str) -> tuple[NDArray[Any], dict[str, pa.Array]]:
    def read(name: str) -> NDArray[Any]:
        file = root / f"{split}/{name}/c/0"
        if file.info() is None:
            raise store.DAMAGED_POINT_STORE.error("it is missing", file=file)
        with _decoding(file):
            return np.asarray(store.open_array(root, split, name)[:])

    with _decoding(root / split / store.ROOT_FILE):
        return read("id").astype(object), label_columns(store.read_labels(root, split), read)


class StoredClouds:
    """A split's clouds as an array that raises where Zarr would give the fill value."""

    ndim, dtype = 3, np.dtype(np.float32)

    def __init__(self, root: Location, split: str) -> None:
        self._root, self._split, self._folder = root, split, root / split / "points"
        self._file_info, self._contents = (root / store.ROOT_FILE).info(), _contents(root, split)
        with _decoding(self._folder / store.ROOT_FILE):
            self._array = store.open_array(root, split, "points")
        self.shape: tuple[int, ...] = self._array.shape

    def __getitem__(self, selection: Any) -> NDArray[np.float32]:
        rows = np.atleast_1d(
            range(self.shape[0])[selection[0] if isinstance(selection, tuple) else selection]
        )
        blocks = np.unique(rows // store.BLOCK_ROWS)
        file = self._folder / f"c/{blocks[0]}/0/0" if len(blocks) == 1 else self._folder
        try:
            with _decoding(file):
                clouds = np.asarray(self._array[selection])
        finally:
            self.require_unchanged()
        if np.isnan(clouds).any():
            raise store.DAMAGED_POINT_STORE.error("it is missing, or lacks some of its clouds", file=file)
        return clouds

    def require_unchanged(self) -> None:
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
