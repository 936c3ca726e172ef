"""The KITTI 3D object layout: `velodyne/`, `label_2/` and `calib/`, and `ImageSets/` beside or above them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.text import without_mark
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError
from shardwright.model.wording import counted
from shardwright.storage import FileInfo, Location, is_litter
from shardwright.stores.objects.scenes import (
    BAD_SCENE,
    DEFAULT_SPLIT,
    LabelledScene,
    SceneGroup,
    Scenes,
    UnreadScene,
    raw_points,
)

MISSING_SCENE_FILE = FindingKind(
    "missing-scene-file",
    Severity.ERROR,
    "A KITTI frame lacks its scan, its labels or its calibration.",
    "Restore the file, or take the frame out of the split's list in ImageSets.",
    skippable=True,
)

_FILES = {"velodyne": ".bin", "label_2": ".txt", "calib": ".txt"}
_FRAMES_A_TASK = 64
_LARGEST_TEXT = 16 << 20
# The least height in pixels, and the most truncation and occlusion, of easy, moderate and hard objects.
_DIFFICULTIES = ((40, 0.15, 0), (25, 0.3, 1), (25, 0.5, 2))


def find_frames(root: Location) -> Location | None:
    """The folder that has `velodyne/`, if this is a KITTI dataset."""
    return next((folder for folder in (root / "training", root) if (folder / "velodyne").is_dir()), None)


def kitti_scenes(folder: Location, split: str | None, features: int) -> Scenes:
    listings = {kind: (folder / kind).children() for kind in _FILES}
    lists = next((f for f in (folder / "ImageSets", folder.parent / "ImageSets") if f.is_dir()), None)
    if split == "test" and folder.name == "training" and (folder.parent / "testing").is_dir():
        raise UsageError(
            f"KITTI's test frames lie in {folder.parent / 'testing'}, and have no labels to cut by."
        )
    if lists:
        split = split or DEFAULT_SPLIT
        frames = _listed_frames(lists, split)
    elif split:
        raise UsageError(f"There is no ImageSets folder beside {folder} to take the split {split!r} from.")
    else:
        files = (name for kind in ("velodyne", "label_2") for name in _of_kind(listings[kind], kind))
        frames = sorted({name.rpartition(".")[0] for name in files})
    if missing := [
        MISSING_SCENE_FILE.finding("there is no such file", sample=frame, file=folder / kind / (frame + end))
        for frame in frames
        for kind, end in _FILES.items()
        if not listings[kind].get(frame + end)
    ]:
        raise DataError(missing)
    groups = []
    for start in range(0, len(frames), _FRAMES_A_TASK):
        group = frames[start : start + _FRAMES_A_TASK]
        infos = [listings[kind][frame + end] for frame in group for kind, end in _FILES.items()]
        groups.append(SceneGroup(repr((features, group, infos)), partial(_frames, folder, group, features)))
    description = f"KITTI, {counted(len(frames), 'frame')}" + (f" of the split {split}" if split else "")
    return Scenes(description, groups, [folder / kind for kind in _FILES] + ([lists] if lists else []))


def _of_kind(listing: dict[str, FileInfo | None], kind: str) -> list[str]:
    return [name for name in listing if name.endswith(_FILES[kind]) and not is_litter(name)]


def _listed_frames(lists: Location, split: str) -> list[str]:
    splits = [name.removesuffix(".txt") for name in lists.children() if name.endswith(".txt")]
    if split not in splits:
        raise UsageError(f"{lists} has no {split}.txt. Choose a --split from: {', '.join(splits) or 'none'}.")
    return list(dict.fromkeys(_text(lists / f"{split}.txt").split()))


def _frames(folder: Location, frames: list[str], features: int) -> Iterator[UnreadScene]:
    for frame in frames:
        scan, labels, calibration = (folder / kind / (frame + end) for kind, end in _FILES.items())
        yield UnreadScene(frame, scan, partial(_read_frame, scan, labels, calibration, features))


def _read_frame(scan: Location, labels: Location, calibration: Location, features: int) -> LabelledScene:
    numbers, names, values = _read_labels(labels)
    height, width, length = values[:, 7:10].T
    bottoms = np.column_stack([values[:, 10:13], np.ones(len(values))]) @ _rect_to_lidar(calibration).T
    x, y, z = bottoms[:, :3].T
    boxes = np.column_stack([x, y, z + height / 2, length, width, height, -(values[:, 13] + np.pi / 2)])
    details: dict[str, list[Any]] = {
        "gt_idx": numbers,
        "difficulty": list(map(_difficulty, values)),
        "bbox": values[:, 3:7].tolist(),
        "score": values[:, 14].tolist(),
    }
    return LabelledScene(raw_points(scan.read_bytes(), features), boxes, names, details)


def _read_labels(file: Location) -> tuple[list[int], list[str], NDArray[np.float64]]:
    """Each object's place among the labels, its class, and its 15 numbers, of which the last is the score."""
    numbers, names, rows = [], [], []
    lines = [
        (line, words) for line, text in enumerate(_text(file).splitlines(), 1) if (words := text.split())
    ]
    for number, (line, (name, *words)) in enumerate(lines):
        if name.lower() == "dontcare":
            continue
        values = _numbers(words)
        if len(values) not in (14, 15):
            raise BAD_SCENE.error(
                f"line {line} is not a class followed by 14 or 15 finite numbers", file=file
            )
        if min(values[7:10]) < 0:
            raise BAD_SCENE.error(f"line {line} gives a box a negative size", file=file)
        numbers.append(number)
        names.append(name)
        rows.append([*values, -1.0][:15])
    return numbers, names, np.array(rows, np.float64).reshape(-1, 15)


def _difficulty(label: NDArray[Any]) -> int:
    # In float32, so that a height right at a threshold falls as it does in OpenPCDet.
    pixels = float(np.float32(label[6])) - float(np.float32(label[4])) + 1
    for level, (height, truncation, occlusion) in enumerate(_DIFFICULTIES):
        if pixels >= height and label[0] <= truncation and label[1] <= occlusion:
            return level
    return -1


def _rect_to_lidar(file: Location) -> NDArray[Any]:
    lines = (line.replace(":", " ").split() for line in _text(file).splitlines())
    values = {words[0]: _numbers(words[1:]) for words in lines if words}
    product = np.eye(4)
    for name, columns in (("R0_rect", 3), ("Tr_velo_to_cam", 4)):
        if len(values.get(name, ())) != 3 * columns:
            raise BAD_SCENE.error(f"it has no line {name} with {3 * columns} finite numbers", file=file)
        matrix = np.eye(4)
        matrix[:3, :columns] = np.reshape(values[name], (3, columns))
        product = product @ matrix
    try:
        return np.linalg.inv(product)
    except np.linalg.LinAlgError:
        raise BAD_SCENE.error("R0_rect times Tr_velo_to_cam has no inverse", file=file) from None


def _numbers(words: list[str]) -> list[float]:
    """Empty unless every word is a finite number."""
    try:
        values = list(map(float, words))
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def _text(file: Location) -> str:
    with file.stream() as stream:
        data = stream.read(_LARGEST_TEXT + 1)
    if len(data) > _LARGEST_TEXT:
        raise BAD_SCENE.error(f"it is larger than the {_LARGEST_TEXT >> 20} MiB allowed", file=file)
    try:
        return without_mark(data).decode()
    except UnicodeDecodeError:
        raise BAD_SCENE.error("it is not text", file=file) from None
