"""The search for the defects of shapes that the usual geometry columns cannot show."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.codecs.arrow import plain_array
from shardwright.commands.inspection.arrays import SampleArrays
from shardwright.commands.inspection.members import decoded
from shardwright.model.findings import DataError
from shardwright.model.schema import Schema

CACHE_KIND = "defects1"
SEARCHED = {
    "inside_out": pa.bool_(),
    "flipped_faces": pa.int64(),
    "self_intersecting_faces": pa.int64(),
    "stray_vertices": pa.int64(),
}
"""The columns that the search adds."""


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
