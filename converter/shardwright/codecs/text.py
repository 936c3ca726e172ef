"""Bytes to text, for files that any editor or spreadsheet may have saved."""

import codecs
import logging
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.wording import format_size
from shardwright.storage import Location

MAX_TABLE_BYTES = 2_000_000_000

UNDECODABLE_TEXT = FindingKind(
    "undecodable-text",
    Severity.ERROR,
    "A file is not text in the encoding that it was read with.",
    "Save it as UTF-8, or name its encoding with --encoding.",
    skippable=True,
)
GUESSED_ENCODING = FindingKind(
    "guessed-encoding",
    Severity.WARNING,
    "A table or list is not UTF-8, so it was read as Windows-1252.",
    "If the text shown is wrong, save the file as UTF-8 or name its encoding with --encoding.",
)
TEXT_TOO_LARGE = FindingKind(
    "text-too-large",
    Severity.ERROR,
    "A text file, a table or one of its rows is over its limit of size.",
    "Split the file. In a table, look for a quote that is never closed.",
    skippable=True,
)

_LEGACY = "windows-1252"
_MISTAKEN_FOR_LEGACY = (
    *("utf-8", "cp932", "euc_jp", "gb18030", "big5", "cp949", "cp874", "koi8_r", "mac_roman"),
    *(f"cp{page}" for page in (1250, 1251, *range(1253, 1259), 850, 437, 852, 866)),
    *(f"iso8859_{part}" for part in (2, 5, 7, 15)),
)
_NOT_TEXT = {
    b"PK\3\4": "a spreadsheet's own file or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1\x15": "a Parquet file",
    b"{\\rtf": "rich text",
    b"version https://git-lfs": "a Git LFS pointer",
}

# Beautiful Soup logs that it replaced characters. We refuse such text, with a finding.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class Decoded(NamedTuple):
    text: str
    is_guess: bool


def check_encoding(encoding: str | None) -> str | None:
    """The encoding's usual name, so that `UTF8` and `utf-8` are one setting."""
    if encoding is None:
        return None
    try:
        "a".encode(encoding)
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise UsageError(
            f"{encoding!r} is not a text encoding. Write it like utf-8, utf-16, cp1252 or shift_jis."
        ) from None


def encoding_of(start: bytes, given: str | None = None, file: object = None) -> str:
    """The codec for a file that starts so: that of its byte order mark, else the one given, else UTF-8."""
    if marked := _split_mark(start[:4].ljust(4))[1]:
        return "utf-8-sig" if marked == "utf-8" else marked[:6]
    if given:
        return f"{given}-le" if given in ("utf-16", "utf-32") else given
    # UTF-16 would pass for UTF-8, as letters with NULs between them.
    if 6 * start.count(0, 0, 1024) > min(len(start), 1024) > 3:
        cause = "the file is full of zero bytes, like utf-16-le or utf-16-be without a byte order mark"
        raise UNDECODABLE_TEXT.error(cause, file=file)
    return "utf-8"


def decode(data: bytes, encoding: str | None = None, file: object = None, *, guess: bool = False) -> Decoded:
    """The text, without its byte order mark. With `guess`, what is not UTF-8 is taken for Windows-1252."""
    expected = encoding_of(data, encoding, file)
    if not data or (expected == "utf-8" and data.isascii()):
        return Decoded(data.decode(), False)
    from bs4.dammit import UnicodeDammit

    allowed = [expected, _LEGACY] if guess and not encoding and expected == "utf-8" else [expected]
    reading = UnicodeDammit(data, user_encodings=allowed)
    if marked := reading.detector.sniffed_encoding:
        allowed = [marked]
    if reading.original_encoding not in allowed or (
        reading.contains_replacement_characters and reading.unicode_markup
    ):
        raise UNDECODABLE_TEXT.error(_first_fault(data, expected), file=file)
    return Decoded(reading.unicode_markup or "", reading.original_encoding == _LEGACY != expected)


def without_mark(data: bytes) -> bytes:
    """For parsers that work on bytes: the file without its byte order mark, and in UTF-8 if it had one."""
    rest, marked = _split_mark(data)
    return rest if marked is None or marked == "utf-8" else rest.decode(marked, "replace").encode()


def read_saved_text(file: Location, encoding: str | None = None) -> tuple[str, list[Finding]]:
    """A table's or list's text, with a warning if its encoding had to be guessed."""
    return saved_text(read_table_bytes(file), encoding, file)


def is_file_or_pipe(file: Location) -> bool:
    return file.info() is not None or (file.is_local and Path(file.address).is_fifo())


def read_table_bytes(file: Location) -> bytes:
    if (info := file.info()) and info.size > MAX_TABLE_BYTES:
        cause = f"the file has {format_size(info.size)}; the limit is {format_size(MAX_TABLE_BYTES)}"
        raise TEXT_TOO_LARGE.error(cause, file=file)
    return file.read_bytes()


def saved_text(data: bytes, encoding: str | None, file: object) -> tuple[str, list[Finding]]:
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise UNDECODABLE_TEXT.error(
                f"the file is {kind}, not plain text", file=file, remedy="Save it as CSV or plain text."
            )
    text, is_guess = decode(data, encoding, file, guess=True)
    findings = []
    if is_guess:
        at = next(at for at, character in enumerate(text) if not character.isascii())
        example = text[max(0, at - 12) : at + 12]
        cause = f"the file is not UTF-8, and was read as Windows-1252, as in {example!r}"
        findings.append(GUESSED_ENCODING.finding(cause, file=file))
    # Concatenated files have a byte order mark at each join, and DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a"), findings


def refuse_wrong_guess(findings: Iterable[Finding], unknown_ids: Iterable[str], names: Iterable[str]) -> None:
    """Raise if a guessed encoding gives ids that match none of the samples' `names`.

    The labels in that file would be garbled too, and a rerun would replace correct labels with them.
    """
    guess = next((finding for finding in findings if finding.code == GUESSED_ENCODING.name), None)
    odd = guess and next(filterfalse(str.isascii, unknown_ids), None)
    if guess and odd and not all(map(str.isascii, names)):
        cause = f"the file is not UTF-8, and as Windows-1252 it has the id {odd!r}, which no sample has"
        raise UNDECODABLE_TEXT.error(cause, file=guess.file)


def true_encoding(guessed: str, known: str) -> str | None:
    """The encoding in which the bytes that were read as `guessed` spell `known`, if there is one."""
    data = guessed.encode(_LEGACY, "ignore")
    return next((name for name in _MISTAKEN_FOR_LEGACY if data.decode(name, "replace") == known), None)


def _split_mark(data: bytes) -> tuple[bytes, str | None]:
    if data[:4].isascii():  # Most files have no mark, and the import is slow.
        return data, None
    from bs4.dammit import EncodingDetector

    return EncodingDetector.strip_byte_order_mark(data)


def _first_fault(data: bytes, encoding: str) -> str:
    name = encoding.removesuffix("-sig")
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        return f"line {line:,} is not {name}: {error.reason} at byte {error.start:,}"
    except UnicodeError as error:
        return f"the file is not {name}: {error}"
    return f"the file is not {name}"
