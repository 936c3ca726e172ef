"""The file that `--output` names."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from shardwright.codecs.csv_writer import write_csv
from shardwright.model.findings import UsageError
from shardwright.shards.manifest import RECORDS
from shardwright.storage import Location, locate

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_AT_ONCE = 4096


def output_file(path: str | None, *extensions: str) -> Location | None:
    """Refuses a wrong name before the work begins, and one that would replace a part of a dataset."""
    if path is None:
        return None
    file = locate(path)
    if os.path.splitext(file.name)[1].lower() not in extensions or file.is_dir():
        raise UsageError(f"--output must name a {' or '.join(extensions)} file, not {path!r}.")
    is_metadata = file.name.lower() == "metadata.csv" and file.exists()
    if is_metadata or RECORDS in file.resolved().split("/"):
        raise UsageError(f"--output {path} would change a dataset's own files. Choose another name.")
    return file


def write_table(table: pa.Table, file: Location) -> None:
    """As Parquet or CSV, by the file's extension."""
    if file.name.lower().endswith(".parquet"):
        from shardwright.shards.table import encode_table

        file.write_bytes(encode_table(table))
        return
    batches = ([column.to_pylist() for column in batch.columns] for batch in table.to_batches(_ROWS_AT_ONCE))
    write_csv(file, table.column_names, (row for columns in batches for row in zip(*columns, strict=True)))
