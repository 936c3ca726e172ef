"""The search for the defects of shapes that the usual geometry columns cannot show."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from shardwright.codecs.arrow import plain_array
from shardwright.commands.inspection.loose_files import side_files_of
from shardwright.commands.inspection.members import OpenFile
from shardwright.model.findings import DataError
from shardwright.model.schema import Schema
from shardwright.reading.refs import ShardRef
from shardwright.reading.schema import recorded_schema

CACHE_KIND = "defects1"
SEARCHED = {
    "inside_out": pa.bool_(),
    "flipped_faces": pa.int64(),
    "self_intersecting_faces": pa.int64(),
    "stray_vertices": pa.int64(),
}
"""The columns that the search adds."""


def search(samples: Iterable[tuple[str, dict[str, bytearray]]], shard: ShardRef) -> pa.Table:
    """The `key` and the `SEARCHED` columns of these samples. They are null for a shape that is unsound."""
    schema = recorded_schema([shard])
    rows = [{"key": key} | _measure(files, schema, side_files_of(shard, key)) for key, files in samples]
    types = {"key": pa.string(), **SEARCHED}
    columns = [plain_array([row.get(name) for row in rows], kind) for name, kind in types.items()]
    return pa.Table.from_arrays(columns, list(types))


def _measure(files: dict[str, bytearray], schema: Schema, open_file: OpenFile) -> dict[str, Any]:
    from shardwright.geometry.quality import measure_quality
    from shardwright.reading.shapes import shape_in

    with suppress(DataError):
        if shape := shape_in(files, schema, open_file):
            return measure_quality(shape)
    return {}
