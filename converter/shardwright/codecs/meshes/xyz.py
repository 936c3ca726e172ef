"""XYZ: a point a line, as scanners, scripts and spreadsheets save it."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import distinct_names
from shardwright.codecs.meshes.lines import Lines, are_words, plain_table, plain_text
from shardwright.codecs.meshes.long_integers import rounding_warnings
from shardwright.codecs.meshes.mesh import (
    DAMAGED_MESH,
    UNSUPPORTED_MESH,
    VALUES_LEFT_OUT,
    Mesh,
    ReadOptions,
    cloud,
)
from shardwright.codecs.meshes.npy import MAX_COLUMNS
from shardwright.model.findings import DataError

MAX_LINES_BEFORE_POINTS = 100

_LINE = re.compile(rb"[^\r\n]+")
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_FLOAT = re.compile(rb"\d(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)")
_DECIMAL_COMMA = re.compile(rb",(?<=\d,)\d")
_DECIMAL_POINT = re.compile(rb"\.(?<=\d\.)\d")
_COMMENT = re.compile(rb"(?://|%|#(?<!\.#))[^\r\n]*")
_SPREADSHEET_ERROR = re.compile(rb"#(?=N/A\b|NAME\?|[A-Z]{3,8}(?:/0)?!(?:[,;|\t]| +[-+.\d]))")
_UNIT = re.compile(rb"\s*[(\[][^()\[\],;|]*[)\]]")
_NAME_PREFIX = re.compile(rb"^[#/%\s]*(?:(?:points?|pos|position|vertex|coord)[_.: ]?)?")
_NUMBERED_AXES = [b"0", b"1", b"2"]
_AXES = (
    [b"x", b"y", b"z"],
    _NUMBERED_AXES,
    [b"v1", b"v2", b"v3"],
    *([b"easting", b"northing", up] for up in (b"elevation", b"height", b"z")),
)
_FEWEST_COUNTED_ROWS = 4
_NORMAL_AXES = ([b"nx", b"ny", b"nz"], [b"normal_x", b"normal_y", b"normal_z"])
# Spreadsheets and word processors put these in place of a space or a minus.
_LOOKALIKES = {"\N{NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-", '"': ""}


class Table(NamedTuple):
    values: NDArray[np.float64]
    """A row a point."""
    names: list[bytes]
    """Of the columns, if the file has a header."""
    preamble: list[bytes]
    lines: Lines | None
    """Only of a file that holds more than plain numbers."""


def read(data: bytes, options: ReadOptions) -> Mesh:
    return table_cloud(read_table(plain_text(data), options), options)


def read_named(names: bytes, data: bytes, options: ReadOptions) -> Mesh:
    """A format whose extension says what its columns are, as Open3D's `.xyzn` and `.xyzrgb` do."""
    table = read_table(plain_text(data), options)
    if not table.names and table.values.shape[1] == len(names.split()):
        table = table._replace(names=names.split())
    return table_cloud(table, options)


def read_table(text: bytes, options: ReadOptions) -> Table:
    table = _plain_table(text) or _any_table(text, options)
    rows = len(table.values)
    stated = next((int(line) for line in table.preamble if line.isdigit() and len(line) < 19), rows)
    if stated != rows:
        raise DAMAGED_MESH.error(f"the file states {stated:,} points, but it holds {rows:,}")
    return table


def table_cloud(table: Table, options: ReadOptions) -> Mesh:
    values, names, _, lines = table
    axes = _columns(names, _AXES) or (0, 1, 2)
    positions = values[:, :3] if axes == (0, 1, 2) else values[:, axes]
    others = [at for at in range(values.shape[1]) if at not in axes]
    text = _text_columns(values, others, lines) if lines and options.attributes else []
    numeric = [at for at in others if at not in text]
    if names:
        normal_axes = options.normals and _columns(names, _NORMAL_AXES)
        names = [*names, *[b""] * (values.shape[1] - len(names))]
        # A first column without a name holds row numbers.
        kept = [at for at in numeric if at or names[at]]
        labels = distinct_names(names[at].decode(errors="replace") or f"column_{at + 1}" for at in kept)
        columns = {label: values[:, at] for label, at in zip(labels, kept, strict=True)}
        mesh = cloud(positions, options, values[:, normal_axes] if normal_axes else None, columns)
    else:
        # A separator at the end of each line leaves a column of empty cells.
        if lines and numeric and np.isnan(values[:, numeric[-1]]).all():
            numeric.pop()
        mesh = cloud(positions, options, columns=values[:, numeric] if lines else values[:, 3:])
    wide = {name: array for name, array in mesh.attributes.items() if array.itemsize == 8}
    return mesh.noting(
        *rounding_warnings(wide), *(VALUES_LEFT_OUT.finding(f"column {at + 1} holds text") for at in text)
    )


