"""`shardwright objects build`: cut the labelled objects out of scenes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.cluster import ClusterLike
from shardwright.cluster.task import TaskMeter
from shardwright.geometry.boxes import BOX_COLUMNS, points_in_boxes
from shardwright.geometry.checks import FAR
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.progress import Reporter
from shardwright.storage import PathLike, io_finding, locate
from shardwright.stores.objects.building.pack import Packed, Part, pack
from shardwright.stores.objects.kitti import find_frames, kitti_scenes
from shardwright.stores.objects.scene_shards import SceneFields, shard_scenes
from shardwright.stores.objects.scenes import BAD_SCENE, DEFAULT_FEATURES, LabelledScene, SceneGroup


def build_objects(
    src: PathLike,
    out: PathLike,
    *,
    split: str | None = None,
    classes: Iterable[str] | None = None,
    features: int = DEFAULT_FEATURES,
    points: str | None = None,
    boxes: str | None = None,
    names: str | None = None,
    overwrite: bool = False,
    cluster: ClusterLike = None,
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> Packed:
    """Make an object store from a KITTI folder or from shards. The arguments are the command's options."""
    reporter = reporter or Reporter()
    if features < 3:
        raise UsageError(f"A point has at least 3 features, not {features}.")
    fields = SceneFields(points, boxes, names)
    if frames := find_frames(locate(src)):
        if any(fields):
            raise UsageError(f"--points, --boxes and --names are for shards, and {src} is a KITTI folder.")
        scenes = kitti_scenes(frames, split, features)
    else:
        scenes = shard_scenes(src, split, fields, features)
    reporter.note(f"Source: {scenes.description}")
    wanted = None if classes is None else [classes] if isinstance(classes, str) else sorted(set(classes))
    parts = [Part(f"{group.stamp} {wanted}", partial(_cut_group, group, wanted)) for group in scenes.groups]
    packed = pack(
        parts,
        locate(out),
        scenes.inputs,
        overwrite=overwrite,
        cluster=cluster,
        workers=workers,
        reporter=reporter,
    )
    if absent := [name for name in wanted or () if name not in packed.classes]:
        reporter.note(f"Warning: no scene has an object of {', '.join(absent)}.")
    return packed


def _cut_group(group: SceneGroup, classes: list[str] | None) -> list[dict[str, Any]]:
    meter = TaskMeter()
    rows: list[dict[str, Any]] = []
    findings: list[Finding] = []
    try:
        for scene_id, file, read in group.scenes():
            meter.working_on(scene_id)
            try:
                rows += _cut(scene_id, read(), classes)
            except DataError as error:
                findings += error.located(sample=scene_id, file=file).findings
            except OSError as error:
                findings.append(io_finding(error, sample=scene_id))
            meter.advance(samples=1)
    except DataError as error:
        findings += error.findings
    if findings:
        raise DataError(findings)
    return rows


def _cut(scene_id: str, scene: LabelledScene, classes: list[str] | None) -> Iterator[dict[str, Any]]:
    boxes = scene.boxes.astype(np.float64)
    with np.errstate(over="ignore"):
        points, proper = _near_the_origin(scene.points, boxes[:, :BOX_COLUMNS])
    holders, inside = points_in_boxes(points, proper)
    order = np.argsort(holders, kind="stable")
    held = np.split(inside[order], np.searchsorted(holders[order], np.arange(1, len(boxes))))
    for number, (name, box) in enumerate(zip(scene.names, boxes, strict=True)):
        if name == "DontCare" or (classes is not None and name not in classes):
            continue
        if not np.isfinite(proper[number]).all() or proper[number, 3:6].min() < 0:
            raise BAD_SCENE.error(f"box {number} has a negative size, or a number that is not finite")
        cloud = points[held[number]]
        cloud[:, :3] = scene.points[held[number], :3] - box[:3]
        row = {"name": name, "scene": scene_id, "gt_idx": number, "box": box.tolist(), "points": len(cloud)}
        details = {column: values[number] for column, values in scene.details.items()}
        yield row | details | {"features": cloud.shape[1], "data": cloud.tobytes()}


def _near_the_origin(points: NDArray[Any], boxes: NDArray[Any]) -> tuple[NDArray[np.float32], ...]:
    """Both as float32. In a map's frame that would be too coarse to tell which points are in a box."""
    origin = boxes[0, :3] if len(boxes) else np.zeros(3)
    if points.dtype.itemsize > 4 and FAR <= np.abs(origin).max() < np.finfo(np.float32).max:
        points, boxes = (np.hstack([rows[:, :3] - origin, rows[:, 3:]]) for rows in (points, boxes))
    return points.astype("<f4", copy=False), boxes.astype(np.float32)
