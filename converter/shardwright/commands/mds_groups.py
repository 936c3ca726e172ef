"""The subfolders that parallel MDS writers leave: which they are, whether they fit, and their new names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.reading.discovery import NO_SHARDS
from shardwright.reading.refs import SPLIT_WORD
from shardwright.shards.formats import INDEXED, format_of
from shardwright.shards.manifest import JOURNAL, MANIFEST
from shardwright.shards.mds.encodings import ABSENT_COLUMN, KEY_COLUMN
from shardwright.shards.mds.index import DAMAGED_INDEX, INDEX, IndexEntry, read_index
from shardwright.storage import Location, is_litter, lost_folders

Groups = dict[str, list[IndexEntry]]
"""Each subfolder's shards, in the order of merging."""

# Wider than the reader's guess, since mixing cannot be undone.
_SPLIT_NAME = re.compile(
    SPLIT_WORD.pattern
    + r"|(?<![a-z])(?:(?:train|val|dev|test|eval)(?:val|set|data|split)"
    + r"|h[oe]ld[-_]?out|(?:un)?seen)(?![a-z])",
    re.IGNORECASE,
)

CANNOT_MERGE = FindingKind(
    "cannot-merge",
    Severity.ERROR,
    "MDS folders cannot be joined in place: their columns differ, a file is in the way, or one is a link.",
    "Move the file or folder named out of the way, or make a joined copy with `merge --output`.",
)


class Move(NamedTuple):
    """Both paths are relative to the root."""

    source: str
    target: str
    size: int


def subfolders(root: Location) -> list[str]:
    names = (name for name, info in root.children().items() if info is None)
    return [name for name in names if not name.startswith(".") and not is_litter(name)]


def find_groups(root: Location) -> Groups:
    """The subfolders that have an index. Empty if `root` is a merged dataset already."""
    if (root / MANIFEST).info() or (root / JOURNAL).info():
        raise UsageError(f"{root} is one dataset already, and its subfolders are its splits.")
    groups: Groups = {}
    unindexed = []
    findings = [
        replace(lost, severity=Severity.ERROR) for lost in lost_folders(root, root.children().items())
    ]
    for name in subfolders(root):
        try:
            if (entries := read_index(root / name / INDEX)) is None:
                unindexed.append(root / name)
            else:
                groups[name] = entries
        except DataError as error:
            findings += error.findings
    _refuse_splits(root, list(groups))
    if not groups and not findings and read_index(root / INDEX) is not None:
        return {}
    findings += filter(None, map(_shards_without_index, unindexed))
    if not groups and not findings:
        remedy = f"Name the folder whose subfolders each hold an {INDEX} and MDS shards."
        findings.append(NO_SHARDS.finding("no subfolder is an MDS dataset", file=root, remedy=remedy))
    if findings:
        raise DataError(findings)
    return groups


def check_groups(root: Location, groups: Groups) -> Iterator[Finding]:
    """What the indexes alone say against a merge."""
    columns = {name: held for name, entries in groups.items() if (held := _columns(entries))}
    first = next(iter(columns), "")
    for name, held in columns.items():
        if held != columns[first]:
            yield CANNOT_MERGE.finding(
                f"its columns are {', '.join(held)}, and those of {first} are {', '.join(columns[first])}",
                file=root / name,
                remedy="Write the groups with the same columns, or move this one away.",
            )
    files = Counter(chain.from_iterable(_paths(entries, f"{name}/") for name, entries in groups.items()))
    for path in (path for path, count in files.items() if count > 1):
        yield DAMAGED_INDEX.finding("its index lists it twice", file=root / path)
    # Mosaic's `merge_index` leaves an index of these very shards. Any other would be lost.
    if (root / INDEX).exists():
        entries = read_index(root / INDEX)
        if entries is None or set(_paths(entries)) != files.keys():
            yield CANNOT_MERGE.finding("it is not an index of the subfolders' shards", file=root / INDEX)


def plan_moves(groups: Groups) -> tuple[list[dict[str, Any]], list[list[Move]]]:
    """The entries of the joined index, and for each shard the moves of its raw and its compressed file."""
    renamed, moves = [], list[list[Move]]()
    for folder, entries in groups.items():
        for entry in entries:
            fields, name = dict(entry.fields), f"shard.{len(moves):05d}.mds"
            files = {"raw_data": (entry.raw, name)}
            if entry.compressed:
                files["zip_data"] = entry.compressed, f"{name}.{entry.compression}"
            for field, (_, target) in files.items():
                fields[field] = fields[field] | {"basename": target}
            renamed.append(fields)
            moves.append([Move(f"{folder}/{file.basename}", new, file.size) for file, new in files.values()])
    return renamed, moves


def _refuse_splits(root: Location, names: list[str]) -> None:
    """`train_0` and `train_1` are groups of one split. `train` is a split, and so is `test_0` beside them."""
    words = {name: word and word[0].lower() for name in names for word in [_SPLIT_NAME.search(name)]}
    if any(map(_SPLIT_NAME.fullmatch, names)) or len(set(words.values())) > 1:
        shown = ", ".join({word: name for name, word in reversed(words.items()) if word}.values())
        raise UsageError(
            f"{root} holds splits ({shown}), and merging would mix them. "
            "Keep each split's groups in a folder of their own, and name that folder."
        )


def _shards_without_index(folder: Location) -> Finding | None:
    if any(info and format_of(name) == INDEXED for name, info in folder.children().items()):
        return DAMAGED_INDEX.finding(
            "it is missing, although there are shards beside it",
            file=folder / INDEX,
            remedy="Wait for the writer of this group, or write the group again.",
        )
    if deeper := min((path for path, _ in folder.walk() if format_of(path)), default=None):
        return CANNOT_MERGE.finding(f"it is no MDS dataset itself, but holds {deeper}", file=folder)
    return None


def _columns(entries: list[IndexEntry]) -> list[str]:
    columns = {column for entry in entries if entry.samples for column in entry.columns}
    return sorted(f"{name} ({kind})" for name, kind, _ in columns if name not in (KEY_COLUMN, ABSENT_COLUMN))


def _paths(entries: list[IndexEntry], prefix: str = "") -> list[str]:
    return [prefix + file.basename for entry in entries for file in (entry.raw, entry.compressed) if file]
