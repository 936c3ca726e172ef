"""Files that the user asks for. None of them replaces another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from shardwright.codecs.csv_writer import write_csv
from shardwright.model.findings import UsageError
from shardwright.storage import Location

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_AT_ONCE = 2048
_LONGEST_STEM = 50
"""In characters, of up to four bytes each."""


def export_table(table: pa.Table, file: Location) -> None:
    write_csv(unused(file), table.column_names, _rows(table))


def export_ids(ids: Sequence[str], file: Location) -> None:
    """An id that a line cannot hold as it is, such as one with a line break, is written as a JSON string."""
    lines = (name if name.isprintable() else json.dumps(name) for name in ids)
    unused(file).write_bytes("".join(f"{line}\n" for line in lines).encode())


def unused(file: Location) -> Location:
    if file.exists():
        raise UsageError(f"{file} exists already. Choose another name.")
    return file


def save_under_free_name(folder: Location, key: str, extension: str, data: bytes) -> Location:
    """The key cannot lead out of the folder, hide the file or read as an option."""
    stem = re.sub(r"[^\w+=,@%-]+", "_", key).lstrip("-_")[-_LONGEST_STEM:].lstrip("-") or "sample"
    files = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.{extension}" for number in count(1))
    file = next(file for file in files if not file.exists())
    file.write_bytes(data)
    return file


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(_ROWS_AT_ONCE):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
