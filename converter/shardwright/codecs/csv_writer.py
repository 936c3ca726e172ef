"""CSV that a spreadsheet can open without running any of the users' text as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from shardwright.storage import Location

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-](?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_ROWS_A_WRITE = 4096


def write_csv(
    file: Location, header: Sequence[str], rows: Iterable[Sequence[Any]], scratch: Location | None = None
) -> None:
    """Publish a UTF-8 file whole. None is an empty cell, and text like a formula gets a leading `'`."""
    left = iter(rows)
    with file.create(scratch) as sink:
        sink.write([_encode([header])])
        while chunk := list(islice(left, _ROWS_A_WRITE)):
            sink.write([_encode(chunk)])
        sink.commit()


def undefused(cell: str) -> str:
    """A cell without the `'` that `write_csv` puts before text like a formula."""
    return cell[1:] if _defused(cell[1:]) == cell else cell


def _encode(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_defused, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _defused(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value