def _plain_table(text: bytes) -> Table | None:
    """Most files are plain numbers below their header, and need none of the cleaning in `_any_table`."""
    try:
        preamble, start, separator = _find_first_point(text)
    except DataError:
        return None
    first = _LINE.match(text, start)
    width = len(first[0].split(separator)) if first else 0
    if width < 3 or _cleaned(text[:start]) != text[:start]:
        return None
    if (values := plain_table(text, start, width, separator)) is None:
        return None
    return Table(values, _checked_names(preamble, separator, width, values[:, 0]), preamble, None)


def _any_table(original: bytes, options: ReadOptions) -> Table:
    text = _cleaned(original)
    preamble, start, separator = _find_first_point(text)
    lines = Lines(text[:start] + _with_blanks(text[start:], separator), start, original=original)
    rows = np.arange(len(lines))
    width = int(lines.widths[0]) if len(lines) else 0
    names = _checked_names(preamble, separator, width, lines.values[lines.starts])
    lines.positions(rows, _columns(names, _AXES) or (0, 1, 2), finite=not options.drop_invalid)
    lines.require(lines.widths == width, rows, f"does not have {width} columns like the first point")
    return Table(lines.values.reshape(len(rows), width or 3), names, preamble, lines)


def _cleaned(text: bytes) -> bytes:
    for lookalike, plain in _LOOKALIKES.items():
        text = text.replace(lookalike.encode(), plain.encode())
    return _SPREADSHEET_ERROR.sub(b"?", text)  # `#N/A` would otherwise start a comment.


