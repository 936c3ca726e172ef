"""Joins MDS datasets that were written side by side, by moving their shards up into the common folder.

All is checked before anything moves. Then the groups' indexes are copied into a journal, from which every
later step follows, so that the same call finishes a merge that was killed.
"""

from __future__ import annotations

import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from shardwright.codecs.json_values import parse_json
from shardwright.commands.mds_groups import (
    CANNOT_MERGE,
    Groups,
    Move,
    check_groups,
    find_groups,
    plan_moves,
    subfolders,
)
from shardwright.engine.context import io_errors_as_findings
from shardwright.engine.lease import Lease
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.reading.discovery import MISSING_SHARD
from shardwright.shards.archive import CUT_SHARD, SHARD_CHANGED
from shardwright.shards.manifest import DAMAGED_RECORD, MERGE_JOURNAL, SCRATCH
from shardwright.shards.mds.index import (
    INDEX,
    MALFORMED,
    IndexEntry,
    encode_index,
    parse_entry,
    read_index,
    reason,
)
from shardwright.storage import Location, PathLike, locate

_JOURNAL_VERSION = 1


@dataclass(frozen=True)
class MergedGroups:
    """What `merge_shard_groups` made."""

    shards: int
    samples: int
    groups: int
    """How many subfolders were joined: none if the merge was already finished."""
    left: tuple[str, ...]
    """What is still in subfolders because no index names it, by relative path."""


def merge_shard_groups(root: PathLike) -> MergedGroups:
    """Make one MDS dataset of those in the subfolders of `root`, without copying a byte on a file system.

    Folders are taken in text order, and their shards are renumbered from `shard.00000.mds`. Raises
    `UsageError` if the folders are splits, and `DataError`, with nothing moved, if a shard is missing or
    cut, or if the columns disagree. After a kill, call it again.
    """
    folder = locate(root)
    with io_errors_as_findings(folder):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Name the one whose subfolders are MDS datasets.")
        with Lease(folder) as lease:
            groups = _merge(folder, lease)
        entries = read_index(folder / INDEX) or []
        return MergedGroups(len(entries), sum(entry.samples for entry in entries), groups, _left(folder))


def _merge(root: Location, lease: Lease) -> int:
    journaled = _read_journal(root)
    groups = find_groups(root) if journaled is None else journaled
    if not groups:
        return 0
    entries, shards = plan_moves(groups)
    findings = list(check_groups(root, groups) if journaled is None else _rewritten(root, groups))
    moves = [move for files in shards for move in _due(root, files, findings, resuming=bool(journaled))]
    if findings:
        raise DataError(findings)
    if journaled is None:
        _write_journal(root, groups)
    for move in moves:
        (root / move.source).move_to(root / move.target)
    lease.confirm()
    (root / INDEX).write_bytes(encode_index(entries), root / SCRATCH)
    for name in groups:
        (root / name / INDEX).remove()
    for emptied in sorted({*groups, *_folders_of(shards)}, reverse=True):
        (root / emptied).remove_if_empty()
    (root / SCRATCH).remove_tree()
    (root / MERGE_JOURNAL).remove()
    return len(groups)


def _due(root: Location, files: list[Move], findings: list[Finding], *, resuming: bool) -> list[Move]:
    """Those of a shard's raw and compressed files that have yet to move. One of the two is enough."""
    due, found = [], False
    for move in files:
        source, target = root / move.source, root / move.target
        waiting = source.info()
        if not resuming and target.exists():
            findings.append(CANNOT_MERGE.finding(f"{move.source} is to take this name", file=target))
        elif waiting and source.resolved() != f"{root.resolved()}/{move.source}":
            findings.append(CANNOT_MERGE.finding("it is a link, or lies in a linked folder", file=source))
        info = waiting or (target.info() if resuming else None)
        if info and info.size != move.size:
            code = CUT_SHARD if info.size < move.size else SHARD_CHANGED
            cause = f"it has {info.size:,} bytes, and its index says {move.size:,}"
            findings.append(code.finding(cause, file=source if waiting else target))
        found |= info is not None
        due += [move] if waiting else []
    if not found:
        cause, remedy = "its index names it, but it is not there", "Copy it back, or write its group again."
        findings.append(MISSING_SHARD.finding(cause, file=root / files[-1].source, remedy=remedy))
    return due


def _rewritten(root: Location, groups: Groups) -> Iterator[Finding]:
    for name in subfolders(root):
        if read_index(root / name / INDEX) not in (None, groups.get(name)):
            yield CANNOT_MERGE.finding(
                "it was written after a merge was broken off",
                file=root / name,
                remedy="Move it away to let the merge finish, or write all the groups again in a new folder.",
            )


def _folders_of(shards: list[list[Move]]) -> Iterator[str]:
    for folder in {posixpath.dirname(move.source) for move in chain.from_iterable(shards)}:
        while folder:
            yield folder
            folder = posixpath.dirname(folder)


def _left(root: Location) -> tuple[str, ...]:
    left = []
    for name in subfolders(root):
        left += [f"{name}/{child}" for child in (root / name).children()] or [f"{name}/"]
    return tuple(left)


def _write_journal(root: Location, groups: Groups) -> None:
    listed = {name: [entry.fields for entry in entries] for name, entries in groups.items()}
    document = {"version": _JOURNAL_VERSION, "groups": listed}
    (root / MERGE_JOURNAL).write_bytes(json.dumps(document).encode(), root / SCRATCH)


def _read_journal(root: Location) -> Groups | None:
    file = root / MERGE_JOURNAL
    if file.info() is None:
        return None
    try:
        document = parse_json(file.read_bytes())
        if document["version"] != _JOURNAL_VERSION:
            raise ValueError(f"it has version {document['version']!r}")
        groups: dict[str, list[IndexEntry]] = {}
        for name, entries in document["groups"].items():
            if name[:1] in ("", ".") or "/" in name or "\0" in name:
                raise ValueError(f"{name!r} is not the name of a subfolder")
            groups[name] = list(map(parse_entry, entries))
    except MALFORMED as error:
        raise DAMAGED_RECORD.error(
            f"it cannot be read: {reason(error)}",
            file=file,
            remedy="Finish the merge with the shardwright that began it, or write the groups again.",
        ) from None
    return groups
