"""What a point store must hold for a finished dataset, worked out from its records alone."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.schema import POINTS, MemberSpec, Schema
from shardwright.shards.manifest import ShardRecord
from shardwright.stores.points.labels import OFFSETS, RESERVED, free_name
from shardwright.stores.points.layout import CLOUDS, Layout, PointArray, recorded_checksums

UNFIT_CLOUDS = FindingKind(
    "uneven-clouds",
    Severity.ERROR,
    "A Zarr point store needs a cloud of float32 x, y and z from every sample.",
    "Give every sample one. To do without the store, leave out --zarr and delete it.",
)
NOT_IN_POINT_STORE = FindingKind(
    "not-in-point-store",
    Severity.NOTE,
    "A per-point attribute is only in the shards, since a split's samples do not all have it with one type.",
    "Nothing, if you read it from the shards. Otherwise give it to every sample, with one dtype and width.",
)

_MOST_SAMPLES_NAMED = 20


class SplitContents(NamedTuple):
    rows: pa.Table
    """Of the sample table."""
    layout: Layout
    attributes: tuple[PointArray, ...] = ()

    @property
    def arrays(self) -> tuple[PointArray, ...]:
        return CLOUDS, *self.attributes


def contents_of(table: pa.Table) -> dict[str, SplitContents]:
    """The clouds of each split. They lie end to end in all splits, or in none."""
    _require_clouds(table)
    places: dict[str, list[int]] = {}
    for row, split in enumerate(table["split"].to_pylist()):
        places.setdefault(split, []).append(row)
    is_even = len(table["points"].unique()) == 1
    parts = {split: table.take(rows) for split, rows in places.items()}
    return {
        split: SplitContents(rows, Layout.of(rows["points"].to_pylist(), is_even=is_even))
        for split, rows in parts.items()
    }


def with_attributes(
    contents: SplitContents, split: str, shards: Sequence[ShardRecord]
) -> tuple[SplitContents, list[Finding]]:
    """With the members that have a row for each point, and a note for each that cannot be stored."""
    schemas = dict.fromkeys(shard.schema or Schema() for shard in shards if shard.split == split)
    sharing = sorted({suffix for schema in schemas for suffix in schema if schema[suffix].rows == POINTS})
    merged, taken = reduce(Schema.merged, schemas), {*RESERVED, OFFSETS}
    attributes, notes = [], []
    for suffix in sharing:
        in_all = len(recorded_checksums(contents.rows, suffix)) == len(contents.rows)
        is_described = in_all and all(suffix in schema for schema in schemas)
        if is_described and (kind := _type_and_row(merged[suffix], contents.layout)):
            # A hyphen would end the name in a mark.
            name = free_name(suffix.removesuffix(".npy").replace("-", "_"), taken)
            attributes.append(PointArray(suffix, name, *kind))
        else:
            cause = f"the samples of {split} " + (
                "differ in its type or shape" if in_all else "do not all have it"
            )
            notes.append(NOT_IN_POINT_STORE.finding(cause, member=suffix))
    return contents._replace(attributes=tuple(attributes)), notes


def _type_and_row(spec: MemberSpec, layout: Layout) -> tuple[str, tuple[int, ...]] | None:
    if spec.rows != POINTS or not spec.shape or layout.cut.points not in (None, spec.shape[0]):
        return None
    row = tuple(filter(None, spec.shape[1:]))
    is_number = spec.dtype in np.sctypeDict and np.dtype(spec.dtype).kind in "biuf"
    return (str(spec.dtype), row) if is_number and len(row) == len(spec.shape) - 1 else None


def _require_clouds(table: pa.Table) -> None:
    sizes = table["points"].to_pylist()
    lacking = [sample for sample, size in zip(table["id"].to_pylist(), sizes, strict=True) if size is None]
    if not any(sizes) or len(recorded_checksums(table, POINTS)) < len(table) - len(lacking):
        raise UNFIT_CLOUDS.error("the samples have no clouds")
    if lacking:
        named = lacking[:_MOST_SAMPLES_NAMED]
        raise DataError(UNFIT_CLOUDS.finding("it has no such cloud", sample=sample) for sample in named)
