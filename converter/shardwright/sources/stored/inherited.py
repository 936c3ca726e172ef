"""What the records of shards say of their samples, for a copy that is made from those samples' values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import pyarrow as pa

from shardwright.model.inference import Types
from shardwright.model.schema import POINTS, POSITIONS, MemberSpec, Schema
from shardwright.reading.index import is_recorded, recorded_table
from shardwright.reading.refs import ShardSet
from shardwright.reading.schema import recorded_schema
from shardwright.shards.table import step_columns


def inherited_schema(inputs: Sequence[ShardSet], looks: Sequence[Types]) -> Schema:
    """The recorded descriptions that still hold, since a decoder may have put other values under a name."""
    schema = reduce(Schema.merged, map(_described, inputs), Schema())
    return Schema(
        {
            suffix: replace(spec, dtype=None, shape=None)
            for suffix, spec in schema.items()
            if all(_fits(suffix, spec, types) for types in looks if suffix in types)
        }
    )


def columns_by_key(found: ShardSet) -> dict[str, dict[str, Any]]:
    """The values of each column that steps added, by the samples' keys."""
    if not found.manifest or not (shards := list(filter(is_recorded, found.shards))):
        return {}
    table: pa.Table = recorded_table(found, shards)
    keys = table["key"].to_pylist() if (names := step_columns(table)) else []
    return {name: dict(zip(keys, table[name].to_pylist(), strict=True)) for name in names}


def drawn_cloud(inputs: Sequence[ShardSet]) -> dict[str, MemberSpec]:
    """Old records have no schema, but their options say whether the clouds came from the surfaces."""
    old = (found.manifest for found in inputs if found.manifest and not recorded_schema(found.shards))
    is_drawn = any("surface_points" in manifest.options for manifest in old)
    return {POINTS: replace(POSITIONS, of_mesh=True)} if is_drawn else {}


def _described(found: ShardSet) -> Schema:
    return recorded_schema(found.shards) or Schema(drawn_cloud([found]))


def _fits(suffix: str, spec: MemberSpec, types: Types) -> bool:
    if (array := types[suffix]) is None or spec.shape is None:
        return array is not None or spec.dtype is None
    if spec.rows and (owner := types.get(spec.rows)) and owner.shape[:1] != array.shape[:1]:
        return False
    rest = zip(spec.shape[1:], array.shape[1:], strict=False)
    return len(spec.shape) == len(array.shape) and all(was in (None, now) for was, now in rest)
