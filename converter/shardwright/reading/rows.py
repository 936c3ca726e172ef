"""A stored sample as a row of the sample table: its id, its labels and its geometry."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from shardwright.codecs.members import INTEGERS, decode_member, extension_of
from shardwright.codecs.npy import decode_npy
from shardwright.model.findings import DataError
from shardwright.model.sample import FACES, LABELS, POINTS, VERTICES, id_for
from shardwright.storage import Buffer


def id_of(key: str) -> str:
    """A sample's id. `tar -C folder .` puts `./` before every name."""
    return id_for(key.removeprefix("./"))


def holds_geometry(suffix: str) -> bool:
    return suffix in (VERTICES, FACES, POINTS)


def holds_labels(suffix: str) -> bool:
    return suffix.lower() == LABELS or extension_of(suffix) in INTEGERS


def labels_of(key: str, data: Mapping[str, Buffer]) -> dict[str, Any]:
    """The fields of its JSON, less an `id` that only repeats the key, and its `cls` members."""
    labels: dict[str, Any] = {}
    for suffix in filter(holds_labels, data):
        value = decode_member(suffix, data[suffix])
        if isinstance(value, dict):
            labels |= value
        elif suffix.lower() != LABELS:
            labels[suffix] = value
    if str(labels.get("id")) in (key, id_of(key)):
        labels.pop("id", None)
    return labels


def geometry_of(data: Mapping[str, Buffer]) -> dict[str, Any]:
    """Its geometry columns. Raises `DataError` for unsound arrays."""
    from shardwright.geometry.checks import as_coordinates, as_faces
    from shardwright.geometry.describe import describe

    def checked(suffix: str, check: Callable[[Any, Any], Any], argument: object) -> Any:
        try:
            array = decode_npy(data[suffix]) if suffix in data else None
            # Quads and coloured points are sound, but not measured. Three long rows are a transposed array.
            if array is None or (array.ndim == 2 and array.shape[1] > 3 and len(array) != 3):
                return None
            return check(array, argument)
        except DataError as error:
            raise error.located(member=suffix) from None

    vertices, points = (
        checked(VERTICES, as_coordinates, "vertices"),
        checked(POINTS, as_coordinates, "points"),
    )
    faces = None if vertices is None else checked(FACES, as_faces, len(vertices))
    return describe(vertices, faces, points)
