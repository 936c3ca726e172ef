"""The names inside a shard, and the numbers in the names of shards."""

from __future__ import annotations

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.reading.folder import can_list
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.shards import Skipped
from shardwright.shards.formats import format_of, stem_of
from shardwright.storage import is_litter

UNSAFE_NAME = FindingKind(
    "unsafe-name",
    Severity.ERROR,
    "A name in a shard would be unpacked outside the target folder, or holds a control character.",
    "Do not unpack this shard. Pack it again with plain relative names.",
)
NOT_A_FILE = FindingKind(
    "not-a-file",
    Severity.ERROR,
    "A shard holds a link or a device. Readers pass over it, and unpacking it can reach other files.",
    "Pack the shard again from the files themselves, as with `tar --dereference --hard-dereference`.",
)
STRAY_ENTRY = FindingKind(
    "stray-entry",
    Severity.WARNING,
    "A shard holds a file that belongs to no sample. Some readers pass over it, and others stumble.",
    "Pack the shard again without it. On macOS, set COPYFILE_DISABLE=1 for tar.",
)
NUMBERING_GAP = FindingKind(
    "numbering-gap",
    Severity.ERROR,
    "Shards are numbered one after another, and some numbers are missing.",
    "Copy or write the missing shards. If they were left out on purpose, number the rest again.",
)
LATE_NUMBERING = FindingKind(
    "late-numbering",
    Severity.WARNING,
    "A folder's shards are numbered from neither 0 nor 1, so the first ones may be missing.",
    "Copy or write the missing shards, unless this is meant to be a part of a dataset.",
)
PARTIAL_FILE = FindingKind(
    "partial-file",
    Severity.WARNING,
    "A shard lies under a temporary name, so a writer or a download is still going, or was broken off.",
    "Let it finish, or delete the file if no shard is missing. Hugging Face's loader takes it for a shard.",
)

_TEMPORARY = frozenset({"tmp", "temp", "part", "partial", "incomplete", "crdownload", "download"})
_UNSAFE = {
    "is an absolute path": re.compile(r"^(?:[/\\]|[A-Za-z]:[/\\])"),
    "leads out of its folder": re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)"),
    "holds a control character": re.compile(r"[\x00-\x1f\x7f]"),
}
_ANY_UNSAFE = re.compile("|".join(pattern.pattern for pattern in _UNSAFE.values()))
_NUMBERED = re.compile(r"(.*?)(?<![0-9])([0-9]{1,18})([-_]of[-_]([0-9]{1,18})|[^0-9]*)", re.DOTALL)
_SMALLEST_STRIDE = 10


def unsafe_name(name: str) -> Finding | None:
    if not _ANY_UNSAFE.search(name):
        return None
    reason = next(reason for reason, pattern in _UNSAFE.items() if pattern.search(name))
    return UNSAFE_NAME.finding(f"the name {name!r} {reason}")


def skipped_entry(entry: Skipped) -> Finding | None:
    """What is wrong with an entry that is no member of a sample. A folder is harmless."""
    if (unsafe := unsafe_name(entry.name)) or entry.kind == "folder":
        return unsafe
    if entry.kind != "file":
        kind = "special entry" if entry.kind == "other" else entry.kind
        return NOT_A_FILE.finding(f"{entry.name} is a {kind}, not a file")
    if any(map(is_litter, entry.name.split("/"))):
        return STRAY_ENTRY.finding(f"{entry.name} was left by a desktop, and is no member of a sample")
    return STRAY_ENTRY.finding(f"{entry.name} is not named <key>.<suffix>, so it is no member of a sample")


def partial_files(found: ShardSet) -> Iterator[Finding]:
    """Such as `train-00002.tar.tmp`: where no manifest counts the shards, the only sign of a missing end."""
    folders = dict.fromkeys(shard.location.parent for shard in found.shards)
    for folder in () if found.selection else filter(can_list, folders):
        for name in folder.children():
            shard, _, extension = name.rpartition(".")
            if extension.lower() in _TEMPORARY and format_of(shard) and not is_litter(name):
                yield PARTIAL_FILE.finding("it was not checked", file=folder / name)


class _Numbered(NamedTuple):
    number: int
    shard: ShardRef
    before: str
    width: int
    after: str
    total: int | None
    """From a name such as `train-00003-of-00010`."""

    def named(self, number: int) -> str:
        return f"{self.before}{number:0{self.width}d}{self.after}"


def numbering_findings(found: ShardSet) -> Iterator[Finding]:
    """Gaps among shards that no manifest or index lists. One that a pattern only passed over is no gap."""
    shards = [shard for shard in found.shards if not (shard.record or shard.indexed or shard.unlisted)]
    for series in _series(filter(None, map(_numbered, shards))):
        if len(series) > 1 or series[0].total:
            yield from _gaps(series, found.selection)


def _numbered(shard: ShardRef, name: str | None = None) -> _Numbered | None:
    match = _NUMBERED.fullmatch(stem_of(name or shard.location.name))
    if not match:
        return None
    total = int(match[4]) if match[4] else None
    return _Numbered(int(match[2]), shard, match[1], len(match[2]), match[3], total)


def _series(shards: Iterable[_Numbered]) -> Iterator[list[_Numbered]]:
    alike = defaultdict(list)
    for one in shards:
        alike[one.before, one.after].append(one)
    for group in alike.values():
        # Where no number comes twice, one numbering runs through all the folders.
        runs_through = len({one.number for one in group}) == len(group)
        by_folder = defaultdict(list)
        for one in sorted(group, key=lambda one: one.number):
            by_folder["" if runs_through else posixpath.dirname(one.shard.name)].append(one)
        yield from by_folder.values()


def _gaps(series: list[_Numbered], is_selection: bool) -> Iterator[Finding]:
    first, last = series[0], series[-1]
    folder, numbers = first.shard.location.parent, {one.number for one in series}
    if is_selection:
        if not can_list(folder):
            return
        beside = filter(None, (_numbered(first.shard, name) for name in folder.children() if format_of(name)))
        alike = (one.number for one in beside if (one.before, one.after) == (first.before, first.after))
        numbers.update(number for number in alike if first.number < number < last.number)
    if not first.total and not _counts_up(numbers):
        return
    if first.total and not is_selection:
        # The total tells of the ends too: there are that many, from 0 or from 1.
        start = 1 if last.number == first.total and first.number else 0
        numbers |= {start - 1, start + first.total}
    elif first.number > 1 and first.named(first.number).startswith(first.before + "0") and not is_selection:
        yield LATE_NUMBERING.finding(f"the numbering begins at {first.named(first.number)}", file=folder)
    for lower, upper in pairwise(sorted(numbers)):
        if upper - lower == 2:
            yield NUMBERING_GAP.finding(f"{first.named(lower + 1)} is missing", file=folder)
        elif upper - lower > 2:
            span = f"{first.named(lower + 1)} to {first.named(upper - 1)}"
            yield NUMBERING_GAP.finding(f"{upper - lower - 1:,} shards are missing: {span}", file=folder)


def _counts_up(numbers: set[int]) -> bool:
    """Whether these count shards, rather than being dates, class numbers or each shard's first sample."""
    lowest, missing = min(numbers), max(numbers) - min(numbers) + 1 - len(numbers)
    return missing <= len(numbers) or (lowest <= 1 and math.gcd(*numbers) < _SMALLEST_STRIDE)