def _text_columns(values: NDArray[np.float64], columns: list[int], lines: Lines) -> list[int]:
    """The columns that hold only words. A word among numbers is a damaged number."""
    words = are_words(values)
    text = [at for at in columns if words[:, at].any() and np.isnan(values[:, at]).all()]
    words[:, text] = False
    if words.any():
        raise lines.error(int(words.argmax()) // values.shape[1], "has a value that is not a number")
    return text


def _checked_names(
    preamble: list[bytes], separator: bytes | None, width: int, first_column: NDArray[np.float64]
) -> list[bytes]:
    is_counted = width > 3 and _counts_up(first_column)
    names = _column_names(preamble, separator, width, is_counted)
    if not names:
        _refuse_ambiguous(len(first_column), width, is_counted)
    return names


def _find_first_point(text: bytes) -> tuple[list[bytes], int, bytes | None]:
    """The lines above the first point, where it starts, and its separator, which is None for blanks."""
    preamble: list[bytes] = []
    for match in _LINE.finditer(text):
        line = match[0][:4096]
        content = _COMMENT.sub(b"", line)
        separator = _separator(content)
        fields = [field.strip() for field in content.split(separator)]
        numeric = [bool(_NUMBER.fullmatch(field)) for field in fields]
        # A damaged first point must not be taken for a title. `,0,1,2` is the header that pandas writes.
        mostly_numbers = sum(numeric) >= 2 and (
            any(numeric[:2]) and 2 * sum(numeric) > sum(map(bool, fields))
        )
        if (mostly_numbers or (all(numeric[:3]) and len(fields) >= 3)) and not _is_pandas_header(
            fields, text, match.end()
        ):
            return preamble, match.start(), separator
        if line.strip(b" \t,;|"):
            preamble.append(line.strip() if sum(map(bool, fields)) > 1 else line.strip(b" \t,;|"))
        if len(preamble) > MAX_LINES_BEFORE_POINTS:
            break
    raise DAMAGED_MESH.error("no line near the start of the file holds the three coordinates of a point")


def _is_pandas_header(fields: list[bytes], text: bytes, end: int) -> bool:
    """`,0,1,2`, or `0,1,2` above a row of three floats."""
    if fields[:4] == [b"", *_NUMBERED_AXES]:
        return True
    below = _LINE.search(text, end) if fields[:3] == _NUMBERED_AXES else None
    return below is not None and len(_FLOAT.findall(below[0][:4096])) >= max(3, len(fields))


def _counts_up(column: NDArray[np.float64]) -> bool:
    return bool(column[0] in (0, 1) and (np.diff(column) == 1).all())


def _refuse_ambiguous(rows: int, width: int, is_counted: bool) -> None:
    if is_counted and rows >= _FEWEST_COUNTED_ROWS:
        raise UNSUPPORTED_MESH.error(
            "the first column counts the rows, so it is not clear whether it is x",
            remedy="Add a header line such as `n x y z`, or save the file without row numbers.",
        )
    if width > MAX_COLUMNS and rows in (3, 6):
        raise UNSUPPORTED_MESH.error(
            f"its {rows} lines of {width:,} numbers look like a transposed cloud",
            remedy="Save the cloud with a point on each line.",
        )


def _separator(line: bytes) -> bytes | None:
    for separator in (b";", b"|"):
        if separator in line:
            return separator
    # `1,5 2,5 3,5` has decimal commas, and `1, 2, 3` and `1,2,3` do not.
    fields = line.split()
    commas_inside = len(fields) >= 3 and all(f.count(b",") <= 1 and f == f.strip(b",") for f in fields)
    return b"," if b"," in line and not commas_inside else None


def _with_blanks(body: bytes, separator: bytes | None) -> bytes:
    """The same lines with one token a cell, and blanks between."""
    if any(mark in body for mark in (b"#", b"/", b"%")):
        body = _COMMENT.sub(b"", body)
    if separator != b"," and b"," in body and _DECIMAL_COMMA.search(body) and _DECIMAL_POINT.search(body):
        raise DAMAGED_MESH.error(
            "numbers hold both `.` and `,`, so it is not clear which one is the decimal mark",
            remedy="Save the file with one separator between columns, and none between thousands.",
        )
    if separator is None and b"\t" in body and b" " not in body and b"\t\t" in body:
        separator = b"\t"
    if separator is None:
        return body
    # Blanks around a cell go, and those inside it make it a word.
    mark = re.escape(separator)
    body = b"\n" + body + b"\n"
    if separator != b"\t" and (b" " in body or b"\t" in body):
        body = re.sub(rb"[ \t](?<=[^\s%b][ \t])[ \t]*+(?=[^\s%b])" % (mark, mark), b"_", body)
        body = body.translate(None, b" \t")
    # An empty cell must keep the later ones in their columns, but a row of them is a blank line.
    for end in (b"\r", b"\n"):
        if end + separator in body:
            body = re.sub(rb"%b%b++(?=[\r\n])" % (end, mark), end, body)
    for edge in (b"\r", b"\n", separator):
        for before, after in ((edge, separator), (separator, edge)):
            body = body.replace(before + after, before + b"?" + after)
    return body[1:].replace(separator, b" ")


def _column_names(
    preamble: list[bytes], separator: bytes | None, width: int, is_counted: bool
) -> list[bytes]:
    for line in reversed(preamble):
        cells = _UNIT.sub(b"", line.lower()).lstrip(b"#/% ").split(separator)
        names = [_NAME_PREFIX.sub(b"", cell).strip() for cell in cells]
        if is_counted and len(names) == width - 1:
            names.insert(0, b"")  # R and pandas give row numbers no name.
        if _columns(names[:width], _AXES):
            return names[:width]
    return []


def _columns(names: list[bytes], spellings: tuple[list[bytes], ...]) -> tuple[int, ...] | None:
    return next((tuple(map(names.index, axes)) for axes in spellings if set(axes) <= set(names)), None)
