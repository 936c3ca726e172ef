"""Bytes to text, for files that any editor or spreadsheet may have saved."""

import codecs
import unicodedata
from collections.abc import Iterable
from itertools import islice

from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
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
    "A table or list is not UTF-8, so its encoding was guessed.",
    "If the text shown is wrong, save the file as UTF-8 or name its encoding with --encoding.",
)
TEXT_TOO_LARGE = FindingKind(
    "text-too-large",
    Severity.ERROR,
    "A text file, a table or one of its rows is over its limit of size.",
    "Split the file. In a table, look for a quote that is never closed.",
    skippable=True,
)

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LEGACY = ("cp1252", "mac_roman", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "cp950", "latin-1")
_NOT_TEXT = {
    b"PK\3\4": "a spreadsheet's own file or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1\x15": "a Parquet file",
    b"{\\rtf": "rich text",
    b"version https://git-lfs": "a Git LFS pointer",
}
_NAMES_TRIED = 20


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


def encoding_of(start: bytes, given: str | None, file: object) -> str:
    """What a file's byte order mark says, else the encoding given, else UTF-8."""
    if marked := _marked_encoding(start):
        return marked
    if given:
        return f"{given}-le" if given in ("utf-16", "utf-32") else given
    # As UTF-8 it would decode without an error, into letters with NULs between them.
    if wide := _unmarked_utf16(start):
        raise UNDECODABLE_TEXT.error(f"the file looks like {wide} without a byte order mark", file=file)
    return "utf-8"


def decode(data: bytes, encoding: str | None, file: object) -> str:
    encoding = encoding_of(data, encoding, file)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = (
            f"line {line:,} is not {encoding.removesuffix('-sig')}: {error.reason} at byte {error.start:,}"
        )
    except UnicodeError as error:
        cause = f"the file is not {encoding}: {error}"
    raise UNDECODABLE_TEXT.error(cause, file=file)


def read_saved_text(
    file: Location, encoding: str | None = None, names: Iterable[str] = ()
) -> tuple[str, list[Finding]]:
    """A table's or list's text, with a warning if its encoding had to be guessed.

    `names` are likely to be in it. Finding one settles which of the old encodings it is in.
    """
    if (info := file.info()) and info.size > MAX_TABLE_BYTES:
        cause = f"the file has {format_size(info.size)}; the limit is {format_size(MAX_TABLE_BYTES)}"
        raise TEXT_TOO_LARGE.error(cause, file=file)
    data = file.read_bytes()
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise UNDECODABLE_TEXT.error(
                f"the file is {kind}, not plain text", file=file, remedy="Save it as CSV or plain text."
            )
    encoding = _marked_encoding(data) or encoding or _unmarked_utf16(data)
    try:
        text, findings = decode(data, encoding, file), list[Finding]()
    except DataError:
        if encoding or not (guessed := _guess(data, names, file)):
            raise
        text, findings = guessed
    # Joined files keep a mark at each seam, and DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a"), findings


def _marked_encoding(data: bytes) -> str | None:
    return next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[0:1024:2], data[1:1024:2]
    if len(odd) < 2:
        return None
    if 3 * odd.count(0) > len(odd) > 3 * even.count(0):
        return "utf-16-le"
    return "utf-16-be" if 3 * even.count(0) > len(even) > 3 * odd.count(0) else None


def _guess(data: bytes, names: Iterable[str], file: Location) -> tuple[str, list[Finding]] | None:
    """None for UTF-8 with a few damaged bytes, which another encoding would garble throughout."""
    unusual = islice((name for name in names if not name.isascii()), _NAMES_TRIED)
    clues = [unicodedata.normalize("NFC", name) for name in unusual]
    most, chosen, text = -1, "", ""
    for encoding in _LEGACY:
        try:
            reading = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if (found := sum(clue in reading for clue in clues)) > most:
            most, chosen, text = found, encoding, reading
        if most == len(clues):
            break
    as_utf8 = data.decode(errors="ignore")
    if most > sum(clue in as_utf8 for clue in clues):
        return text, []
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) >= len(data) - len(as_utf8.encode()):
        return None
    at = next((at for at, character in enumerate(text) if not character.isascii()), 0)
    cause = f"the file is not UTF-8, and was read as {chosen}, as in {text[max(0, at - 12) : at + 12]!r}"
    return text, [GUESSED_ENCODING.finding(cause, file=file)]
