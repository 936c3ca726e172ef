"""Tables and lists of ids that a Python caller gives in place of a file."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from shardwright.model.findings import UsageError
from shardwright.sources.labels.delimited import id_column
from shardwright.sources.labels.typed_tables import Rows, parquet_rows
from shardwright.storage import Location, locate


@dataclass(frozen=True)
class GivenTable:
    rows: Rows

    def __str__(self) -> str:
        """What a finding names in place of a file."""
        return "labels="


def table_given(table: Any) -> Location | GivenTable:
    """From a path, a DataFrame, an Arrow table or a list of dicts."""
    if isinstance(table, str | os.PathLike | Location):
        return locate(table)
    if hasattr(table, "to_frame"):
        table = table.to_frame()
    if hasattr(table, "columns"):
        # By way of Parquet, a frame means exactly what its file would.
        file = io.BytesIO()
        try:
            pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), file)
        except (pa.ArrowException, ValueError, TypeError) as error:
            raise UsageError(f"labels= needs one type in each of its columns: {error!s:.300}") from None
        return GivenTable(parquet_rows(file.getvalue()))
    rows = list(table) if isinstance(table, Iterable) else [table]
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError("labels= takes a file, a DataFrame, or a list of dicts that each have an id.")
    return GivenTable([{str(name): _plain(value) for name, value in row.items()} for row in rows])


def ids_given(ids: Any) -> list[str]:
    """From a list, an array or a Series, or from the id column or the index of a table."""
    if hasattr(ids, "columns"):
        names = getattr(ids, "column_names", None) or list(ids.columns)
        index = getattr(ids, "index", None)
        if index is not None and index.name == "id" and "id" not in names:
            ids = index
        elif (at := id_column(list(map(str, names)))) is not None:
            ids = ids[names[at]]
        else:
            raise UsageError(f"The table of ids has no column `id`, only {', '.join(map(str, names[:10]))}.")
    if not isinstance(ids, Iterable):
        raise UsageError(f"Ids are given as a file, a list or a DataFrame, not as {ids!r:.80}.")
    return list(map(str, ids))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value
