"""A stored sample as a row of the sample table: its id, its labels and its geometry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shardwright.codecs.members import INTEGERS, decode_member, extension_of
from shardwright.codecs.npy import decode_npy
from shardwright.model.findings import DataError
from shardwright.model.sample import id_for
from shardwright.model.schema import FACES, LABELS, POINTS, VERTICES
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
    from shardwright.geometry.checks import sound_shape
    from shardwright.geometry.describe import describe_shape

    arrays = {}
    for suffix in filter(holds_geometry, data):
        try:
            arrays[suffix] = decode_npy(data[suffix])
        except DataError as error:
            raise error.located(member=suffix) from None
    return describe_shape(sound_shape(arrays))
