"""What building an object store needs from a source of labelled LiDAR scenes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import FindingKind, Severity
from shardwright.storage import Buffer, Location

DEFAULT_SPLIT = "train"
"""Objects cut from other splits would leak into training, so those are only used when named."""
DEFAULT_FEATURES = 4

BAD_SCENE = FindingKind(
    "bad-scene",
    Severity.ERROR,
    "A LiDAR scene's points, labels or calibration cannot be read, or do not fit together.",
    "Mend the scene or leave it out of the split, then run the same command again.",
    skippable=True,
)


class LabelledScene(NamedTuple):
    points: NDArray[Any]
    boxes: NDArray[Any]
    names: list[str]
    details: dict[str, list[Any]]
    """Further columns of the object table, with a value for each box."""


class UnreadScene(NamedTuple):
    id: str
    file: Location
    read: Callable[[], LabelledScene]
    """Raises `DataError` for a bad scene."""


class SceneGroup(NamedTuple):
    """One task's scenes. It travels to a worker, so it stays small."""

    stamp: str
    """Differs whenever the scenes may differ."""
    scenes: Callable[[], Iterator[UnreadScene]]


class Scenes(NamedTuple):
    description: str
    groups: list[SceneGroup]
    inputs: list[Location]


def raw_points(data: Buffer, features: int) -> NDArray[np.float32]:
    """The points of a headerless `.bin` scan."""
    if len(data) % (4 * features):
        raise BAD_SCENE.error(
            f"its {len(data):,} bytes are not whole points of {features} float32 features",
            remedy="Check the file, or give the features of a point with --features.",
        )
    return np.frombuffer(data, "<f4").reshape(-1, features)
