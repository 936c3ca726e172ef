"""A text file as lines of numbers, which the readers pick from with NumPy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shardwright.codecs.buffers import unfilled
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, DROP_THEM, quoted, runs
from shardwright.codecs.text import without_mark
from shardwright.geometry import native
from shardwright.model.findings import DataError
from shardwright.model.wording import counted

JOINED_LINE = b" \x1f "
"""A blank that stands for a line end which was taken out, so that messages still count it."""

BLOCK_SIZE = 1 << 20
"""The tables of `Lines` are several times the size of their text, so large files are read in blocks."""

EXACT_INTEGERS = 2.0**53
"""Below this, float64 holds every whole number."""

_USUAL_DOUBTS = 16
_LINE_END = re.compile(rb"[\r\n]|\Z")
_FILLED_LINE = re.compile(rb"[!-~][^\r\n]*")


def plain_text(data: bytes) -> bytes:
    """Text without its byte order mark or end-of-file byte, and in UTF-8 if it was in UTF-16."""
    data = without_mark(data).removesuffix(b"\x1a").removesuffix(b"\0")
    if b"\0" in data:
        raise DAMAGED_MESH.error("the file should be text, but it holds zero bytes")
    return data


def as_declared(values: NDArray[np.float64], dtype: DTypeLike) -> NDArray[Any]:
    """Numbers from text in the type that the header states, unless it is an integer that they do not fit."""
    typed = values.astype(dtype)
    if typed.dtype.kind != "f" and typed.itemsize == 8 and (np.abs(values) >= EXACT_INTEGERS).any():
        return values  # As integers, rounded values would pass for exact ones.
    return typed if typed.dtype.kind == "f" or np.array_equal(typed, values) else values


def block_end(text: bytes, start: int) -> int:
    """Where a block of whole lines that begins here ends."""
    return next(_LINE_END.finditer(text, min(start + BLOCK_SIZE, len(text)))).start()


class Rows:
    """An array that grows block by block. Joining a list of blocks would need twice the memory."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._empty: NDArray[Any] | None = None

    def __bool__(self) -> bool:
        return self._empty is not None

    def add(self, block: NDArray[Any]) -> None:
        dtype = block.dtype if self._empty is None else np.result_type(self._empty, block)
        if self._empty is not None and dtype != self._empty.dtype:
            self._bytes = bytearray(self.array().astype(dtype).data)
        self._empty = np.empty((0, *block.shape[1:]), dtype)
        self._bytes += np.ascontiguousarray(block, dtype).data

    def array(self) -> NDArray[Any]:
        assert self._empty is not None
        return np.frombuffer(self._bytes, self._empty.dtype).reshape(-1, *self._empty.shape[1:])


