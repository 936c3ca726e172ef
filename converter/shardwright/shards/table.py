"""The sample table: a row a sample, in shard order. See docs/records.md."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, filterfalse
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from shardwright.codecs.arrow import as_numpy, plain_array, valid_utf8
from shardwright.codecs.freed_memory import give_back_memory
from shardwright.codecs.json_values import parse_json
from shardwright.model.findings import DataError
from shardwright.model.sample import MemberRecord
from shardwright.shards.archive import SHARD_CHANGED
from shardwright.shards.manifest import DAMAGED_RECORD, FORMAT_VERSION, TABLE, Manifest, read_manifest
from shardwright.storage import Location

LABEL_PREFIX = "label."
RARE_LABELS = "rare_labels"
"""The column that holds, as a JSON object, those of a row's labels that have no column of their own."""

_BOUNDS = [f"{end}_{axis}" for end in ("min", "max") for axis in "xyz"]
GEOMETRY_TYPES: dict[str, pa.DataType] = {
    **dict.fromkeys(["vertices", "faces", "points", "components", "genus", "boundary_loops"], pa.int64()),
    **dict.fromkeys(["manifold", "oriented", "watertight"], pa.bool_()),
    **dict.fromkeys(["area", "volume"], pa.float64()),
    **dict.fromkeys(
        ["edges", "euler", "degenerate_faces", "duplicate_faces", "unreferenced_vertices"], pa.int64()
    ),
    **dict.fromkeys([*_BOUNDS, *(f"points_{bound}" for bound in _BOUNDS)], pa.float64()),
}
MEMBERS_TYPE = pa.list_(
    pa.struct({"suffix": pa.string(), "offset": pa.int64(), "size": pa.int64(), "xxh3": pa.uint64()})
)
SCHEMA = pa.schema(
    {
        **dict.fromkeys(["id", "key", "split", "shard"], pa.string()),
        **GEOMETRY_TYPES,
        "members": MEMBERS_TYPE,
    }
)

_LARGE_TABLE = 1 << 20
_MOST_LABEL_COLUMNS = 20_000
_MOST_RARE_COLUMNS = 256
_ROWS_FOR_A_RARE_LABEL = 100
_KINDS = {pa.bool_(): "true or false", pa.int64(): "numbers", pa.float64(): "numbers", pa.string(): "text"}
_INT64 = range(-(2**63), 2**63)


class Row(NamedTuple):
    id: str
    key: str
    members: Sequence[MemberRecord]
    geometry: Mapping[str, Any]
    labels: Mapping[str, Any]
    columns: Mapping[str, Any] = {}
    """What steps added."""


def shard_table(rows: Sequence[Row], split: str, shard: str) -> pa.Table:
    """The table of one shard. Labels that are not plain scalars of one type become JSON text."""
    values: dict[str, list[Any]] = {
        "id": [row.id for row in rows],
        "key": [row.key for row in rows],
        "split": [split] * len(rows),
        "shard": [shard] * len(rows),
        **{name: [row.geometry.get(name) for row in rows] for name in GEOMETRY_TYPES},
    }
    columns = {name: plain_array(column, SCHEMA.field(name).type) for name, column in values.items()}
    columns["members"] = _members_array([row.members for row in rows])
    for name in dict.fromkeys(name for row in rows for name in row.columns):
        columns[name] = _label_array([row.columns.get(name) for row in rows])
    columns |= _label_columns([row.labels for row in rows])
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    """Join the tables of shards, giving each label one type."""
    if not _labels_fit(tables):
        columns = _label_columns([labels for table in tables for labels in labels_by_row(table)])
        rest = concatenate(
            [table.select([*filterfalse(_is_of_labels, table.column_names)]) for table in tables]
        )
        return pa.Table.from_arrays([*rest.columns, *columns.values()], [*rest.column_names, *columns])
    types: dict[str, pa.DataType] = dict(zip(SCHEMA.names, SCHEMA.types, strict=True))
    for table in tables:
        for name, type_ in zip(table.schema.names, table.schema.types, strict=True):
            types[name] = _common_type(types.get(name, type_), type_)
    schema = pa.schema(types)
    return (
        pa.concat_tables([_conform(table, schema) for table in tables]) if tables else shard_table([], "", "")
    )


def label_names(table: pa.Table) -> list[str]:
    return [name.removeprefix(LABEL_PREFIX) for name in table.column_names if name.startswith(LABEL_PREFIX)]


def labels_by_row(table: pa.Table) -> list[dict[str, Any]]:
    """Each row's labels that are not null, the rare ones included."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _is_of_labels(name):
            filled = np.flatnonzero(as_numpy(column.is_valid().cast(pa.int64()))).tolist()
            for row, value in zip(filled, column.drop_null().to_pylist(), strict=True):
                rows[row] |= json.loads(value) if name == RARE_LABELS else {name[len(LABEL_PREFIX) :]: value}
    return rows


def step_columns(table: pa.Table) -> list[str]:
    """The names of the columns that steps added."""
    return [name for name in table.column_names if name not in SCHEMA.names and not _is_of_labels(name)]


def label_kinds(table: pa.Table) -> dict[str, str | None]:
    """What each label holds, in words. None where it is always null."""
    return {name: _KINDS.get(table[LABEL_PREFIX + name].type) for name in label_names(table)}


def nested_value(cell: Any) -> Any:
    """The list or object that a label's cell holds as JSON text, or else the cell itself."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(DataError):
            if json.dumps(value := parse_json(cell), ensure_ascii=False) == cell:
                return value
    return cell


