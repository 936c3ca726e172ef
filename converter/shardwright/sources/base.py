"""What the conversion needs from a source: a catalog of entries, and a reader for them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.npy import member_sizes
from shardwright.model.findings import Finding
from shardwright.model.sample import SOURCE_ID, MemberSize, Sample, key_for
from shardwright.model.schema import Schema
from shardwright.storage import Location

MESHES, CLOUDS, LABEL_TABLE, SPLITS = "meshes", "point clouds", "metadata.csv", "splits"
"""The parts of a source, as manifests record them."""
FILES = " files"
"""It ends the name of a part that is one member's files."""


def file_parts(members: Iterable[str]) -> list[str]:
    return [f"{member}{FILES}" for member in sorted(set(members))]


Stamps = dict[str, str]
"""The stamps of side files, such as textures, by path in the source. That of an absent file is empty."""


class Entry(NamedTuple):
    """One sample as the plan sees it: small, plain data, known without opening a mesh."""

    id: str
    stamp: str
    """Differs whenever the sample's bytes may differ: it covers its files' stamps and its labels."""
    address: Any
    """Whatever the source's reader needs to find the sample."""
    problems: tuple[Finding, ...] = ()
    """Errors that rule this sample out. It keeps its place, so that mending it changes one shard."""
    size: int = 0
    """The bytes that are read for it, if the listing tells. Heavy work starts first."""

    @property
    def source_id(self) -> str:
        """The sample that it is a part of, if its address knows of one, or else itself."""
        return getattr(self.address, SOURCE_ID, None) or self.id


class SampleReader(ABC):
    """Turns entries into samples on a worker. It travels with each task, so it stays small.

    Several threads call it at once. Its methods raise `DataError` for a bad sample.
    """

    waits_on_network: bool = False
    """Whether to read many samples at once to hide latency."""
    knows_sizes: bool = False
    """Whether `sizes` is much cheaper than `read`, so that planning may call it for every sample."""

    @abstractmethod
    def read(self, entry: Entry) -> Sample:
        """The sample, checked and in its final dtypes."""

    def read_noting(self, entry: Entry, side_files: Stamps) -> Sample:
        """As `read`. Override it to note the files that only reading shows, which no entry's stamp covers."""
        return self.read(entry)

    def side_stamp(self, path: str) -> str:
        """The stamp that such a file has now."""
        return ""

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        """The exact size of each member that `read` gives. Override it where headers are enough."""
        return member_sizes(self.read(entry).members)

    def key(self, entry: Entry) -> str:
        return key_for(entry.id)


class CloudsApart(SampleReader):
    """A reader whose clouds lie in files of their own, so that they can be gathered first."""

    gathers: bool = True
    """False where a cloud brings more than its positions, which gathering would lose."""

    @abstractmethod
    def read_cloud(self, entry: Entry) -> NDArray[np.float32]:
        """The cloud that `read` would give."""

    @abstractmethod
    def read_around(self, entry: Entry, cloud: NDArray[np.float32] | None) -> Sample:
        """As `read`, but a cloud that is given is not read again."""


class Naming(NamedTuple):
    """Where ids come from, in a source in which one new file can change them all."""

    scheme: str
    reason: str = ""
    """Why it is not the scheme that most of the files suggest."""


@dataclass(slots=True)
class Catalog:
    """All that a source holds, in the source's own order."""

    description: str
    """What was recognised, for the user, such as "obj/pcd layout"."""
    splits: Mapping[str, Sequence[Entry]]
    reader: SampleReader
    inputs: list[Location]
    """The folders and files that are read. Workers must see them, and nothing is written into them."""
    schema: Schema = field(default_factory=lambda: Schema(is_open=True))
    """The members of its samples, in order. Those that it leaves out are inferred from each sample."""
    uniform: bool = True
    """Whether every sample has all of them."""
    options: dict[str, Any] = field(default_factory=dict)
    """The reader's settings that change bytes, as JSON values. They are recorded in the manifest."""
    findings: list[Finding] = field(default_factory=list)
    """Problems beside those of single entries. An error here stops the run, even with `--on-error skip`."""
    parts: list[str] = field(default_factory=list)
    """Which optional parts were found, such as `metadata.csv`. A rerun must not lose one by accident."""
    naming: Naming | None = None
    archives: Mapping[str, str] = field(default_factory=dict)
    """Where each archive is taken to unpack, in words, by its path. Its samples' ids depend on that."""
    side_stamp: Callable[[str], str] | None = None
    """A faster `reader.side_stamp`, for a source that has listed its files."""
    draws: bool = False
    """Whether a sample that has a mesh and no cloud gets one from its surface."""

    @property
    def members(self) -> list[str]:
        return list(self.schema)