def are_words(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of `Lines.values` are words, as against numbers and spellings of a missing one such as `nan`."""
    words: NDArray[np.bool_] = np.isnan(values) & np.signbit(values)
    return words


def plain_table(text: bytes, start: int, width: int, separator: bytes | None) -> NDArray[np.float64] | None:
    """The rows from byte `start` on, if each is `width` plain numbers. It is much faster than `Lines`."""
    body = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)[start:]
    most = len(body) // 2
    if len(body) > BLOCK_SIZE:  # Counting the lines is worth its time only where it saves much memory.
        most = min(most, (text.count(b"\n") + 1) * width)
    values = np.frombuffer(unfilled(8 * most), np.float64)
    count = native.run("table", body, np.array([width, ord(separator or b" ")]), values)
    return values[:count].reshape(-1, width) if count > 0 else None


def number_table(text: bytes, start: int = 0, width: int | None = None) -> NDArray[np.float64]:
    """Rows of numbers apart by blanks, such as a file of labels. All are as wide as `width`, or the first."""
    first = _FILLED_LINE.search(text, start)
    if first and (table := plain_table(text, start, width or len(first[0].split()), None)) is not None:
        return table
    lines = Lines(text, start)
    rows, width = np.arange(len(lines)), width or (int(lines.widths[0]) if len(lines) else 1)
    lines.require(lines.widths == width, rows, f"does not have {counted(width, 'value')}")
    if (words := are_words(lines.values)).any():
        raise lines.error(int(words.argmax()) // width, "has a value that is not a number")
    return lines.values.reshape(len(rows), width)


def keyword(word: str) -> int:
    """How `Lines.keywords` spells a word: its first seven letters in lower case."""
    return int.from_bytes(bytes(letter | 0x20 for letter in word.encode()[:7]))


class Lines:
    """The lines that hold more than blanks and `#` comments, from byte `start` to byte `end`."""

    values: NDArray[np.float64]
    """Every token. Words are NaN, as `are_words` tells, and a number's float32 is that of `float(text)`."""
    starts: NDArray[np.int64]
    """Each line's first token."""
    widths: NDArray[np.int64]
    """Each line's count of tokens."""
    keywords: NDArray[np.int64]
    """Each line's first word, or 0 if it starts with a number."""
    offsets: NDArray[np.int64]
    """Where in the text each line's first token begins."""

    def __init__(
        self, text: bytes, start: int = 0, end: int | None = None, *, original: bytes | None = None
    ) -> None:
        """Messages quote `original`, which has the same lines as `text`."""
        self._text, self._original = text, original
        body = np.frombuffer(b"".join([memoryview(text)[start:end], b"\n"]), np.uint8)
        values = np.empty(np.count_nonzero(body <= ord(" ")))
        lines = np.empty((3, np.count_nonzero(body <= ord("\r"))), np.int64)
        doubts = np.empty((_USUAL_DOUBTS, 3), np.int64)
        counts = np.empty(3, np.int64)
        native.run("text", body, values, lines, doubts, counts)
        value_count, line_count, doubt_count = counts.tolist()
        if doubt_count > len(doubts):
            doubts = np.empty((doubt_count, 3), np.int64)
            native.run("text", body, values, lines, doubts, counts)
        for index, first, last in doubts[:doubt_count].tolist():
            values[index] = float(body[first:last].tobytes().partition(b"/")[0].replace(b",", b"."))

        self.values = values[:value_count]
        self.starts, self.offsets, self.keywords = lines[:, :line_count]
        self.offsets += start
        self.widths = np.diff(self.starts, append=value_count)

    def __len__(self) -> int:
        return len(self.starts)

    def text(self, line: int, limit: int = 200) -> bytes:
        """The start of a line, from its first token."""
        offset = self.offsets[line]
        return self._text[offset : offset + limit].splitlines()[0].replace(JOINED_LINE, b" ")

    def words(self, line: int) -> list[bytes]:
        offset = int(self.offsets[line])
        return self._text[offset : next(_LINE_END.finditer(self._text, offset)).start()].split()

    def number(self, line: int) -> int:
        """As an editor counts: from 1, and with blank lines and comments."""
        above = self._text[: self.offsets[line]]
        joined = 0 if self._original else above.count(JOINED_LINE)
        return above.count(b"\n") + above.count(b"\r") - above.count(b"\r\n") + joined + 1

    def error(self, line: int, problem: str, remedy: str | None = None) -> DataError:
        number = self.number(line)
        shown = self._original.splitlines()[number - 1] if self._original else self.text(line)
        return DAMAGED_MESH.error(f"line {number:,} {problem}: {quoted(shown)}", remedy=remedy)

    def line_of(self, token: int) -> int:
        return int(np.searchsorted(self.starts, token, side="right")) - 1

    def require(self, sound: NDArray[np.bool_], lines: NDArray[np.int64], problem: str) -> None:
        """Raise for the first of these lines that is not sound."""
        if not sound.all():
            raise self.error(lines[sound.argmin()], problem)

    def positions(
        self, lines: NDArray[np.int64], columns: tuple[int, ...] = (0, 1, 2), *, finite: bool = True
    ) -> NDArray[Any]:
        """These columns of these lines, which must be numbers. Unless `finite`, `nan` and `inf` pass."""
        self.require(self.widths[lines] > max(columns), lines, "has fewer than three coordinates")
        starts = self.starts[lines]
        picked = np.stack([self.values[starts + column] for column in columns], axis=1)
        if not np.isfinite(picked).all():
            rows, problem = lines.repeat(3), "has a coordinate that is not a number"
            self.require(~are_words(picked).ravel(), rows, problem)
            if finite:
                raise self.error(rows[np.isfinite(picked).argmin()], problem, remedy=DROP_THEM)
        return picked

    def triples(self, lines: NDArray[np.int64], first: int) -> NDArray[np.float64]:
        """Three tokens of each line, from this column on. The lines must have them."""
        return self.values.take(self.starts[lines][:, None] + np.arange(first, first + 3))

    def corners(self, lines: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.float64]:
        """The `sizes` whole numbers after the first token of these lines, joined."""
        self.require(sizes > 0, lines, "has a face without corners")
        corners = self.values[runs(self.starts[lines] + 1, sizes)]
        whole = corners == np.floor(corners)
        if not whole.all():
            self.require(whole, np.repeat(lines, sizes), "has a corner that is not a whole number")
        return corners


def blocks(text: bytes, start: int = 0) -> Iterator[Lines]:
    """The text as one block of lines or more."""
    while (end := block_end(text, start)) < len(text):
        yield Lines(text, start, end)
        start = end
    yield Lines(text, start)