def encode_table(table: pa.Table) -> bytes:
    output = pa.BufferOutputStream()
    versioned = table.replace_schema_metadata({"shardwright.version": str(FORMAT_VERSION)})
    pq.write_table(versioned, output, compression="zstd", row_group_size=65_536)
    return bytes(output.getvalue())


def read_table(
    root: Location,
    manifest: Manifest,
    columns: Sequence[str] | None = None,
    *,
    name: str = TABLE,
    in_pieces: bool = False,
) -> pa.Table:
    """The table that was written with this manifest.

    `in_pieces` decodes one row group at a time. That needs less memory, but picking scattered rows is slower.
    """
    file = root / name
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        raise DAMAGED_RECORD.error("the sample table is missing", file=file) from None
    if xxhash.xxh3_64_hexdigest(data) != manifest.table_xxh3:
        if (now := read_manifest(root)) and now.table_xxh3 != manifest.table_xxh3:
            raise SHARD_CHANGED.error("the dataset has been written again since it was opened", file=root)
        raise DAMAGED_RECORD.error("the sample table does not match the manifest's checksum", file=file)
    parquet = pq.ParquetFile(pa.BufferReader(data))
    if len(data) <= _LARGE_TABLE:
        return parquet.read(columns, use_threads=False)
    groups = list(range(parquet.num_row_groups))
    pieces = []
    for some in ([one] for one in groups) if in_pieces else [groups]:
        pieces.append(parquet.read_row_groups(some, columns, use_threads=not in_pieces))
        give_back_memory()
    return pa.concat_tables(pieces)


def _members_array(samples: Sequence[Sequence[MemberRecord]]) -> pa.Array:
    fields = list(MEMBERS_TYPE.value_type)
    records = [record for members in samples for record in members]
    columns = [plain_array([record[n] for record in records], field.type) for n, field in enumerate(fields)]
    offsets = plain_array([0, *accumulate(map(len, samples))], pa.int32())
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(columns, fields=fields), MEMBERS_TYPE)


def _is_of_labels(column: str) -> bool:
    return column == RARE_LABELS or column.startswith(LABEL_PREFIX)


def _without_columns(counts: Counter[str], rows: int) -> set[str]:
    """If each sample has a label of its own, a column for each would grow as the square of the samples."""
    rare = {name for name, count in counts.items() if count * _ROWS_FOR_A_RARE_LABEL < rows}
    surplus = {name for name, _ in counts.most_common()[_MOST_LABEL_COLUMNS:]}
    return surplus | rare if len(rare) > _MOST_RARE_COLUMNS else surplus


def _labels_fit(tables: Sequence[pa.Table]) -> bool:
    """Whether each label has a column in its own table, and can have one in the joined table."""
    names = {name for table in tables for name in table.column_names}
    if RARE_LABELS in names or len(names) <= _MOST_RARE_COLUMNS:
        return RARE_LABELS not in names
    counts = Counter[str]()
    for table in tables:
        columns = zip(table.column_names, table.columns, strict=True)
        counts.update({name: len(one) - one.null_count for name, one in columns if _is_of_labels(name)})
    return not _without_columns(counts, sum(map(len, tables)))


def _label_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, pa.Array]:
    counts = Counter(name for labels in rows for name in labels)
    rare = _without_columns(counts, len(rows))
    columns = {
        LABEL_PREFIX + valid_utf8(name).decode(): _label_array([labels.get(name) for labels in rows])
        for name in counts
        if name not in rare
    }
    if rare:
        rests = ({name: value for name, value in labels.items() if name in rare} for labels in rows)
        columns[RARE_LABELS] = plain_array([json.dumps(one) if one else None for one in rests], pa.string())
    return columns


def _label_type(value: Any) -> pa.DataType:
    if value is None:
        return pa.null()
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int) and value in _INT64:
        return pa.int64()
    return pa.float64() if isinstance(value, float) else pa.string()


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or other == pa.null():
        return one
    if one == pa.null():
        return other
    return pa.float64() if {one, other} == {pa.int64(), pa.float64()} else pa.string()


def _label_array(values: Sequence[Any]) -> pa.Array:
    type_ = pa.null()
    # One value stands for its type, but for integers, which may be too large.
    examples = {type(value) if type(value) is not int else value in _INT64: value for value in values}
    for kind in map(_label_type, examples.values()):
        type_ = _common_type(type_, kind)
    return _as_type(values, type_)


def _as_type(values: Sequence[Any], type_: pa.DataType) -> pa.Array:
    if type_ == pa.string():
        values = [v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]
    elif type_ == pa.float64():
        values = [v if v is None else float(v) for v in values]
    return plain_array(values, type_)


def _conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    columns, present = [], set(table.column_names)
    for name, type_ in zip(schema.names, schema.types, strict=True):
        if name not in present:
            columns.append(pa.nulls(len(table), type_))
        elif table[name].type == type_:
            columns.append(table[name])
        else:
            columns.append(_as_type(table[name].to_pylist(), type_))
    return pa.Table.from_arrays(columns, schema=schema)
