"""The samples of one shard, whatever its format: scanned, streamed, or read by offset."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from xxhash import xxh3_64_intdigest

from shardwright.codecs.npy import MAX_ARRAY_BYTES, MAX_HEADER_BYTES, check_array_size
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.model.sample import MemberRecord
from shardwright.model.wording import format_size
from shardwright.reading.refs import ShardRef
from shardwright.reading.shard_cache import Copy
from shardwright.shards.archive import (
    LARGEST_SAMPLE,
    MOST_MEMBERS,
    SHARD_CHANGED,
    SHARD_OVER_LIMIT,
    Archive,
    Entry,
)
from shardwright.shards.content import AHEAD_IN_A_SCAN, AHEAD_IN_A_STREAM, Content, StoredFile
from shardwright.shards.formats import stem_of
from shardwright.storage import Buffer

Rename = Callable[[str], str | None]
"""A file's new name, or None to leave it out."""

DUPLICATE_MEMBER = FindingKind(
    "duplicate-member",
    Severity.ERROR,
    "A sample has the same member twice. WebDataset readers stop with an error there.",
    "Write the shard again from nothing: `tar --append` keeps the old copy.",
    skippable=True,
)
SCATTERED_MEMBERS = FindingKind(
    "scattered-members",
    Severity.ERROR,
    "A sample's members are not next to each other, so readers take them for several samples.",
    "Pack the shard again in the order of the names, as with `tar --sort=name`.",
)
MEMBER_CHANGED = FindingKind(
    "member-changed",
    Severity.ERROR,
    "A member that was read does not have the checksum that was recorded for it.",
    "If the shard was rewritten, open the dataset again. If not, run `shardwright validate` on it.",
    skippable=True,
)

_HEADERS_OF_A_MEMBER = 2048


@dataclass(slots=True)
class ShardSample:
    key: str
    members: list[MemberRecord] = field(default_factory=list)
    """All of them, read or not. A suffix that occurs twice is here twice."""
    data: dict[str, bytearray] = field(default_factory=dict)
    """The files of the members that were read, by suffix. They are the caller's to keep."""


class Skipped(NamedTuple):
    """An entry that is no member of any sample."""

    name: str
    kind: str
    """`file` where the name has no key or no suffix, or else as in `Entry.kind`."""
    offset: int
    size: int


class SeenKeys:
    """The keys met so far in one shard, to notice a sample whose members are not next to each other."""

    def __init__(self, shard: ShardRef) -> None:
        self._shard = shard
        self._suffixes: dict[str, frozenset[str]] = {}
        self._shared: dict[frozenset[str], frozenset[str]] = {}

    def add(self, key: str, members: Iterable[MemberRecord]) -> None:
        """A key that comes back with a member that it had is a second sample, which is allowed."""
        suffixes = frozenset(member[0] for member in members)
        if (earlier := self._suffixes.get(key)) and earlier.isdisjoint(suffixes):
            cause = f"other samples lie between it and the sample's {min(earlier)}"
            raise SCATTERED_MEMBERS.error(cause, sample=key, file=self._shard.location, member=min(suffixes))
        self._suffixes[key] = self._shared.setdefault(suffixes, suffixes)


def split_name(name: str) -> tuple[str, str] | None:
    """A member's key and suffix: its path up to the first dot of its base name, and the rest."""
    base = name.rfind("/") + 1
    dot = name.find(".", base)
    return (name[:dot], name[dot + 1 :]) if base < dot < len(name) - 1 else None


