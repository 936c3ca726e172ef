"""OpenPCDet's `gt_sampling` configuration, read and checked."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from shardwright.model.findings import UsageError
from shardwright.reading.loader.ranks import whole_number

_REQUIRED = ("DB_INFO_PATH", "SAMPLE_GROUPS", "NUM_POINT_FEATURES")
_SWITCHES = ("LIMIT_WHOLE_SCENE", "USE_ROAD_PLANE", "DATABASE_WITH_FAKELIDAR", "USE_SHARED_MEMORY")
# DB_DATA_PATH only tells OpenPCDet where to preload the same points from.
_OPTIONAL = ("PREPARE", "REMOVE_EXTRA_WIDTH", "NAME", "DB_DATA_PATH")
_UNSUPPORTED = ("IMG_AUG_TYPE", "FILTER_OBJ_POINTS_BY_TIMESTAMP")
_FILTERS = ("filter_by_min_points", "filter_by_difficulty")


@dataclass(frozen=True)
class Config:
    paths: list[str]
    groups: dict[str, int]
    """How many objects of each class a scene is offered, in drawing order."""
    features: int
    min_points: dict[str, int]
    removed_difficulties: list[float]
    extra_width: list[float]
    limit_whole_scene: bool
    use_road_plane: bool
    fake_lidar: bool
    preload: bool


def read_config(config: object, warn: Callable[[str], object]) -> Config:
    keys = _as_dict("config", config)
    if missing := [key for key in _REQUIRED if keys.get(key) is None]:
        raise UsageError(f"The configuration lacks {', '.join(missing)}.")
    if asked := [key for key in _UNSUPPORTED if keys.get(key)]:
        raise UsageError(f"{asked[0]} is not supported: only LiDAR points are pasted, as they were stored.")
    if unknown := [key for key in keys if key not in (*_REQUIRED, *_SWITCHES, *_OPTIONAL, *_UNSUPPORTED)]:
        warn(f"These configuration keys are not known and have no effect: {', '.join(map(str, unknown))}.")
    filters = _as_dict("PREPARE", keys.get("PREPARE") or {})
    if unknown := [name for name in filters if name not in _FILTERS]:
        raise UsageError(f"PREPARE has no filter {unknown[0]!r}. It has {' and '.join(_FILTERS)}.")
    paths = _as_list(keys["DB_INFO_PATH"])
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError(f"DB_INFO_PATH must list object stores or pickles, not {keys['DB_INFO_PATH']!r}.")
    extra_width = _numbers("REMOVE_EXTRA_WIDTH", keys.get("REMOVE_EXTRA_WIDTH", [0, 0, 0]))
    if len(extra_width) != 3:
        raise UsageError(f"REMOVE_EXTRA_WIDTH must have 3 numbers, for dx, dy and dz, not {extra_width}.")
    return Config(
        list(map(os.fspath, paths)),
        dict(_counts("SAMPLE_GROUPS", keys["SAMPLE_GROUPS"])),
        whole_number("NUM_POINT_FEATURES", keys["NUM_POINT_FEATURES"], least=3),
        # Each entry is a filter of its own, so of two for one class the stricter holds.
        dict(sorted(_counts("filter_by_min_points", filters.get("filter_by_min_points")))),
        _numbers("filter_by_difficulty", filters.get("filter_by_difficulty")),
        extra_width,
        *(_switch(key, keys.get(key)) for key in _SWITCHES),
    )


def _as_dict(what: str, value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__dict__"):
        return dict(vars(value))
    raise UsageError(f"{what} must be a mapping, not {value!r}.")


def _as_list(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def _numbers(key: str, value: object) -> list[float]:
    numbers = _as_list(value)
    if not all(isinstance(number, Real) and np.isfinite(float(number)) for number in numbers):
        raise UsageError(f"{key} must be a list of numbers, not {value!r}.")
    return list(map(float, numbers))


def _counts(key: str, value: object) -> list[tuple[str, int]]:
    entries = [f"{name}:{n}" for name, n in value.items()] if isinstance(value, Mapping) else _as_list(value)
    counts = []
    for entry in entries:
        name, _, count = str(entry).rpartition(":")
        if not name.strip() or not count.strip().removeprefix("-").isdecimal():
            raise UsageError(f"{key} has the entry {entry!r}. Write a class and a count, like 'Car:15'.")
        counts.append((name.strip(), int(count)))
    return counts


def _switch(key: str, value: object) -> bool:
    if value not in (None, True, False):
        raise UsageError(f"{key} must be true or false, not {value!r}.")
    return bool(value)
