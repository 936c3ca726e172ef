"""Lists of ids, and the folder in which each list is a split."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from shardwright.codecs.csv_writer import undefused
from shardwright.codecs.text import read_saved_text, refuse_wrong_guess
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.sources.labels.delimited import body, find_header, plain_name, records
from shardwright.sources.names import Resolver, composed
from shardwright.storage import Location, is_litter

DEFAULT_FOLDER = "splits/full"
ONLY_SPLIT = "train"

BAD_SPLIT_NAME = FindingKind(
    "bad-split-name",
    Severity.ERROR,
    "A split list's name cannot name a folder of shards, or differs from another's only in case or suffix.",
    "Rename the list, or move it out of the splits folder.",
)
UNUSED_LIST = FindingKind(
    "unused-list",
    Severity.WARNING,
    "A split list is empty, or a file or folder that may hold splits is not read.",
    "Keep each split as NAME.txt in splits/full, or name another folder with --splits.",
)
TITLE_LINE = FindingKind(
    "title-line",
    Severity.WARNING,
    "A line at the top of a list names no sample, and is taken for a title.",
    "If it is a title, delete it or start it with #. If it is an id, add that sample's files.",
)

_USUAL_FOLDERS = (DEFAULT_FOLDER, "splits/Full", "splits", "Splits/full", "Splits/Full", "Splits")
_SUFFIXES = {"txt", "lst", "list", "csv", "tsv"}
_DOCUMENTS = re.compile(r"(readme|licen[cs]e|changelog|metadata)(\.\w+)?", re.IGNORECASE)
_LONGEST_NAME = 200
_LONGEST_TITLE = 5
_SHORTEST_TABLE = 3
_CELL_END = re.compile(r"[,;\t|]")
_PLAIN_ID = re.compile(r"\w[\w.-]*")
_OUR_TABLE = re.compile(r"id,(?=key,split,)|group,id,(?=split,)|severity,code,sample,(?=file,)")
_HEADINGS = {"name", "names", "key", "keys", "sample", "samples", "files"}


class Listed(NamedTuple):
    id: str
    line: int


class IdList(NamedTuple):
    ids: list[Listed]
    """In the file's order, repeats included. Text that names no sample is here as it stands."""
    findings: list[Finding]


class SplitLists(NamedTuple):
    folder: Location
    files: dict[str, Location]
    """By split, `train` first."""
    findings: list[Finding]


def find_split_lists(root: Location, folder: Location | None = None) -> SplitLists:
    """The lists in `folder`, or else in the usual place below `root`."""
    if folder is not None:
        if not folder.is_dir():
            raise UsageError(f"--splits {folder} is not a folder. Name the folder that holds train.txt.")
        return _lists_in(folder)
    for place in (root / name for name in _USUAL_FOLDERS):
        if (lists := _lists_in(place)).files or lists.findings:
            return lists
    cause = "it looks like a split list, but lies outside the splits folder"
    strays = (root / f"{split}.txt" for split in (ONLY_SPLIT, "val", "test"))
    return SplitLists(
        root / DEFAULT_FOLDER, {}, [UNUSED_LIST.finding(cause, file=f) for f in strays if f.info()]
    )


def _lists_in(folder: Location) -> SplitLists:
    files, findings, taken = {}, [], dict[str, str]()
    children = {name: info for name, info in folder.children().items() if not _is_beside_the_point(name)}
    for file_name in (name for name, info in children.items() if info):
        file = folder / file_name
        stem, dot, suffix = file_name.rpartition(".")
        name = composed(stem if dot else file_name).strip()
        if dot and suffix.lower() not in _SUFFIXES:
            findings.append(UNUSED_LIST.finding("the file is not a .txt list, so it is no split", file=file))
        elif not can_name_split(name):
            findings.append(BAD_SPLIT_NAME.finding(f"{name!r} cannot name a folder of shards", file=file))
        elif (other := taken.setdefault(name.casefold(), file_name)) != file_name:
            findings.append(BAD_SPLIT_NAME.finding(f"{other!r} names the same split", file=file))
        else:
            files[name] = file
    if not files:
        cause = f"the folder is not read, so every sample is in the split {ONLY_SPLIT!r}"
        subfolders = (folder / name for name, info in children.items() if not info)
        findings += [UNUSED_LIST.finding(cause, file=sub) for sub in subfolders if sub.children()]
    return SplitLists(folder, dict(sorted(files.items(), key=lambda item: item[0] != ONLY_SPLIT)), findings)


def can_name_split(name: str) -> bool:
    """Whether it makes a visible folder inside OUT, with room for a shard's number."""
    is_plain = name.isprintable() and not {"/", "\\"} & set(name) and name[:1] not in "."
    return is_plain and len(name.encode()) <= _LONGEST_NAME


def _is_beside_the_point(name: str) -> bool:
    return (
        name.startswith((".", "~$"))
        or name.endswith("~")
        or is_litter(name)
        or bool(_DOCUMENTS.fullmatch(name))
    )


def read_ids(
    file: Location, resolve: Resolver, *, encoding: str | None = None, names: Iterable[str] = ()
) -> IdList:
    """The ids in a list. Which samples exist decides whether a line is one id, several or a title.

    The samples' `names` expose a wrong encoding.
    """
    text, findings = read_saved_text(file, encoding)
    return ids_in(text, file, resolve, findings, names)


