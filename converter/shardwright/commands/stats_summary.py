"""A sample table in a few numbers, as JSON values. docs/stats.md describes them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.codecs.arrow import as_numpy, valid_utf8
from shardwright.model.schema import Schema
from shardwright.reading.refs import ShardRef
from shardwright.shards.table import GEOMETRY_TYPES, LABEL_PREFIX, label_names, step_columns

BINS = 20
MOST_VALUES = 20
"""A column with no more distinct values than this has each of them counted."""


def summarize(table: pa.Table, shards: Sequence[ShardRef], schema: Schema) -> dict[str, Any]:
    """Shards that have no row in the table are not counted."""
    names = [*GEOMETRY_TYPES, *step_columns(table), *(LABEL_PREFIX + name for name in label_names(table))]
    splits, members = _splits(table, shards), dict(_members(table["members"]))
    return {
        **{name: sum(split[name] for split in splits.values()) for name in ("samples", "shards", "size")},
        "splits": splits,
        "members": members,
        "schema": schema.only(members).to_json(),
        "step_columns": step_columns(table),
        "columns": {name: _column(table[name]) for name in names if table[name].null_count < len(table)},
    }


def _counts(values: pa.ChunkedArray) -> Counter[Any]:
    distinct, counts = pc.value_counts(values).flatten()
    return Counter(dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True)))


def _splits(table: pa.Table, shards: Sequence[ShardRef]) -> dict[str, dict[str, int]]:
    rows, splits = _counts(table["shard"]), dict[str, Counter[str]]()
    for shard in shards:
        if samples := rows[valid_utf8(shard.name).decode()]:
            splits.setdefault(shard.split, Counter()).update(samples=samples, shards=1, size=shard.size)
    return {name: dict(totals) for name, totals in splits.items()}


def _members(column: pa.ChunkedArray) -> Iterator[tuple[str, dict[str, int]]]:
    members = pc.list_flatten(column)
    suffixes = pc.struct_field(members, "suffix")
    distinct = pc.unique(suffixes)
    kinds = as_numpy(pc.index_in(suffixes, distinct)).astype(np.intp)
    counts, sizes = np.bincount(kinds), np.bincount(kinds, as_numpy(pc.struct_field(members, "size")))
    for suffix, count, size in zip(distinct.to_pylist(), counts.tolist(), sizes.tolist(), strict=True):
        yield suffix, {"count": count, "size": round(size)}


def _column(column: pa.ChunkedArray) -> dict[str, Any]:
    values = column.drop_null()
    if pa.types.is_floating(column.type):
        values = values.filter(pc.is_finite(values))
    is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    summary: dict[str, Any] = {
        "kind": "number" if is_number else "flag" if pa.types.is_boolean(column.type) else "text",
        "count": len(values),
        "missing": len(column) - len(values),
        "distinct": len(pc.unique(values)),
    }
    if is_number and len(values):
        summary |= _spread(as_numpy(values))
    if not is_number:
        summary["values"] = [list(pair) for pair in _counts(values).most_common(MOST_VALUES)]
    elif summary["distinct"] <= MOST_VALUES:
        summary["values"] = [list(pair) for pair in sorted(_counts(values).items())]
    return summary


def _spread(numbers: NDArray[Any]) -> dict[str, Any]:
    low, high = numbers.min().item(), numbers.max().item()
    edges = _edges(low, high)
    counts = np.bincount(np.searchsorted(edges[1:-1], numbers, "right"), minlength=len(edges) - 1)
    # Scaled first, so that sums of the largest floats stay finite.
    scale = 2.0 ** math.ceil(math.log2(len(numbers)) + 1)
    scaled = numbers / scale
    return {
        "min": low,
        "median": float(np.median(scaled)) * scale,
        "mean": float(scaled.mean()) * scale,
        "max": high,
        "histogram": {"edges": edges, "counts": counts.tolist()},
    }


def _edges(low: float, high: float) -> list[Any]:
    """Each bin holds its lower edge, and the last its upper one too. Whole numbers get whole edges."""
    if isinstance(low, int) and isinstance(high, int):
        width = (high - low) // BINS + 1
        return [*range(low, high + 1, width), high]
    if low == high:
        return [low, high]
    return [low, *sorted(low * (1 - step / BINS) + high * (step / BINS) for step in range(1, BINS)), high]
