"""OpenPCDet's object database: a pickle of records by class, and a `.bin` file of points for each."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.codecs.plain_pickle import load_plain
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.storage import Location
from shardwright.stores.objects.format import SCHEMA, ObjectDatabase

BAD_OBJECT_RECORD = FindingKind(
    "bad-object-record",
    Severity.ERROR,
    "A pickle is not an OpenPCDet object database, or one of its records is unusable.",
    "Name the `*_dbinfos_*.pkl` that OpenPCDet's create_groundtruth_database wrote.",
    skippable=True,
)
BAD_OBJECT_FILE = FindingKind(
    "bad-object-file",
    Severity.ERROR,
    "An object's `.bin` file is missing, or has another size than its record and the features call for.",
    "Check the database's root folder, and the number of features a point (NUM_POINT_FEATURES, --features).",
    skippable=True,
)

_MOST_NUMBERS = 64


class PickledDatabase(ObjectDatabase):
    """Its table also has `path`. `points` is null where a record does not say."""

    def __init__(self, file: Location, root: Location, features: int | None = None) -> None:
        self.location, self.root = file, root
        try:
            self.table = _table(load_plain(file.read_bytes()))
        except DataError as error:
            raise error.located(file=file) from None
        self.features = features or self._infer_features()
        self._loaded = np.empty((0, self.features), np.float32)
        self._spans = np.full((len(self.table), 2), -1)

    def read(self, row: int) -> NDArray[np.float32]:
        start, stop = self._spans[row]
        if start >= 0:
            return self._loaded[start:stop]
        file = self.root / self.table["path"][row].as_py()
        return read_object_file(file, self.features, self.table["points"][row].as_py())

    def preload(self, rows: NDArray[np.int64]) -> None:
        """Read these objects now, into one array that forked workers share."""
        clouds = [self.read(row) for row in rows]
        sizes = np.array([len(cloud) for cloud in clouds], np.int64)
        ends = len(self._loaded) + np.cumsum(sizes)
        self._loaded = np.concatenate([self._loaded, *clouds])
        self._spans[rows] = np.stack([ends - sizes, ends], axis=1)

    def _infer_features(self) -> int:
        for row in np.flatnonzero(self.table["points"].fill_null(0).to_numpy())[:1]:
            file, count = self.root / self.table["path"][row].as_py(), self.table["points"][row].as_py()
            size = len(_read(file))
            if size % (4 * count) or size < 12 * count:
                raise BAD_OBJECT_FILE.error(f"its {size:,} bytes are not {count:,} float32 points", file=file)
            return int(size // (4 * count))
        raise BAD_OBJECT_RECORD.error(
            "no record has a count of points, so the number of features a point is not known",
            file=self.location,
            remedy="Give it with --features.",
        )


def read_object_file(file: Location, features: int, count: int | None) -> NDArray[np.float32]:
    data = _read(file)
    found, rest = divmod(len(data), 4 * features)
    if rest or count not in (None, found):
        points = "whole points" if count is None else f"the recorded {count:,} points"
        cause = f"its {len(data):,} bytes are not {points} of {features} float32 features"
        if count and data and len(data) % (4 * count) == 0:
            cause += f"; they would fit {len(data) // (4 * count)} features"
        raise BAD_OBJECT_FILE.error(cause, file=file)
    return np.frombuffer(data, "<f4").reshape(found, features)


def _read(file: Location) -> bytes:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise BAD_OBJECT_FILE.error("there is no such file", file=file) from None


def _table(classes: object) -> pa.Table:
    if not isinstance(classes, dict):
        raise BAD_OBJECT_RECORD.error(f"it holds a {type(classes).__name__}, not a dict of records by class")
    rows: list[dict[str, Any]] = []
    for name, records in classes.items():
        if not isinstance(name, str) or not isinstance(records, list | tuple):
            raise BAD_OBJECT_RECORD.error("it does not map each class name to a list of records")
        for number, record in enumerate(records):
            try:
                rows.append(_row(name, record))
                if len(rows[-1]["box"]) != len(rows[0]["box"]):
                    raise ValueError(
                        f"its box has {len(rows[-1]['box'])} numbers, others {len(rows[0]['box'])}"
                    )
            except (ValueError, OverflowError) as error:
                raise BAD_OBJECT_RECORD.error(str(error), sample=f"{name} record {number}") from None
    try:
        return pa.Table.from_pylist(rows, SCHEMA.append(pa.field("path", pa.string())))
    except UnicodeError:
        raise BAD_OBJECT_RECORD.error("a name or path in it is not valid text") from None


def _row(name: str, record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError("it is not a dict")
    path, box = record.get("path"), _numbers(record, "box3d_lidar")
    if not isinstance(path, str) or not path or "\0" in path:
        raise ValueError("it has no path")
    path = path.replace("\\", "/")
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"its path {path!r} leads out of the database's folder")
    # nuScenes leaves unknown velocities as NaN, so only the box proper has to be finite.
    if box is None or len(box) < 7 or not all(map(math.isfinite, box[:7])):
        raise ValueError("its box3d_lidar does not start with 7 finite numbers")
    points, score = _whole(record, "num_points_in_gt"), _numbers(record, "score")
    if points is not None and points < 0:
        raise ValueError("its num_points_in_gt is negative")
    scene = record.get("image_idx", record.get("sequence_name"))
    return {
        "name": name,
        "scene": str(scene) if isinstance(scene, str | int) else None,
        "gt_idx": _whole(record, "gt_idx"),
        "box": box,
        "points": points,
        "difficulty": _whole(record, "difficulty"),
        "bbox": _numbers(record, "bbox"),
        "score": score[0] if score else None,
        "path": path,
    }


def _numbers(record: dict[Any, Any], key: str) -> list[float] | None:
    value = record.get(key)
    if value is None:
        return None
    if isinstance(value, np.ndarray) and value.size <= _MOST_NUMBERS:
        value = value.ravel().tolist()
    values = value if isinstance(value, list | tuple) else [value]
    if len(values) > _MOST_NUMBERS or not all(isinstance(item, int | float) for item in values):
        raise ValueError(f"its {key} is not a number or a short list of numbers")
    return list(map(float, values))


def _whole(record: dict[Any, Any], key: str) -> int | None:
    values = _numbers(record, key)
    if values is None:
        return None
    if len(values) != 1 or not values[0].is_integer() or abs(values[0]) >= 2**31:
        raise ValueError(f"its {key} is not a whole number")
    return int(values[0])
