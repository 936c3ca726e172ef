"""Tables whose values have types of their own, as a dict a row: JSON, JSON Lines and Parquet."""

from __future__ import annotations

import datetime
import decimal
import math
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from shardwright.codecs.json_values import parse_json
from shardwright.codecs.text import MAX_TABLE_BYTES, TEXT_TOO_LARGE
from shardwright.model.findings import DataError, UsageError
from shardwright.model.wording import counted, format_size
from shardwright.sources.labels.delimited import BAD_TABLE, id_column

PARQUET_START = b"PAR1\x15"

Rows = list[dict[str, Any]]

_PANDAS_INDEX = "__index_level_0__"
_SHAPES = "Save it as a list of objects that each have an `id`, or as an object of those by id."


def json_rows(text: str, columns: Sequence[str] = ()) -> Rows:
    """`columns` name the values of rows that are lists, or of ids that each have a single value."""
    rows = _rows_of(_document(text), columns)
    if columns and any(isinstance(row, dict) for row in rows):
        raise has_names()
    return [row if isinstance(row, dict) else _named(row, columns, n) for n, row in enumerate(rows, 1)]


def parquet_rows(data: bytes) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if len(set(names := file.schema_arrow.names)) < len(names):
            raise BAD_TABLE.error("two of its columns have one name", remedy="Rename or delete one of them.")
        rows: Rows = []
        size = 0
        for batch in file.iter_batches(8192):
            if (size := size + batch.nbytes) > MAX_TABLE_BYTES:
                raise TEXT_TOO_LARGE.error(f"it holds more than the limit of {format_size(MAX_TABLE_BYTES)}")
            # By way of text, float32's 0.1 stays 0.1.
            columns = [c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in batch]
            rows += pa.RecordBatch.from_arrays(columns, names).to_pylist()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = f"it is damaged Parquet: {str(error)[:200]}"
        raise BAD_TABLE.error(cause, remedy="Copy or write the file again.") from None
    if _PANDAS_INDEX in names:
        is_id = id_column(names) is None and isinstance(rows and rows[0][_PANDAS_INDEX], str)
        for row in rows:
            index = row.pop(_PANDAS_INDEX)
            row |= {"id": index} if is_id else {}
    elif id_column(names) is None:
        _add_range_index(rows, (file.schema_arrow.metadata or {}).get(b"pandas", b""))
    return rows


def _add_range_index(rows: Rows, described: bytes) -> None:
    """pandas stores an index of evenly spaced numbers as its start, stop and step, and not as a column."""
    with suppress(DataError, LookupError, TypeError, ValueError, OverflowError):
        (index,) = parse_json(described)["index_columns"]
        name, ids = str(index["name"]), range(index["start"], index["stop"], index["step"])
        if id_column([name]) is not None and len(ids) == len(rows):
            for row, number in zip(rows, ids, strict=True):
                row[name] = number


def as_label(value: Any) -> Any:
    """A value as standard JSON can hold it, with null for NaN. Raises `ValueError` if it cannot."""
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value):
            return None
        raise ValueError("JSON has no infinity")
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, dict):
        return {name: as_label(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_label, value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | datetime.timedelta):
        return str(value)
    raise ValueError(f"JSON cannot hold {type(value).__name__}")


def has_names() -> UsageError:
    return UsageError("--columns is for a table without a header, and this one names its columns.")


def _document(text: str) -> Any:
    """One JSON value, or else a list of those on its lines."""
    try:
        return parse_json(text, unambiguous=True)
    except DataError as error:
        if "extra data" not in error.findings[0].cause:
            raise BAD_TABLE.error(error.findings[0].cause, remedy=error.findings[0].remedy) from None
    values = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            values += [parse_json(line, unambiguous=True)] if line.strip() else []
        except DataError as error:
            cause = f"line {number:,}: {error.findings[0].cause}"
            raise BAD_TABLE.error(cause, remedy="Give each line one whole JSON value.") from None
    return values


def _rows_of(document: Any, columns: Sequence[str]) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise BAD_TABLE.error("its JSON is neither a list nor an object", remedy=_SHAPES)
    names, values = list(document), list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # From pandas.
        titles = list(map(str, document["columns"]))
        return [_named(row, titles, number) for number, row in enumerate(document["data"], 1)]
    if columns:
        if id_column(list(columns)) != 0:
            raise UsageError("The keys of a JSON object are the ids, so --columns must begin with id.")
        spread = len(columns) > 2
        return [[k, *v] if spread and isinstance(v, list) else [k, v] for k, v in document.items()]
    if (at := id_column(names)) is not None:
        return _by_column(document, values[at]) if isinstance(values[at], list | dict) else [document]
    if all(isinstance(value, dict) for value in values):
        return [_with_id(key, row) for key, row in document.items()]
    tables = [one for one in values if isinstance(one, list) and one and isinstance(one[0], dict)]
    if len(tables) != 1:
        remedy = f"If its keys are ids, name their values, as in --columns id,caption. Or: {_SHAPES}"
        raise BAD_TABLE.error("its JSON is an object that gives no names of columns", remedy=remedy)
    return tables[0]


def _with_id(key: str, row: dict[str, Any]) -> dict[str, Any]:
    """pandas keys its rows by their numbers, and then the row's own id counts."""
    has_own = key.isdecimal() and id_column(list(row)) is not None
    if not has_own and str(row.get("id", key)) != key:
        raise BAD_TABLE.error(f"under the key {key!r:.60} stands the id {row['id']!r:.60}", remedy=_SHAPES)
    return row if has_own else row | {"id": key}


def _by_column(document: dict[str, Any], ids: list[Any] | dict[str, Any]) -> Rows:
    places: Any = range(len(ids)) if isinstance(ids, list) else ids.keys()
    for name, column in document.items():
        fits = type(column) is type(ids) and len(column) == len(ids)
        if not fits or (isinstance(column, dict) and column.keys() != places):
            raise BAD_TABLE.error(
                f"the column {name!r:.60} does not have a value for each id", remedy=_SHAPES
            )
    return [{name: column[place] for name, column in document.items()} for place in places]


def _named(row: Any, columns: Sequence[str], number: int) -> dict[str, Any]:
    if not columns:
        remedy = "Make each row an object, or name the values of lists with --columns."
        raise BAD_TABLE.error(f"row {number:,} is not an object", remedy=remedy)
    values = row if isinstance(row, list) else [row]
    if len(values) != len(columns):
        cause = f"row {number:,} has {counted(len(values), 'value')} for {counted(len(columns), 'column')}"
        raise BAD_TABLE.error(cause, remedy="Name each of its columns once.")
    return dict(zip(columns, values, strict=True))
