"""Defects of shapes in words, and the search for those that the usual geometry columns cannot show."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.codecs.arrow import plain_array
from shardwright.commands.inspection.arrays import SampleArrays
from shardwright.commands.inspection.members import decoded
from shardwright.model.findings import DataError, UsageError
from shardwright.model.schema import Schema
from shardwright.reading.expressions import parse_filter
from shardwright.shards.table import LABEL_PREFIX

CACHE_KIND = "defects1"
SEARCHED = {
    "inside_out": pa.bool_(),
    "flipped_faces": pa.int64(),
    "self_intersecting_faces": pa.int64(),
    "stray_vertices": pa.int64(),
}
"""The columns that the search adds."""

_ODD_SIZE = 100
_CONDITIONS = {
    "open": ["not watertight and (boundary_loops > 0 or boundary_loops is null)"],
    "non-manifold": ["not manifold"],
    "inside out": ["inside_out", "watertight and oriented and volume < 0"],
    "flipped faces": ["flipped_faces > 0 and not (inside_out is true)", "not oriented"],
    "self-intersecting": ["self_intersecting_faces > 0"],
    "stray vertices": ["stray_vertices > 0"],
    "unused vertices": ["unreferenced_vertices > 0"],
    "degenerate faces": ["degenerate_faces > 0"],
    "repeated faces": ["duplicate_faces > 0"],
    "too large": ["extent > {median} * {factor}"],
    "too small": ["extent * {factor} < {median}"],
}
"""A sample has the defect if it meets any of these filters."""


def defects_in(table: pa.Table) -> dict[str, NDArray[np.bool_]]:
    """For each kind of defect that occurs, which rows have it."""
    median, found = pc.approximate_median(table["extent"]).as_py() or 0, {}
    # Without the labels, since a filter would take `label.volume` for a volume that was not measured.
    table = table.drop_columns([name for name in table.column_names if name.startswith(LABEL_PREFIX)])
    for name, conditions in _CONDITIONS.items():
        mask = np.zeros(len(table), bool)
        for condition in conditions:
            with suppress(UsageError):  # The table lacks one of its columns.
                mask |= parse_filter(condition.format(median=median, factor=_ODD_SIZE)).mask(table)
        if mask.any():
            found[name] = mask
    return found


def search(samples: Iterable[tuple[str, dict[str, bytearray]]], schema: Schema) -> pa.Table:
    """The `key` and the `SEARCHED` columns of these samples. They are null for a shape that is unsound."""
    rows = [{"key": key} | _measure(files, schema) for key, files in samples]
    types = {"key": pa.string(), **SEARCHED}
    columns = [plain_array([row.get(name) for row in rows], kind) for name, kind in types.items()]
    return pa.Table.from_arrays(columns, list(types))


def _measure(files: dict[str, bytearray], schema: Schema) -> dict[str, Any]:
    from shardwright.geometry.checks import as_coordinates, as_faces
    from shardwright.geometry.quality import measure_quality
    from shardwright.geometry.signature import Shape

    with suppress(DataError):
        arrays = SampleArrays([decoded(suffix, data) for suffix, data in files.items()], schema)
        if (mesh := arrays.mesh) is None and arrays.points is not None:
            mesh = arrays.points, np.empty((0, 3), np.int32)
        if mesh is not None:
            return measure_quality(
                Shape(as_coordinates(mesh[0], "vertices"), as_faces(mesh[1], len(mesh[0])))
            )
    return {}
