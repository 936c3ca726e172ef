"""Shards whose samples are LiDAR scenes, each with points, boxes and names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.json_values import parse_json
from shardwright.codecs.npy import decode_npy
from shardwright.codecs.npz import Npz
from shardwright.codecs.text import without_mark
from shardwright.model.findings import DataError, UsageError
from shardwright.model.sample import id_for
from shardwright.model.wording import counted
from shardwright.reading.discovery import ShardRef, find_shards
from shardwright.reading.shards import scan_shard
from shardwright.storage import PathLike
from shardwright.stores.objects.scenes import (
    BAD_SCENE,
    DEFAULT_SPLIT,
    LabelledScene,
    SceneGroup,
    Scenes,
    UnreadScene,
    raw_points,
)

_USUAL_NAMES = {
    "points": ("points", "pcd", "lidar", "velodyne"),
    "boxes": ("boxes", "gt_boxes"),
    "names": ("names", "gt_names"),
}
_KINDS = ("npy", "npz", "json", "txt", "bin")


class SceneFields(NamedTuple):
    """What the parts of a scene are called, where that is not one of the usual names."""

    points: str | None = None
    boxes: str | None = None
    names: str | None = None


def shard_scenes(path: PathLike, split: str | None, fields: SceneFields, features: int) -> Scenes:
    found = find_shards(path, split)
    found.require_whole()
    if len(found.splits) > 1 and DEFAULT_SPLIT not in found.splits:
        raise UsageError(f"Choose the --split to cut objects from: {', '.join(found.splits)}.")
    split = DEFAULT_SPLIT if len(found.splits) > 1 else found.splits[0]
    shards = [shard for shard in found.shards if shard.split == split]
    groups = [
        SceneGroup(
            repr((shard.name, shard.stamp, fields, features)), partial(_scenes, shard, fields, features)
        )
        for shard in shards
    ]
    description = f"{counted(len(shards), 'shard')} of the split {split}"
    return Scenes(description, groups, [shard.location for shard in found.shards])


def _scenes(shard: ShardRef, fields: SceneFields, features: int) -> Iterator[UnreadScene]:
    for sample in scan_shard(shard, read=lambda suffix: suffix.rpartition(".")[2].lower() in _KINDS):
        yield UnreadScene(id_for(sample.key), shard.location, partial(_read, sample.data, fields, features))


def _read(members: dict[str, bytearray], fields: SceneFields, features: int) -> LabelledScene:
    values = _values(members, features)

    def value(part: str) -> Any:
        given = getattr(fields, part)
        names = (given,) if given else _USUAL_NAMES[part]
        for name in names:
            if name in values:
                return values[name]()
        raise BAD_SCENE.error(
            f"it has no {' or '.join(names)}. It has: {', '.join(values) or 'no array, JSON or text'}",
            remedy=f"Say what the scene's {part} are called with --{part}.",
        )

    points, boxes = _rows(value("points"), "points", 3), _rows(value("boxes"), "boxes", 7)
    names = _listed(value("names"), "names", str, len(boxes))
    details = {}
    # One that is no list speaks of the whole scene.
    if "difficulty" in values and isinstance(difficulty := values["difficulty"](), list | np.ndarray):
        details["difficulty"] = _listed(difficulty, "difficulty", int, len(boxes))
    return LabelledScene(points, boxes, names, details)


def _values(members: dict[str, bytearray], features: int) -> dict[str, Callable[[], Any]]:
    """What a sample offers, by name: its members, and the entries of its `npz` and its `json`."""
    decoders: dict[str, Callable[[bytearray], Any]] = {
        "npy": decode_npy,
        "json": parse_json,
        "txt": lambda data: [
            n for line in without_mark(bytes(data)).decode().splitlines() if (n := line.strip())
        ],
        "bin": partial(raw_points, features=features),
    }

    def decoded(suffix: str, decode: Callable[[bytearray], Any]) -> Any:
        try:
            return decode(members[suffix])
        except UnicodeDecodeError:
            raise BAD_SCENE.error("it is not UTF-8 text", member=suffix) from None
        except DataError as error:
            raise error.located(member=suffix) from None

    values: dict[str, Callable[[], Any]] = {}
    for suffix in members:
        stem, _, kind = suffix.rpartition(".")
        if kind.lower() == "npz":
            arrays = decoded(suffix, Npz)
            values = {name: partial(arrays.array, name) for name in arrays.names} | values
        elif suffix.lower() == "json" and isinstance(labels := decoded(suffix, parse_json), dict):
            values = {name: partial(labels.get, name) for name in labels} | values
        else:
            values[stem or suffix] = values[suffix] = partial(decoded, suffix, decoders[kind.lower()])
    return values


def _rows(value: Any, part: str, least: int) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError:
        raise BAD_SCENE.error(f"the rows of its {part} differ in length") from None
    if array.shape == (0,):
        return np.empty((0, least))
    if array.dtype.kind not in "fiu" or array.ndim != 2 or array.shape[1] < least:
        raise BAD_SCENE.error(
            f"its {part} are {array.dtype} of shape {array.shape}, not rows of {least} or more numbers"
        )
    return array


def _listed(value: Any, part: str, kind: type, count: int) -> list[Any]:
    items = value.tolist() if isinstance(value, np.ndarray) and value.shape == (count,) else value
    if not isinstance(items, list) or len(items) != count:
        raise BAD_SCENE.error(
            f"it has {counted(count, 'box', 'boxes')}, but not as many entries in its {part}"
        )
    items = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]
    if not all(type(item) is kind and _is_storable(item) for item in items):
        raise BAD_SCENE.error(f"its {part} are not all {'text' if kind is str else 'small whole numbers'}")
    return items


def _is_storable(item: Any) -> bool:
    return item.isprintable() if isinstance(item, str) else bool(abs(item) < 2**31)