def ids_in(
    text: str, file: Location, resolve: Resolver, findings: list[Finding], names: Iterable[str]
) -> IdList:
    """As `read_ids`, for a file's text and the findings about its encoding."""
    if (table := _ids_of_our_table(text, resolve)) is not None:
        return IdList(table, findings)
    ids, unknown = [], set()
    for number, line in enumerate(_lines(text), 1):
        if not line:
            continue
        if (found := resolve(line)) is not None:
            ids.append(Listed(found, number))
        elif (several := _ids_on_line(line.strip(), resolve)) is not None:
            ids += [Listed(found, number) for found in several]
        else:
            ids.append(Listed(_unquoted(line.strip()), number))
            unknown.add(number)
    if unknown:
        try:
            ids = (
                _id_column(text, unknown, resolve)
                or (len(unknown) == len(ids) and _unnamed_id_column(ids, resolve))
                or _without_title(ids, unknown, file, findings)
            )
        except DataError as error:
            raise error.located(file=file) from None
    refuse_wrong_guess(findings, (one for one, _ in ids if resolve(one) is None), names)
    return IdList(ids, findings)


def encode_ids(ids: Iterable[str]) -> bytes:
    """A list that `read_ids` reads back. An id that could be misread is written as a JSON string."""
    return "".join(f"{i if _PLAIN_ID.fullmatch(i) else json.dumps(i)}\n" for i in ids).encode()


def _lines(text: str) -> Iterator[str]:
    return (line.removesuffix("\n") for line in io.StringIO(text, newline=None))


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "\"'":
        return text
    with suppress(ValueError):
        return str(json.loads(text))
    return text[1:-1].replace('""', '"')


def _ids_on_line(line: str, resolve: Resolver) -> list[str] | None:
    """The ids on a line that is not simply an id. None if it names no sample."""
    for text in (line, _unquoted(line), line.partition(" #")[0].rstrip()):
        if (found := resolve(text)) is not None:
            return [found]
    if line.startswith("#") or not line.strip(',;| \t"'):
        return []
    for parts in (_CELL_END.split(line), line.split()):
        words = [_unquoted(part.strip()) for part in parts if part.strip()]
        known = list(map(resolve, words))
        if 2 * known.count(None) < len(words):
            return [word if found is None else found for word, found in zip(words, known, strict=True)]
    return None


def _ids_of_our_table(text: str, resolve: Resolver) -> list[Listed] | None:
    """The ids in our CSV files of samples, duplicates and findings. None for any other text."""
    if not (start := _OUR_TABLE.match(text)):
        return None
    column, (_, *rows) = start[0].count(",") - 1, records(text, ",")
    cells = ((row.cells[column], row.line) for row in rows if len(row.cells) > column)
    return [Listed(resolve(cell) or resolve(undefused(cell)) or cell, line) for cell, line in cells if cell]


def _id_column(text: str, unknown: set[int], resolve: Resolver) -> list[Listed]:
    """The ids of a list that was saved as a table with other columns, or nothing if it wasn't."""
    header = find_header(re.sub(r"\A([,;\t])0(?=[\r\n])", r"\1id", text))  # pandas calls a bare column 0.
    if not header or header.line not in unknown or len(header.names) < 2 or header.separator == " ":
        return []
    rows = list(body(text, header))
    if not all(len(row.cells) > max(header.id_column, 1) for row in rows):
        return []
    cells = [Listed(row.cells[header.id_column].strip(), row.line) for row in rows]
    return [Listed(resolve(cell) or cell, line) for cell, line in cells if cell]


def _unnamed_id_column(lines: list[Listed], resolve: Resolver) -> list[Listed]:
    """The ids of a table with no header, such as `chair_1 3`, if just one of its columns names samples."""
    for split in (_CELL_END.split, str.split):
        rows = [split(line) for line, _ in lines]
        if len(rows) >= _SHORTEST_TABLE and len(set(map(len, rows))) == 1:
            columns = [[_unquoted(cell.strip()) for cell in cells] for cells in zip(*rows, strict=True)]
            named = [cells for cells in columns if 2 * sum(map(bool, map(resolve, cells))) > len(cells)]
            if len(named) == 1:
                cells = zip(named[0], lines, strict=True)
                return [Listed(resolve(cell) or cell, line) for cell, (_, line) in cells if cell]
    return []


def _without_title(
    ids: list[Listed], unknown: set[int], file: Location, findings: list[Finding]
) -> list[Listed]:
    known = [listed.id for listed in ids if listed.line not in unknown]
    have_spaces = any(" " in sample_id for sample_id in known)
    headings = _HEADINGS | {plain_name(file.name.rpartition(".")[0])}
    if not any(map(str.isdigit, known)):
        headings.add("0")
    start = 0
    for text, line in ids[:_LONGEST_TITLE]:
        if line not in unknown:
            break
        bare = text.strip(",;|\t ")
        set_apart = (
            start + 2 < len(ids) and ids[start + 1].line - line > ids[start + 2].line - ids[start + 1].line
        )
        is_title = (
            bare.endswith(":") or (" " in bare and not have_spaces) or (set_apart and not bare.isalnum())
        )
        if plain_name(bare) not in headings and not (" " not in bare and find_header(bare)):
            if not (known and is_title):
                break
            findings.append(TITLE_LINE.finding(f"line {line} is taken for a title: {bare[:80]!r}", file=file))
        start += 1
    return ids[start:]
