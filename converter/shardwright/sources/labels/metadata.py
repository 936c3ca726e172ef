"""A table of labels, a row a sample, such as `metadata.csv`. See docs/input.md."""

from __future__ import annotations

import json
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from json.encoder import encode_basestring_ascii as json_string
from typing import Any, NamedTuple
from uuid import UUID

from shardwright.codecs.gunzip import GZIP_START, gunzip
from shardwright.codecs.text import MAX_TABLE_BYTES, read_table_bytes, refuse_wrong_guess, saved_text
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.sources.labels import column_types as types
from shardwright.sources.labels.delimited import (
    BAD_TABLE,
    Header,
    TableRow,
    body,
    check_columns,
    id_column,
    plain_name,
    require_header,
)
from shardwright.sources.labels.given import GivenTable
from shardwright.sources.labels.typed_tables import (
    PARQUET_START,
    Rows,
    as_label,
    has_names,
    json_rows,
    parquet_rows,
)
from shardwright.sources.names import Resolver
from shardwright.storage import Location

BAD_CELL = FindingKind(
    "bad-cell",
    Severity.ERROR,
    "A cell does not hold what its column must: an integer for genus and components, JSON for sample_code.",
    "Mend the cell, or leave it empty for null.",
    skippable=True,
)
BAD_ROW = FindingKind(
    "bad-row",
    Severity.ERROR,
    "A row has more cells than the header has names, or the file ends in the middle of it.",
    "Put double quotes round any cell that holds the separator. If the file was cut, copy it again.",
    skippable=True,
)
CONFLICTING_ROWS = FindingKind(
    "conflicting-rows",
    Severity.ERROR,
    "A table has two rows for one id, and they differ.",
    "Delete the wrong row.",
    skippable=True,
)
ODD_ROW = FindingKind(
    "odd-row",
    Severity.WARNING,
    "A row has no id and is left out, or has too few cells and the last ones are taken as empty.",
    "Complete the row or delete it.",
)
ODD_COLUMN = FindingKind(
    "odd-column",
    Severity.WARNING,
    "A column has no name and is left out, or looks like numbers, booleans or JSON and is kept as text.",
    "Mend the cell named, or end the column's name with `:text` to say that it is text.",
)

ALL_LABELS = "*"
"""A column `*:json` holds each sample's labels as one object."""

