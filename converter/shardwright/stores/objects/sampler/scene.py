"""A `data_dict`, checked before anything is drawn for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError


@dataclass(frozen=True)
class Road:
    plane: NDArray[np.float64]
    """`aX + bY + cZ + d = 0` in the rectified camera frame."""
    calibration: Any

    def heights_above(self, boxes: NDArray[np.float32]) -> NDArray[np.float64]:
        """How far the bottom of each box is above the road."""
        a, b, c, d = self.plane
        centres = np.array(self.calibration.lidar_to_rect(boxes[:, :3]), np.float64)
        centres[:, 1] = (-d - a * centres[:, 0] - c * centres[:, 2]) / b
        ground = np.asarray(self.calibration.rect_to_lidar(centres), np.float64)[:, 2]
        return boxes[:, 2] - boxes[:, 5] / 2 - ground


@dataclass(frozen=True)
class Scene:
    points: NDArray[Any]
    boxes: NDArray[Any]
    names: NDArray[Any]
    mask: NDArray[np.bool_]
    road: Road | None


def read_scene(data: Mapping[str, Any], features: int, box_columns: int | None, use_road: bool) -> Scene:
    needed = ("points", "gt_boxes", "gt_names", *(("road_plane", "calib") if use_road else ()))
    if missing := [key for key in needed if data.get(key) is None]:
        hint = (
            " Set USE_ROAD_PLANE to false for scenes without road planes." if missing[0] in needed[3:] else ""
        )
        raise UsageError(f"The data_dict lacks {', '.join(missing)}.{hint}")
    points = _rows(data["points"], "points", features, "NUM_POINT_FEATURES is")
    boxes = _rows(data["gt_boxes"], "gt_boxes", box_columns, "the database's boxes have a width of")
    names = np.asarray(data["gt_names"])
    if names.dtype.kind not in "UOT":
        if names.size and names.dtype.kind != "S":
            raise UsageError(f"gt_names must hold class names, not values of type {names.dtype}.")
        names = names.astype(str)
    given = data.get("gt_boxes_mask")
    mask = np.ones(len(boxes), bool) if given is None else np.asarray(given, bool)
    if not names.shape == mask.shape == (len(boxes),):
        raise UsageError(
            f"There are {len(boxes)} gt_boxes, but gt_names has the shape {names.shape} "
            f"and gt_boxes_mask {mask.shape}."
        )
    return Scene(points, boxes, names, mask, _road(data["road_plane"], data["calib"]) if use_road else None)


def _rows(value: object, key: str, columns: int | None, reason: str) -> NDArray[Any]:
    array = np.asarray(value)
    if array.dtype.kind != "f":
        array = array.astype(np.float32)
    if columns is None:
        return array
    if array.shape[:1] == (0,):
        return array.reshape(0, columns)
    if array.shape[1:] != (columns,):
        raise UsageError(f"{key} has the shape {array.shape}, but {reason} {columns}.")
    return array


def _road(plane: object, calibration: object) -> Road:
    numbers = np.asarray(plane, np.float64)
    if numbers.shape != (4,) or not np.isfinite(numbers).all() or numbers[1] == 0:
        raise UsageError(f"road_plane must be four finite numbers a, b, c, d with b not 0, not {plane!r}.")
    if not (hasattr(calibration, "lidar_to_rect") and hasattr(calibration, "rect_to_lidar")):
        raise UsageError("calib must have the methods lidar_to_rect and rect_to_lidar.")
    return Road(numbers, calibration)
