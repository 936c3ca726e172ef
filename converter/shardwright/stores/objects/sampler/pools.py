"""The objects of each class that may be drawn: the databases opened, joined and filtered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.geometry.boxes import from_fake_lidar
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.wording import counted
from shardwright.storage import Location, locate
from shardwright.stores.objects.format import ObjectDatabase, ObjectStore, is_object_store
from shardwright.stores.objects.openpcdet_format import PickledDatabase
from shardwright.stores.objects.sampler.config import Config

NO_OBJECTS_TO_DRAW = FindingKind(
    "no-objects-to-draw",
    Severity.ERROR,
    "A trained class in SAMPLE_GROUPS has no object in the databases, or none that passes the filters.",
    "Loosen the filters in PREPARE, add a database that has the class, or take it out of SAMPLE_GROUPS.",
)


@dataclass(frozen=True)
class Pool:
    """One class. It is all arrays, which forked workers share where Python objects would be copied."""

    databases: list[ObjectDatabase]
    places: NDArray[np.int64]
    """For each object, the number of its database and its row there."""
    origins: NDArray[np.float64]
    """What its stored points are relative to."""
    boxes: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.places)

    def points(self, index: int) -> NDArray[np.float32]:
        database, row = map(int, self.places[index])
        return self.databases[database].read(row)


def open_pools(
    root: Location, config: Config, class_names: Sequence[str], warn: Callable[[str], object]
) -> dict[str, Pool]:
    """A pool for each class that is both trained and asked for, in drawing order."""
    databases = [_open(root, path, config.features) for path in config.paths]
    databases = [database for database in databases if len(database.table)]
    boxes = [database.boxes() for database in databases]
    if len({each.shape[1] for each in boxes}) > 1:
        widths = (f"{db.location} has {each.shape[1]}" for db, each in zip(databases, boxes, strict=True))
        raise UsageError(
            f"The databases in DB_INFO_PATH differ in the columns of a box: {', '.join(widths)}."
        )
    if untrained := [name for name in config.groups if name not in class_names]:
        warn(
            f"SAMPLE_GROUPS lists {', '.join(untrained)}, which will not be pasted: "
            f"the trained classes are {', '.join(class_names)}."
        )
    drawn = [name for name, count in config.groups.items() if name in class_names and count > 0]
    return {name: _pool(name, databases, boxes, config, warn) for name in drawn}


def _open(root: Location, path: str, features: int) -> ObjectDatabase:
    place = locate(path) if path.startswith(("/", "~")) or "://" in path else root / path
    # A web server may answer for a folder as it does for a file.
    if not is_object_store(place):
        if place.info():
            return PickledDatabase(place, root, features)
        raise UsageError(f"DB_INFO_PATH names {place}, but there is no object store or pickle there.")
    store = ObjectStore(place)
    if store.header.features != features:
        raise UsageError(
            f"NUM_POINT_FEATURES is {features}, but the points in {place} have {store.header.features}."
        )
    return store


def _pool(
    name: str,
    databases: list[ObjectDatabase],
    boxes: list[NDArray[np.float64]],
    config: Config,
    warn: Callable[[str], object],
) -> Pool:
    of_class = [np.flatnonzero(pc.equal(db.table["name"], name).to_numpy()) for db in databases]
    kept = [_filtered(db, rows, name, config) for db, rows in zip(databases, of_class, strict=True)]
    if not sum(map(len, kept)):
        if count := sum(map(len, of_class)):
            raise NO_OBJECTS_TO_DRAW.error(f"the filters remove all {counted(count, 'object')} of {name!r}")
        present = sorted({each for db in databases for each in db.table["name"].unique().to_pylist()})
        raise NO_OBJECTS_TO_DRAW.error(
            f"the databases have no {name!r}. They have: {', '.join(present) or 'nothing'}"
        )
    empty = 0
    for database, rows in zip(databases, kept, strict=True):
        counts = database.table["points"].to_numpy()[rows]
        empty += int((counts == 0).sum())
        _prepare(database, rows, rows[counts != 0], config.preload)
    if empty:
        warn(
            f"{counted(empty, 'object')} of {name!r} will be pasted as labels with no points. "
            f"To leave them out, add '{name}:1' to filter_by_min_points."
        )
    places = np.concatenate([np.stack([np.full_like(rows, n), rows], axis=1) for n, rows in enumerate(kept)])
    stored = np.concatenate([each[rows] for each, rows in zip(boxes, kept, strict=True)])
    single = stored.astype(np.float32)
    return Pool(
        databases, places, stored[:, :3].copy(), from_fake_lidar(single) if config.fake_lidar else single
    )


def _filtered(
    database: ObjectDatabase, rows: NDArray[np.intp], name: str, config: Config
) -> NDArray[np.intp]:
    def column(column: str, field: str, needed_by: str) -> NDArray[np.int64]:
        values = database.table[column].take(rows)
        if values.null_count:
            raise UsageError(
                f"{needed_by} needs each object's {field}, which {database.location} does not have for "
                f"{name!r}. Take that filter out of PREPARE."
            )
        return np.asarray(values.to_numpy())

    if (least := config.min_points.get(name, 0)) > 0:
        rows = rows[column("points", "num_points_in_gt", "filter_by_min_points") >= least]
    if config.removed_difficulties:
        difficulties = column("difficulty", "difficulty", "filter_by_difficulty")
        rows = rows[~np.isin(difficulties, config.removed_difficulties)]
    return rows


def _prepare(
    database: ObjectDatabase, rows: NDArray[np.intp], filled: NDArray[np.intp], preload: bool
) -> None:
    if preload and isinstance(database, PickledDatabase):
        database.preload(rows)
    # One read now shows a wrong root or feature count before training starts, and maps a store before
    # the workers are forked.
    for row in filled[:1]:
        database.read(row)
