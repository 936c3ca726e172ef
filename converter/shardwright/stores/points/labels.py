"""Ids and labels as the plain arrays of a point store, and back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.shards.table import LABEL_PREFIX, label_names

OFFSETS = "offsets"
RESERVED = ("points", "id", "sample", "point", "axis")
_EXACT_IN_FLOAT = 2**53
_TYPES = {"bool": pa.bool_(), "int64": pa.int64(), "double": pa.float64(), "string": pa.string()}


class StoredLabel(NamedTuple):
    name: str
    array: str
    """The name, made safe as that of a folder."""
    type: str
    missing: str | None
    """The array that is true where a sample has no value, if any lacks one."""


def stored_labels(
    rows: pa.Table, others: Iterable[str] = ()
) -> tuple[list[StoredLabel], dict[str, NDArray[Any]]]:
    """The labels of these rows of the sample table, and the arrays for them and the ids.

    `others` are the names that the split's other arrays have taken.
    """
    arrays: dict[str, NDArray[Any]] = {"id": np.array(rows["id"].to_pylist(), object)}
    labels, taken = [], {*RESERVED, *map(str.lower, others)}
    for name in label_names(rows):
        column = rows[LABEL_PREFIX + name]
        values, type_ = column.to_pylist(), str(column.type) if str(column.type) in _TYPES else "string"
        array, missing = free_name(name, taken), None
        arrays[array] = _plain(values, type_)
        if column.null_count:
            missing = free_name(f"{array}_missing", taken)
            arrays[missing] = np.array([value is None for value in values])
        labels.append(StoredLabel(name, array, type_, missing))
    return labels, arrays


def label_columns(labels: Sequence[StoredLabel], read: Callable[[str], NDArray[Any]]) -> dict[str, pa.Array]:
    columns = {}
    for label in labels:
        values = read(label.array).tolist()
        absent = read(label.missing) if label.missing else [False] * len(values)
        cast = {"bool": bool, "int64": int, "double": float, "string": str}[label.type]
        cells = [None if gone else cast(value) for value, gone in zip(values, absent, strict=True)]
        columns[label.name] = pa.array(cells, _TYPES[label.type])
    return columns


def _plain(values: list[Any], type_: str) -> NDArray[Any]:
    """A missing number is NaN and never 0, for those who read the array alone."""
    if type_ != "string" and None not in values:
        return np.array(values, type_)
    too_large = type_ == "int64" and any(abs(value or 0) > _EXACT_IN_FLOAT for value in values)
    if type_ == "string" or too_large:
        return np.array(["" if value is None else str(value) for value in values], object)
    return np.array(values, np.float64)


def free_name(name: str, taken: set[str]) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:60] or "label"
    candidate, number = safe, 1
    # Some file systems ignore letter case.
    while candidate.lower() in taken:
        number += 1
        candidate = f"{safe}_{number}"
    taken.add(candidate.lower())
    return candidate
