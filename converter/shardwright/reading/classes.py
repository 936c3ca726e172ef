"""The classes of a dataset, numbered alike whichever of its splits is open."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.model.findings import UsageError
from shardwright.reading.discovery import find_shards
from shardwright.reading.index import sample_table
from shardwright.reading.refs import ShardSet
from shardwright.shards.table import LABEL_PREFIX, label_names, read_table
from shardwright.storage import PathLike


def distinct_values(found: ShardSet, paths: list[PathLike], label: str) -> list[Any]:
    """From the manifest's whole table, or else from all the shards that `paths` name."""
    table = read_table(found.root, found.manifest) if found.manifest else sample_table(find_shards(paths))
    return sorted(pc.unique(_values(table, label)).drop_null().to_pylist())


def class_ids(table: pa.Table, label: str, classes: list[Any]) -> list[int]:
    """For each row the place of its label in `classes`, or -1 where it has none."""
    if LABEL_PREFIX + label not in table.column_names:
        return [-1] * len(table)
    numbers = {value: number for number, value in enumerate(classes)}
    values = _values(table, label).to_pylist()
    if unknown := {*values} - {*numbers, None}:
        raise UsageError(f"The {label} {min(map(repr, unknown))} is not among the dataset's classes.")
    return [numbers.get(value, -1) for value in values]


def _values(table: pa.Table, label: str) -> pa.ChunkedArray:
    if label not in (labels := label_names(table)):
        raise UsageError(f"There is no label {label!r}. The labels are: {', '.join(labels[:20]) or 'none'}.")
    column = table[LABEL_PREFIX + label]
    return pc.if_else(pc.is_nan(column), None, column) if pa.types.is_floating(column.type) else column