def scan_shard(
    shard: ShardRef,
    *,
    read: bool | Callable[[str], bool] = False,
    checksums: bool = False,
    rename: Rename | None = None,
    on_skip: Callable[[Skipped], object] | None = None,
    tap: Callable[[Buffer], object] | None = None,
    copy: Copy | None = None,
) -> Iterator[ShardSample]:
    """Every sample in stored order, in one pass. Damage raises `DataError` after the sound samples.

    `read` says which members' bytes to load, by suffix; where the file can seek, no others are touched.
    With `checksums` those get their `xxh3`. `tap` is given the whole file as it is stored, in order.
    A `copy` from the cache is read in the shard's stead.
    """
    wanted = read if callable(read) else lambda suffix: read
    ahead = AHEAD_IN_A_STREAM if read is True or tap else AHEAD_IN_A_SCAN
    try:
        stored = StoredFile(copy.location if copy else shard.location, read_ahead=ahead, tap=tap)
        content, archive = _open(shard, stored)
        try:
            files = _members(archive.entries(), rename, on_skip)
            yield from _samples(files, archive, wanted, checksums)
            archive.check_end()
            stored.tap_up_to(stored.size)
        finally:
            content.close()
    except DataError as error:
        raise error.located(file=shard.location) from error.__cause__


class ShardReader:
    """Reads members by their records, and never gives other bytes than those recorded. Threads may share it.

    A record with a checksum is held to it. For one without, the shard must be the file that was found, or
    still have that member in that place.
    """

    def __init__(self, shard: ShardRef, *, rename: Rename | None = None, copy: Copy | None = None) -> None:
        self._shard, self._rename, self._copy = shard, rename, copy
        self._places: tuple[str, set[tuple[str, str, int, int]]] | None = None
        try:
            self._stored = StoredFile(copy.location if copy else shard.location)
            self._content, self._archive = _open(shard, self._stored)
        except DataError as error:
            raise error.located(file=shard.location) from error.__cause__
        self._close = weakref.finalize(self, self._content.close)
        self.is_compressed = self._content is not self._stored
        self.waits_on_network = not (shard.location.is_local or copy or self._content.seeks_slowly)
        """Whether it pays to read several samples at once."""

    def read(self, key: str, members: Sequence[MemberRecord], *, verify: bool = True) -> dict[str, bytearray]:
        """The files of these members of one sample, by suffix. `verify=False` gives whatever lies there."""
        data, suffix, unproven = {}, None, False
        try:
            _check_size(sum([member[2] for member in members]))
            if self.waits_on_network and len(members) > 1:
                self._fetch_together(members)
            for suffix, offset, size, checksum in members:
                if size > MAX_ARRAY_BYTES:
                    _check_array(suffix, size)
                data[suffix] = file = self._archive.read(offset, size)
                if checksum is None:
                    unproven = True
                elif verify and xxh3_64_intdigest(file) != checksum:
                    self._require_same_file()
                    raise MEMBER_CHANGED.error("its bytes do not match their recorded checksum")
            if verify and unproven and not self._copy:
                suffix = None
                self._confirm(key, members)
        except DataError as error:
            raise error.located(sample=key, file=self._shard.location, member=suffix) from error.__cause__
        return data

    def read_part(self, member: MemberRecord, start: int, length: int) -> bytearray:
        """Some bytes of a member, which no checksum vouches for."""
        return self._archive.read_part(member.offset, member.size, start, length)

    def is_as_found(self) -> bool:
        """Whether the file has not been touched since the dataset was opened."""
        return bool(self._copy) or self._stored.current_stamp() == self._stored.stamp == self._shard.stamp

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fetch_together(self, members: Sequence[MemberRecord]) -> None:
        """One request for members that have only headers between them."""
        start = min(member[1] for member in members)
        span = max(member[1] + member[2] for member in members) - start
        if span - sum(member[2] for member in members) <= _HEADERS_OF_A_MEMBER * len(members):
            self._content.expect(start, span)

    def _require_same_file(self) -> None:
        """A shard that was written anew is no fault of one sample, so `on_error` must not skip it."""
        info = self._shard.location.info()
        if info is None or info.stamp != self._shard.stamp:
            raise SHARD_CHANGED.error("the shard has changed since the dataset was opened")

    def _confirm(self, key: str, members: Sequence[MemberRecord]) -> None:
        stamp = self._stored.current_stamp()
        if stamp == self._stored.stamp == self._shard.stamp:
            return
        # Touching files to save them from a purge is common, and must not end a training run.
        places = self._places
        if places is None or places[0] != stamp:
            samples = scan_shard(self._shard, rename=self._rename)
            found = {(sample.key, *member[:3]) for sample in samples for member in sample.members}
            places = self._places = stamp, found
        if not all((key, *member[:3]) in places[1] for member in members):
            raise SHARD_CHANGED.error("the shard has changed since it was indexed")


