"""Shards as they are found, before any is opened."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from shardwright.model.findings import DataError, Finding, fails
from shardwright.model.schema import Schema
from shardwright.shards.formats import IndexedFile, IndexEntry, format_of, stem_of, stored_format
from shardwright.shards.manifest import Journal, Manifest, ShardRecord
from shardwright.shards.stored_format import StoredFormat
from shardwright.storage import Location

DEFAULT_SPLIT = "train"

SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class ShardRef:
    """One shard. It can be pickled, and is all that a worker needs to read it."""

    location: Location
    name: str
    """Its path relative to the root."""
    split: str
    format: str
    """`webdataset` or `mds`."""
    size: int
    stamp: str
    """The file's stamp when it was found."""
    record: ShardRecord | None = None
    """What the manifest says of it."""
    missing: bool = False
    """A manifest, an index or a brace pattern names it, but it is not there."""
    unlisted: bool = False
    """It lies among the shards of a manifest or an index that does not name it."""
    indexed: IndexEntry | None = None
    """What an MDS `index.json` says of it."""

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def stored_format(self) -> StoredFormat:
        return stored_format(self.format)

    @property
    def is_compressed(self) -> bool:
        """Whether its name says so."""
        return format_of(self.name) is not None and not self.has_plain_name

    @property
    def has_plain_name(self) -> bool:
        """Whether its name says that it is not compressed, so that it can be read at any offset."""
        return self.name.lower().endswith(self.stored_format.extension)

    @property
    def matches_record(self) -> bool:
        """Whether it has the recorded size. Its stamp says little, since every copy has another."""
        return self.record is not None and not self.missing and self.size == self.record.size

    @property
    def schema(self) -> Schema | None:
        """What the manifest says of its members, while that holds."""
        return self.record.schema if self.record and self.matches_record else None

    @property
    def indexed_file(self) -> IndexedFile | None:
        """The part of `indexed` that describes this file: the raw one, or the compressed."""
        if self.indexed is None:
            return None
        is_raw = self.indexed.raw.basename.rpartition("/")[2] == self.location.name
        return self.indexed.raw if is_raw else self.indexed.compressed

    @property
    def samples(self) -> int | None:
        """How many samples it should hold, where a manifest or an index says."""
        return self.record.samples if self.record else self.indexed.samples if self.indexed else None


@dataclass(frozen=True, slots=True)
class ShardSet:
    """What a path stands for."""

    root: Location
    shards: list[ShardRef]
    manifest: Manifest | None = None
    """None too while a run has begun to replace what it describes."""
    journal: Journal | None = None
    findings: list[Finding] = field(default_factory=list)
    """All that is wrong with the records, and shards that are missing, unlisted or of the wrong size."""
    selection: bool = False
    """Whether these are chosen shards or splits, rather than all that a folder holds."""

    @property
    def present(self) -> list[ShardRef]:
        return [shard for shard in self.shards if not shard.missing]

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(shard.split for shard in self.shards))

    def require_whole(self) -> None:
        """Raise `DataError` if the dataset is unfinished, or a shard or record is missing or damaged."""
        if fails(self.findings):
            raise DataError(self.findings)


def guess_split(name: str, folder: str) -> str:
    """The split of a shard that no manifest describes, from its relative path and its own folder's name."""
    *folders, file = name.split("/")
    if re.fullmatch(re.escape(folder) + r"-\d+", stem_of(file)):
        return folder
    if named := next(filter(SPLIT_WORD.search, folders), None):
        return named
    if SPLIT_WORD.fullmatch(folder):
        return folder
    if word := SPLIT_WORD.search(stem_of(file)):
        return word[0]
    # Numbered folders are the groups of parallel writers.
    return folders[0] if folders and not folders[0][-1:].isdigit() else DEFAULT_SPLIT
