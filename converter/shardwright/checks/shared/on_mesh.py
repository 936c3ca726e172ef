"""Whether a sample's cloud lies on its mesh."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.checks.base import Check
from shardwright.geometry.proximity import MOST_POINTS, far_points
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import POINTS, SHAPE_MEMBERS

POINTS_OFF_MESH = FindingKind(
    "points-off-mesh",
    Severity.WARNING,
    "A sample's points do not lie on its mesh.",
    "Check that the cloud belongs to this shape, and that both were moved and scaled alike.",
)

TOLERANCE = 0.005
"""As a share of the diagonal of the mesh's box."""
_ROUNDING = 4 * float(np.finfo(np.float32).eps)
_EXTREMES = 6


class OnMesh(Check):
    costly = True

    def sample(self, sample: Sample) -> Iterator[Finding]:
        shape: list[Any] = [sample.members.get(suffix) for suffix in SHAPE_MEMBERS]
        if all(isinstance(array, np.ndarray) and array.size and array.shape[1:] == (3,) for array in shape):
            yield from filter(None, [off_mesh(shape[0], shape[1], shape[2], sample.geometry or {})])


def off_mesh(
    vertices: NDArray[np.float32],
    faces: NDArray[np.int32],
    points: NDArray[np.float32],
    geometry: Mapping[str, Any],
) -> Finding | None:
    """Tests the cloud's six outermost points and others spread over its rows, 64 in all."""
    low, high = _box(vertices, geometry)
    reach = TOLERANCE * math.dist(low, high) + _ROUNDING * max(map(abs, low + high))
    rows = list(range(len(points))) if len(points) <= MOST_POINTS else _probes(points)
    if not (far := far_points(vertices, faces, points[rows], reach)):
        return None
    return POINTS_OFF_MESH.finding(
        f"{len(far)} of {len(rows)} points tested are more than {reach:.3g} from the mesh,"
        f" the first in row {rows[far[0]]:,}",
        member=POINTS,
    )


def _box(vertices: NDArray[np.float32], geometry: Mapping[str, Any]) -> tuple[list[float], list[float]]:
    if geometry.get("min_x") is not None:
        return [geometry[f"min_{axis}"] for axis in "xyz"], [geometry[f"max_{axis}"] for axis in "xyz"]
    # NumPy reduces three long rows far faster than many short ones.
    columns = vertices.T.copy()
    return columns.min(axis=1).tolist(), columns.max(axis=1).tolist()


def _probes(points: NDArray[np.float32]) -> list[int]:
    columns = points.T.copy()
    return sorted({*_spread(len(points)), *columns.argmin(axis=1).tolist(), *columns.argmax(axis=1).tolist()})


@lru_cache(maxsize=16)
def _spread(count: int) -> list[int]:
    steps = MOST_POINTS - _EXTREMES - 1
    return [(count - 1) * step // steps for step in range(steps + 1)]


CHECK = OnMesh