def read_members(
    shard: ShardRef, key: str, members: Sequence[MemberRecord], *, verify: bool = True
) -> dict[str, bytearray]:
    """Some members of one sample. To read many samples, keep a `ShardReader`."""
    with ShardReader(shard) as reader:
        return reader.read(key, members, verify=verify)


def _open(shard: ShardRef, stored: StoredFile) -> tuple[Content, Archive]:
    try:
        content = shard.stored_format.content(stored, shard.name)
        return content, shard.stored_format.archive(content, key_prefix(shard), shard.indexed)
    except BaseException:
        stored.close()
        raise


def key_prefix(shard: ShardRef) -> str:
    """`train-00003` for `train/shard.00003.mds`, whether the root or the split's folder was opened."""
    parts = re.split(r"[/.]", stem_of(shard.name.removeprefix(shard.split + "/")))
    return "-".join([shard.split.replace(".", "-"), *(part for part in parts if part != "shard")])


def _members(
    entries: Iterator[Entry], rename: Rename | None, on_skip: Callable[[Skipped], object] | None
) -> Iterator[tuple[str, str, Entry]]:
    for entry in entries:
        name = rename(entry.name) if rename and entry.kind == "file" else entry.name
        if name is None:
            continue
        if entry.kind == "file" and (parts := split_name(name)):
            yield *parts, entry
        elif on_skip:
            on_skip(Skipped(name, entry.kind, entry.offset, entry.size))


def _samples(
    files: Iterator[tuple[str, str, Entry]],
    archive: Archive,
    wanted: Callable[[str], bool],
    checksums: bool,
) -> Iterator[ShardSample]:
    sample, loaded = None, 0
    try:
        for key, suffix, entry in files:
            if sample and sample.key != key:
                yield sample
                sample = None
            if sample is None:
                sample, loaded = ShardSample(key), 0
            if len(sample.members) == MOST_MEMBERS:
                raise SHARD_OVER_LIMIT.error(f"the sample has more than {MOST_MEMBERS:,} members")
            checksum = None
            if wanted(suffix):
                loaded += entry.size
                data = _load(archive, entry, suffix, loaded)
                sample.data.setdefault(suffix, data)
                checksum = xxh3_64_intdigest(data) if checksums else None
            sample.members.append(MemberRecord(suffix, entry.offset, entry.size, checksum))
            if entry.ends_sample:
                yield sample
                sample = None
    except DataError as error:
        # The sample that was open may have lost members, so it is named and not given.
        raise error.located(sample=sample.key if sample else None) from error.__cause__
    if sample:
        yield sample


def _load(archive: Archive, entry: Entry, suffix: str, loaded: int) -> bytearray:
    try:
        _check_size(loaded)
        _check_array(suffix, entry.size)
        return archive.read(entry.offset, entry.size)
    except DataError as error:
        raise error.located(member=suffix) from error.__cause__


def _check_array(suffix: str, size: int) -> None:
    """Refuse an array that is past the limit before it is read, whatever the length of its header."""
    if suffix.lower().endswith("npy"):
        check_array_size(size - MAX_HEADER_BYTES)


def _check_size(size: int) -> None:
    if size > LARGEST_SAMPLE:
        raise SHARD_OVER_LIMIT.error(
            f"the sample has {format_size(size)} or more; the limit is {format_size(LARGEST_SAMPLE)}"
        )
