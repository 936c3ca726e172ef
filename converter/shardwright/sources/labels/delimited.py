"""Tables with an id column, as spreadsheets, pandas and R save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from shardwright.codecs.text import TEXT_TOO_LARGE
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError

MAX_ROW_CHARACTERS = 16_000_000
MAX_COLUMNS = 20_000

BAD_TABLE = FindingKind(
    "bad-table",
    Severity.ERROR,
    "A table cannot be read at all: it is damaged, or has no id column or two columns of one name.",
    "Mend the line named, and save the table as CSV.",
)

_SEPARATORS = ",;\t|"
_ROWS_BEFORE_HEADER = 50
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n"])"?[ \t]*(?=[\r\n])', re.IGNORECASE)
_ID_NAMES = (
    *("id", "sampleid", "shapeid", "meshid", "modelid", "objectid", "fileid"),
    *("uid", "uuid", "identifier", "ids", "filename", "file", "sha256", "3dmodelid"),
)


class TableRow(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    line: int
    names: list[str]
    id_column: int
    separator: str


def plain_name(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    return re.sub(r"[\s_#.'-]", "", name.lower())


def find_header(text: str) -> Header | None:
    """The first row that names an id column and is as wide as the row below it, under the best separator."""
    declared = _SEPARATOR_LINE.match(text)
    best: tuple[tuple[bool, bool, int, int], Header] | None = None
    for separator in declared[1] if declared else _SEPARATORS + " ":
        if best and separator == " ":
            break
        rows = _first_records(text, separator)
        for (line, cells), below in zip(rows, [*rows[1:], None], strict=False):
            if (column := id_column(cells)) is not None:
                fits = below is None or len(below.cells) == len(cells)
                merit = (_has_id_proper(cells), fits, -line, len(cells))
                if best is None or merit > best[0]:
                    best = merit, Header(line, [cell.strip() for cell in cells], column, separator)
    return best[1] if best else None


def require_header(text: str, columns: Sequence[str] = ()) -> Header:
    """The table's own header, or else one of these `columns` that stands before its first row."""
    if header := _given_header(text, list(columns)) if columns else find_header(text):
        return header
    fault = (
        f"its rows do not have the {len(columns)} cells of --columns"
        if columns
        else "no row names an id column"
    )
    first = re.search(r"\S[^\r\n]{0,100}", text)
    raise BAD_TABLE.error(
        f"{fault}; the table starts {first[0]!r}" if first else "the table is empty",
        remedy="Call the column of sample ids `id` in a header row, or name all columns with --columns.",
    )


def check_columns(columns: Sequence[str]) -> None:
    if columns and (id_column(list(columns)) is None or len(set(columns)) < len(columns)):
        raise UsageError(f"--columns takes distinct names, of which one is id, not {','.join(columns)!r}.")


def body(text: str, header: Header) -> Iterator[TableRow]:
    """The rows below the header, without blank ones and without the header where joined files repeat it."""
    for record in records(text, header.separator):
        if record.line > header.line and not (
            record.cells[0].strip() == header.names[0] and [c.strip() for c in record.cells] == header.names
        ):
            yield record


def records(text: str, separator: str) -> Iterator[TableRow]:
    """Every row that is not blank. Unlike `csv`, this allows spaces round quotes and has no global limit."""
    mark, padding = re.escape(separator), "[" + " \t".replace(separator, "") + "]*+"
    quoted = rf'{padding}"((?:[^"]++|"")*+)"{padding}(?=[{mark}\r\n]|\Z)'
    # A cell such as `"big" chair` is plain text. One that opens a quote and never closes it is not.
    plain = rf'((?!{padding}"[^"\r\n]*+(?:[\r\n]|\Z))[^{mark}\r\n]*+)'
    match_cell = re.compile(rf"(?:{quoted}|{plain})(?:({mark})|\r\n?|\n|\Z)").match
    # Runs of lines on which `csv` agrees with the above, and is several times faster.
    simple = rf'(?:"[^"\r\n]*+"|[^"{mark}\r\n]*+)'
    match_simple_lines = re.compile(rf"(?:{simple}(?:{mark}{simple})*+\r?\n)++").match
    at, line = 0, 1
    while at < len(text):
        if run := match_simple_lines(text, at, at + MAX_COLUMNS):
            for cells in csv.reader(run[0].split("\n")[:-1], delimiter=separator):
                if any(map(str.strip, cells)):
                    yield TableRow(line, cells)
                line += 1
            at = run.end()
            continue
        start, first_line, cells = at, line, list[str]()
        while True:
            if (cell := match_cell(text, at)) is None:
                raise BAD_TABLE.error(f"line {line:,} opens a quote that is never closed")
            inside, bare, more = cell.groups()
            if inside is None:
                cells.append(bare)
            else:
                cells.append(inside.replace('""', '"'))
                line += inside.count("\n") or inside.count("\r")
            at = cell.end()
            if at - start > MAX_ROW_CHARACTERS or len(cells) > MAX_COLUMNS:
                raise TEXT_TOO_LARGE.error(
                    f"the row at line {first_line:,} is over the limit of "
                    f"{MAX_ROW_CHARACTERS:,} characters or {MAX_COLUMNS:,} cells"
                )
            if not more:
                break
        line += 1
        if any(map(str.strip, cells)):
            yield TableRow(first_line, cells)


def _given_header(text: str, names: list[str]) -> Header | None:
    """Under the separator that gives most of the first rows as many cells as there are names."""
    column, declared = id_column(names) or 0, _SEPARATOR_LINE.match(text)
    best: tuple[int, Header] | None = None
    for separator in declared[1] if declared else _SEPARATORS + " ":
        rows = _first_records(text, separator)[bool(declared) :]
        fitting = [row for row in rows if len(row.cells) >= len(names) and not any(row.cells[len(names) :])]
        if 2 * len(fitting) > len(rows) and (best is None or len(fitting) > best[0]):
            # The names may replace those of a header, which must not become a row.
            has_header = id_column(fitting[0].cells) == column
            line = fitting[0].line if has_header else int(bool(declared))
            best = len(fitting), Header(line, names, column, separator)
    return best[1] if best else None


def _first_records(text: str, separator: str) -> list[TableRow]:
    rows = []
    try:
        for record in islice(records(text, separator), _ROWS_BEFORE_HEADER + 1):
            rows.append(record)
    except DataError:
        pass  # Under the wrong separator, sound quotes look unclosed. The right one reports real faults.
    return rows


def _id_name(cell: str) -> str:
    return plain_name(cell.removesuffix(":json")) if len(cell) < 100 else ""


def _has_id_proper(cells: list[str]) -> bool:
    return any(_id_name(cell) == "id" for cell in cells)


def id_column(cells: list[str]) -> int | None:
    names = list(map(_id_name, cells))
    return next((names.index(name) for name in _ID_NAMES if name in names), None)
