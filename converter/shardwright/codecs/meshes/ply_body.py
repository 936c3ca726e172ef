"""The rows of a PLY file. Text is first scanned into doubles, and then read like any binary body."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import Lines, are_words, as_declared
from shardwright.codecs.meshes.long_integers import exact_integers, has_long_integers
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, VALUES_LEFT_OUT, runs
from shardwright.codecs.meshes.ply_header import Element, Header
from shardwright.geometry import native
from shardwright.model.findings import DataError, Finding
from shardwright.model.wording import counted


class Column(NamedTuple):
    values: NDArray[Any]
    sizes: NDArray[np.int64] | None = None
    """Set for a list property, whose rows are joined in `values`."""


class Body:
    """Reads the elements one after another."""

    def __init__(self, data: bytes | Lines, header: Header) -> None:
        """`data` is the whole file, or the lines of text that `header` describes."""
        self._order = header.byte_order
        self._at = self._line = 0
        self._text: Lines | None = None
        self._lines: Lines | None = None
        self._places: dict[str, range | NDArray[np.int64]] = {}
        """The bytes at which the values of the last element's properties begin."""
        self.findings: list[Finding] = []
        if header.byte_order and not isinstance(data, Lines):
            self._bytes = np.frombuffer(data, np.uint8)[header.size :]
            return
        self._text = lines = data if isinstance(data, Lines) else Lines(data, header.size)
        self._bytes = lines.values.view(np.uint8)
        # The format lets a row run over several lines. Where none does, a line is a row.
        if len(lines) == sum(element.rows for element in header.elements if element.properties):
            self._lines = lines

    def read(
        self, element: Element, wanted: Collection[str], numeric: Collection[str] = ()
    ) -> dict[str, Column]:
        """The `wanted` properties. In text, a word in one of the `numeric` ones is damage."""
        if not element.rows or not element.properties:
            return {}
        least = sum(self._dtype(p.size_type or p.type).itemsize for p in element.properties)
        if element.rows * least > len(self._bytes) - self._at:
            raise _cut_short(element)
        start = self._at
        columns = self._read_uniform(element, wanted)
        if columns is None:
            lines = self._lines
            columns = (
                self._read_lines(lines, element, wanted) if lines else self._read_ragged(element, wanted)
            )
        self._line += element.rows
        if self._text and any(are_words(columns[name].values).any() for name in columns if name in numeric):
            token = start // 8 + int(are_words(self._text.values[start // 8 :]).argmax())
            raise self._text.error(self._text.line_of(token), "has a value that is not a number")
        return columns

    def as_declared(self, name: str, type_: str, column: Column) -> Column:
        """A property of the element that was just read. Text gets the type that the header states."""
        if self._text is None:
            return column
        if type_ in ("i8", "u8") and column.sizes is None and has_long_integers(column.values):
            return Column(exact_integers(self._text, np.asarray(self._places[name]) // 8, np.dtype(type_)))
        return Column(as_declared(column.values, type_))

    def finish(self) -> None:
        rest = self._bytes[self._at :].tobytes()
        if rest.strip(b" \t\r\n\0\x1a") if self._order else rest:
            raise DAMAGED_MESH.error("the file holds more data than its header states")

    def _dtype(self, code: str) -> np.dtype[Any]:
        return np.dtype(self._order + code if self._order else np.float64)

    def _at_every_byte(self, code: str) -> NDArray[Any]:
        dtype = self._dtype(code)
        return np.ndarray(max(len(self._bytes) - dtype.itemsize + 1, 0), dtype, self._bytes, strides=(1,))

    def _read_uniform(self, element: Element, wanted: Collection[str]) -> dict[str, Column] | None:
        """Strided views, if every row is laid out like the first."""
        at = self._at
        places = []
        for property_ in element.properties:
            size_at, size = at, 1
            if property_.size_type:
                stated = self._at_every_byte(property_.size_type)[at : at + 1]
                if not (len(stated) and 0 <= stated[0] <= len(self._bytes)):
                    return None
                size, at = int(stated[0]), at + stated.itemsize
            places.append((property_, size_at, at, size))
            at += size * self._dtype(property_.type).itemsize
        stride = at - self._at
        end = self._at + element.rows * stride
        if end > len(self._bytes):
            return None
        if self._lines and (self._lines.widths[self._line : self._line + element.rows] * 8 != stride).any():
            return None

        columns = {}
        for (name, type_, size_type), size_at, at, size in places:
            if size_type and (self._at_every_byte(size_type)[size_at:end:stride] != size).any():
                return None
            if name in wanted:
                self._places[name] = range(at, end, stride)
                values = self._strided(self._dtype(type_), size, at, stride, element.rows)
                columns[name] = Column(values, np.full(element.rows, size) if size_type else None)
        self._at = end
        return columns

    def _strided(self, dtype: np.dtype[Any], size: int, at: int, stride: int, rows: int) -> NDArray[Any]:
        """The `size` items of each row, joined."""
        if size <= 1:
            return np.ndarray(rows * size, dtype, self._bytes, at, (stride,))
        # NumPy copies a row much faster as one opaque item than as several numbers.
        return np.ndarray(rows, f"V{size * dtype.itemsize}", self._bytes, at, (stride,)).copy().view(dtype)

    def _read_ragged(self, element: Element, wanted: Collection[str]) -> dict[str, Column]:
        layout = [
            (self._dtype(p.size_type).itemsize if p.size_type else 0, self._dtype(p.type).itemsize)
            for p in element.properties
        ]
        bounds = np.full(element.rows + 1, self._at)
        big_endian = np.array([self._order == ">"], np.uint8)
        if native.run("rows", self._with_whole_sizes, np.array(layout), big_endian, bounds):
            raise _cut_short(element)
        self._at = int(bounds[-1])

        columns = {}
        at = bounds[:-1]
        for (name, type_, size_type), (size_width, width) in zip(element.properties, layout, strict=True):
            sizes = np.ones_like(at)
            if size_type:
                stated = self._at_every_byte(size_type)[at]
                sizes, at = stated.astype(np.int64), at + size_width
                if (sizes < 0).any():
                    raise _cut_short(element)
            if name in wanted:
                self._places[name] = at
                values = self._at_every_byte(type_)[runs(at, sizes, width)]
                columns[name] = Column(values, sizes if size_type else None)
            at = at + sizes * width
        return columns

    @cached_property
    def _with_whole_sizes(self) -> NDArray[np.uint8]:
        """The body with integers where lists state their size, as the compiled walk needs them."""
        if self._order:
            return self._bytes
        values = self._bytes.view(np.float64)
        whole = np.where((values == np.floor(values)) & (np.abs(values) < 2**53), values, -1).astype("<i8")
        return whole.view(np.uint8)

    def _read_lines(self, lines: Lines, element: Element, wanted: Collection[str]) -> dict[str, Column]:
        """A row from each line, which may hold more values than the header states."""
        rows = np.arange(self._line, self._line + element.rows)
        mismatch = f"does not match the header's {element.name!r}"
        at, widths = lines.starts[rows], lines.widths[rows]
        ends, longest_list = at + widths, np.zeros_like(at)
        columns = {}
        for name, _, size_type in element.properties:
            lines.require(at < ends, rows, mismatch)
            sizes = np.ones_like(at)
            if size_type:
                stated, at = lines.values[at], at + 1
                lines.require(
                    (stated == np.floor(stated)) & (stated >= 0) & (at + stated <= ends), rows, mismatch
                )
                sizes = stated.astype(np.int64)
                longest_list = np.maximum(longest_list, sizes)
            if name in wanted:
                self._places[name] = at * 8
                columns[name] = Column(lines.values[runs(at, sizes)], sizes if size_type else None)
            at = at + sizes
        if (is_long := at < ends).any():
            # If the header's counts are wrong but add up, a face could be read as a vertex, or the reverse.
            if any(size_type for _, _, size_type in element.properties):
                lines.require(~is_long | (longest_list >= 3), rows, mismatch)
            elif is_long[-1] and rows[-1] + 1 < len(lines):
                lines.require(widths == widths[0], rows, mismatch)
            first = is_long.argmax()
            held, extra = widths[first], ends[first] - at[first]
            cause = (
                f"line {lines.number(rows[first]):,} has more values ({held}) than the header states "
                f"({held - extra}); the rest is left out of {counted(is_long.sum(), 'row')}"
            )
            self.findings.append(VALUES_LEFT_OUT.finding(cause))
        self._at = int(ends[-1]) * 8
        return columns


def _cut_short(element: Element) -> DataError:
    return DAMAGED_MESH.error(
        f"the header states {element.rows:,} rows of {element.name!r}, but the data for them is not there"
    )