_KNOWN: dict[str, tuple[str, types.Parser]] = {
    "genus": ("genus", types.integer),
    "components": ("components", types.integer),
    "samplecode": ("sample_code", types.standard_json),
}
_FIRST = [name for name, _ in _KNOWN.values()]
_DECLARED: dict[str, types.Parser] = {"json": types.json_value, "text": types.verbatim}
_MOST_SHARED_CELLS = 100_000
"""How many distinct cells are remembered, so that equal ones can share one string."""
_JSON_NAME = re.compile(r"\.(?:json|jsonl|ndjson)(?:\.gz)?\Z", re.IGNORECASE)
_CSV_NAME = re.compile(r"\.[ct]sv(?:\.gz)?\Z", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[{\[])')
_UNNAMED = re.compile(r"(?:unnamed: ?\d+(?:\.\d+)?)?", re.IGNORECASE)


class LabelRows(Mapping[str, dict[str, Any]]):
    """Each id's labels. They are held as the sample's JSON, which is what most users of a table need."""

    def __init__(self, texts: dict[str, bytes] | None = None) -> None:
        self.texts = texts or {}

    def __getitem__(self, sample_id: str) -> dict[str, Any]:
        return labels_in(self.texts[sample_id])

    def __contains__(self, sample_id: object) -> bool:
        return sample_id in self.texts

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def __len__(self) -> int:
        return len(self.texts)


@dataclass(slots=True)
class Metadata:
    rows: LabelRows = field(default_factory=LabelRows)
    problems: dict[str, tuple[Finding, ...]] = field(default_factory=dict)
    """Errors that make an id's row unusable. These ids are in `rows` too."""
    findings: list[Finding] = field(default_factory=list)
    """Warnings."""

    def add(self, sample_id: str, text: bytes, file: object, unit: str, first: int, at: int) -> None:
        """`text` is the sample's JSON. This row stands `at` that place, and the id's first at `first`."""
        if first == at:
            self.rows.texts[sample_id] = text
        elif text != self.rows.texts[sample_id]:
            cause = f"{unit} {first:,} and {at:,} give this id different labels"
            self.rule_out(sample_id, CONFLICTING_ROWS.finding(cause, sample=sample_id, file=file))

    def rule_out(self, sample_id: str, problem: Finding) -> None:
        known = self.problems.get(sample_id, ())
        if not any(other.code == problem.code != BAD_CELL.name for other in known) and len(known) < 100:
            self.problems[sample_id] = (*known, problem)


class _Column(NamedTuple):
    name: str
    cells: list[str]
    values: dict[str, Any]
    """By cell. A `ValueError` stands for a cell that has none."""


def read_metadata(
    file: Location | GivenTable,
    *,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    resolve: Resolver | None = None,
    names: Iterable[str] = (),
    is_text: Callable[[str], bool] | None = None,
) -> Metadata:
    """Read CSV, JSON, JSON Lines or Parquet, gzipped or not. Raises `DataError` if none of it can be trusted.

    `columns` name those of a table that has no header.
    `resolve` recognises ids that are written as file names. The samples' `names` expose a wrong encoding.
    A column whose name `is_text` stays text, unless the name declares another type.
    """
    check_columns(columns)
    if isinstance(file, GivenTable):
        return _from_typed_rows(list(map(dict, file.rows)), file, resolve)
    data = read_table_bytes(file)
    try:
        data = gunzip(data, MAX_TABLE_BYTES) if data.startswith(GZIP_START) else data
    except ValueError as error:
        raise BAD_TABLE.error(str(error), file=file, remedy="Copy the file again, or unpack it.") from None
    try:
        if data.startswith(PARQUET_START):
            if columns:
                raise has_names()
            return _from_typed_rows(parquet_rows(data), file, resolve)
        text, findings = saved_text(data, encoding, file)
        if _JSON_NAME.search(file.name) or (_JSON_START.match(text) and not _CSV_NAME.search(file.name)):
            metadata = _from_typed_rows(json_rows(text, columns), file, resolve)
        else:
            metadata = _Table(text, file, resolve, is_text, columns).metadata
    except DataError as error:
        raise error.located(file=file) from None
    refuse_wrong_guess(findings, (one for one in metadata.rows if not (resolve and resolve(one))), names)
    metadata.findings += findings
    return metadata


def parse_metadata(text: str, file: object) -> Metadata:
    try:
        return _Table(text, file, None, None, ()).metadata
    except DataError as error:
        raise error.located(file=file) from None


def label_order(name: str) -> tuple[int, str]:
    """The known labels first and the rest by name, so that moving a column changes no shard."""
    return (_FIRST.index(name) if name in _FIRST else len(_FIRST)), name


def has_fixed_type(name: str) -> bool:
    return plain_name(name) in _KNOWN


def sample_json(sample_id: str, labels: Mapping[str, Any]) -> bytes:
    return json.dumps({"id": sample_id, **labels}).encode()


def labels_in(text: bytes) -> dict[str, Any]:
    """The labels that `sample_json` was given."""
    labels: dict[str, Any] = json.loads(text)
    del labels["id"]
    return labels


class _Table:
    def __init__(
        self,
        text: str,
        file: object,
        resolve: Resolver | None,
        is_text: Callable[[str], bool] | None,
        columns: Sequence[str],
    ) -> None:
        self.metadata = Metadata()
        self._file, self._resolve, self._is_text = file, resolve, is_text
        header = require_header(text, columns)
        self._header = _with_row_names(header, body(text, header))
        self._ids: list[str] = []
        self._lines = array("q")
        self._rows: list[tuple[str, ...]] = []
        self._read(body(text, header), is_cut=not text.endswith(("\n", "\r")))
        cells = chain.from_iterable(self._rows)
        self._decimal_commas = header.separator != "," and types.has_decimal_commas(cells)
        self._fill(sorted(self._columns(), key=lambda column: label_order(column.name)))

    def _read(self, rows: Iterator[TableRow], *, is_cut: bool) -> None:
        shared: dict[str, str] = {}
        for row, following in pairwise(chain(rows, [None])):
            if row and self._admit(row, is_cut=is_cut and not following):
                if len(shared) > _MOST_SHARED_CELLS:
                    shared.clear()
                self._lines.append(row.line)
                self._rows.append(tuple(map(shared.setdefault, row.cells, row.cells)))

    def _admit(self, row: TableRow, *, is_cut: bool) -> bool:
        """Note the row's id, and say whether its cells line up with the header."""
        width, cells = len(self._header.names), row.cells
        sample_id = self._id_of(row)
        if sample_id is None:
            self._warn(ODD_ROW, f"line {row.line:,} has no id")
            return False
        if len(cells) != width:
            cause = f"line {row.line:,} has {len(cells)} cells, and the header has {width}"
            if any(map(str.strip, cells[width:])) or (is_cut and len(cells) < width):
                self.metadata.rows.texts.setdefault(sample_id, sample_json(sample_id, {}))
                self.metadata.rule_out(sample_id, BAD_ROW.finding(cause, sample=sample_id, file=self._file))
                return False
            if any(self._header.names[len(cells) :]):
                if cells[0].startswith("#"):
                    return False
                self._warn(ODD_ROW, cause, sample_id)
        self._ids.append(sample_id)
        return True

    def _id_of(self, row: TableRow) -> str | None:
        column = self._header.id_column
        cell = row.cells[column] if column < len(row.cells) else ""
        if not cell.strip():
            return None
        if not self._header.names[column].endswith(":json"):
            found = self._resolve and (self._resolve(cell) or self._resolve(cell.strip()))
            return found or cell.strip()
        try:
            value = types.json_value(cell)
        except ValueError:
            return None
        return ((self._resolve and self._resolve(value)) or value) if isinstance(value, str) else None

    def _columns(self) -> Iterator[_Column]:
        titles = self._header.names
        width = len(titles)
        if width * len(self._rows) > 100 * sum(map(len, self._rows)) + 1_000_000:
            raise BAD_TABLE.error(f"the header has {width:,} names, and the rows have hardly any cells")
        seen = {"id": self._ids}
        labels = _label_names(titles, self._is_text)
        for place, (title, (name, parse)) in enumerate(zip(titles, labels, strict=True)):
            if place == self._header.id_column:
                continue
            cells = [row[place] if place < len(row) else "" for row in self._rows]
            if _UNNAMED.fullmatch(title):
                self._leave_out(place, cells)
            elif name not in seen:
                seen[name] = cells
                yield _Column(name, cells, _values(cells, parse or self._infer(name, cells)))
            elif list(map(str.strip, seen[name])) != list(map(str.strip, cells)):
                raise BAD_TABLE.error(
                    f"line {self._header.line:,} names two columns {name!r}, and they differ",
                    remedy="Rename or delete one of them.",
                )

    def _leave_out(self, place: int, cells: list[str]) -> None:
        filled = [cell for cell in map(str.strip, cells) if cell]
        is_index = all(cell.removesuffix(".0").isdigit() for cell in filled) and (
            len(set(filled)) == len(cells) or not any(self._header.names[: place + 1])
        )
        if filled and not is_index and filled != self._ids:
            cause = f"column {place + 1} has no name, so its values, such as {filled[0][:40]!r}, are left out"
            self._warn(ODD_COLUMN, cause, remedy="Name the column to keep it, or delete it.")

    def _infer(self, name: str, cells: list[str]) -> types.Parser:
        parse, doubt = types.infer(
            cells, comma_separated=self._header.separator == ",", decimal_commas=self._decimal_commas
        )
        if doubt:
            self._warn(ODD_COLUMN, f"the column {name!r} is kept as text: {doubt}")
        return parse

    def _fill(self, columns: Sequence[_Column]) -> None:
        self._rows.clear()
        # Each distinct cell becomes JSON once. A row with a bad or a `*:json` cell is encoded whole.
        parts = [map(_json_parts(column).get, column.cells) for column in columns]
        first_lines: dict[str, int] = {}
        for number, (sample_id, line, *own) in enumerate(zip(self._ids, self._lines, *parts, strict=True)):
            if all(own):
                text = f'{{"id": {json_string(sample_id)}{"".join(own)}}}'.encode()
            else:
                text = sample_json(sample_id, self._labels(columns, number))
            first = first_lines.setdefault(sample_id, line)
            self.metadata.add(sample_id, text, self._file, "lines", first, line)

    def _labels(self, columns: Sequence[_Column], number: int) -> dict[str, Any]:
        labels, sample_id = {}, self._ids[number]
        for name, cells, values in columns:
            value = values[cells[number]]
            if isinstance(value, ValueError):
                cause = f"line {self._lines[number]:,}: {name} is {cells[number][:60]!r}: {value}"
                self.metadata.rule_out(sample_id, BAD_CELL.finding(cause, sample=sample_id, file=self._file))
            elif name == ALL_LABELS and isinstance(value, dict) and "id" not in value:
                labels.update(value)
            else:
                labels[name] = value
        return labels

    def _warn(
        self, code: FindingKind, cause: str, sample: str | None = None, remedy: str | None = None
    ) -> None:
        self.metadata.findings.append(code.finding(cause, sample=sample, file=self._file, remedy=remedy))


def _from_typed_rows(rows: Rows, file: object, resolve: Resolver | None) -> Metadata:
    """Names, ids and the known labels are read as in a CSV file. Other values keep their types."""
    titles = list(dict.fromkeys(title for row in rows for title in row))
    if (at := id_column(titles)) is None:
        cause = f"none of its columns is for ids: {', '.join(titles[:10])}" if rows else "the table is empty"
        raise BAD_TABLE.error(cause, remedy="Call the column of sample ids `id`.")
    names = dict(zip(titles, _label_names(titles, None), strict=True))
    if twice := [name for name, count in Counter(name for name, _ in names.values()).items() if count > 1]:
        raise BAD_TABLE.error(f"two columns are named {twice[0]!r}", remedy="Rename or delete one of them.")
    order = {title: label_order(name) for title, (name, _) in names.items()}
    metadata, first_rows = Metadata(), dict[str, int]()
    for number, row in enumerate(rows, 1):
        if (sample_id := _typed_id(row.pop(titles[at], None))) is None:
            metadata.findings.append(ODD_ROW.finding(f"row {number:,} has no id", file=file))
            continue
        sample_id, labels = (resolve and resolve(sample_id)) or sample_id, {}
        for title in sorted(row, key=order.__getitem__):
            name, parse = names[title]
            try:
                value = as_label(row[title])
                if parse and name in _FIRST and value is not None:
                    value = parse(value if isinstance(value, str) else json.dumps(value))
                labels[name] = value
            except ValueError as error:
                cause = f"row {number:,}: {name} is {row[title]!r:.60}: {error}"
                metadata.rule_out(sample_id, BAD_CELL.finding(cause, sample=sample_id, file=file))
        first = first_rows.setdefault(sample_id, number)
        metadata.add(sample_id, sample_json(sample_id, labels), file, "rows", first, number)
    return metadata


def _typed_id(value: Any) -> str | None:
    """pandas turns a column of whole numbers into floats if one is missing."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return str(value) or None if type(value) in (str, int, UUID) else None


def _with_row_names(header: Header, rows: Iterable[TableRow]) -> Header:
    """R numbers its rows in a first column that has no place in the header."""
    has_last_cell = False
    for number, (_, cells) in enumerate(rows, 1):
        if len(cells) != len(header.names) + 1 or cells[0] != str(number):
            return header
        has_last_cell |= bool(cells[-1])
    if not has_last_cell:  # The extra cell comes only from a separator at the end of each row.
        return header
    return header._replace(names=["", *header.names], id_column=header.id_column + 1)


def _label_names(
    titles: Sequence[str], is_text: Callable[[str], bool] | None
) -> Iterator[tuple[str, types.Parser | None]]:
    """Each column's label, and its type if that is fixed. Case counts only where it tells two apart."""
    spaced = [" ".join(title.split()) for title in titles]
    spellings = Counter(title.lower() for title in set(spaced))
    for title in spaced:
        name, colon, declared = title.rpartition(":")
        if colon and declared in _DECLARED:
            yield name, _DECLARED[declared]
            continue
        name = title.lower() if spellings[title.lower()] == 1 or title.lower() == "id" else title
        name, parse = _KNOWN.get(plain_name(title), (name, None))
        yield name, types.text if is_text and is_text(name) else parse


def _json_parts(column: _Column) -> dict[str, str]:
    """What each cell that is one sound label adds to a sample's JSON."""
    start = f", {json_string(column.name)}: "
    values = () if column.name == ALL_LABELS else column.values.items()
    return {cell: start + json.dumps(value) for cell, value in values if not isinstance(value, ValueError)}


def _values(cells: Iterable[str], parse: types.Parser) -> dict[str, Any]:
    values = {}
    for cell in set(cells):
        try:
            values[cell] = parse(cell)
        except ValueError as error:
            values[cell] = error.with_traceback(None)
    return values
