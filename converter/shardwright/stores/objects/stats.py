"""Statistics of an object store."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shardwright.reading.discovery import lone_folder
from shardwright.storage import Location, PathLike
from shardwright.stores.objects.format import ObjectStore, is_object_store

if TYPE_CHECKING:
    import pandas as pd

_BOX_COLUMNS = ("x", "y", "z", "dx", "dy", "dz", "heading")


def object_store_at(paths: list[PathLike]) -> Location | None:
    """The object store that these paths name, if they name one and nothing else."""
    return root if (root := lone_folder(paths)) and is_object_store(root) else None


def object_stats(root: Location) -> pd.DataFrame:
    """A row for each object, in stored order. `attrs["features"]` is the number of columns of a point."""
    store = ObjectStore(root)
    columns = ["name", "scene", "gt_idx", "points", "difficulty", "score"]
    frame: pd.DataFrame = store.table.select(columns).to_pandas()
    frame = frame.astype({"gt_idx": "Int64", "difficulty": "Int64"})
    for number, values in enumerate(store.boxes().T):
        frame[_BOX_COLUMNS[number] if number < len(_BOX_COLUMNS) else f"box_{number}"] = values
    frame.attrs["features"] = store.header.features
    return frame
