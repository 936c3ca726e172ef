"""A shard of any format, seen as a run of named files."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from shardwright.model.findings import FindingKind, Severity

LARGEST_SAMPLE = 8_000_000_000
"""The most bytes of one sample that are read into memory."""
MOST_MEMBERS = 65_536
"""The most members of one sample."""

EMPTY_SHARD = FindingKind(
    "empty-shard",
    Severity.ERROR,
    "A shard is a file of no bytes, or holds no sample.",
    "Write or copy the shard again, or delete it if it was not meant to hold anything.",
)
CUT_SHARD = FindingKind(
    "cut-shard",
    Severity.ERROR,
    "A shard ends early, so samples are missing from it.",
    "Write or copy the shard again. A broken-off copy or a full disk is the usual cause.",
)
DAMAGED_SHARD = FindingKind(
    "damaged-shard",
    Severity.ERROR,
    "A shard's headers, offsets or compressed stream are damaged. What follows the damage cannot be read.",
    "Write or copy the shard again.",
)
SHARD_OVER_LIMIT = FindingKind(
    "shard-over-limit",
    Severity.ERROR,
    "A header, a name or a sample in a shard is beyond the limits that docs/reading.md states.",
    "If the shard is not damaged, split the sample or shorten the name.",
    skippable=True,
)
SHARD_CHANGED = FindingKind(
    "shard-changed",
    Severity.ERROR,
    "A shard no longer holds the bytes that its index or manifest describes.",
    "If it was rewritten, open the dataset again. If not, run `shardwright validate` on it.",
)


class Entry(NamedTuple):
    name: str
    kind: str
    """`file`, `folder`, `symlink`, `hardlink`, `device` or `other`."""
    offset: int
    size: int
    ends_sample: bool = False
    """Set by formats that know where a sample ends without seeing the next."""


class Archive(ABC):
    """Damage raises `DataError`, after the entries that came before it."""

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """In stored order. Reading an entry before asking for the next never needs a seek backwards."""

    @abstractmethod
    def check_end(self) -> None:
        """Check what follows the last entry."""

    @abstractmethod
    def read(self, offset: int, size: int) -> bytearray:
        """The file that an entry with this offset and size stands for."""

    def read_part(self, offset: int, size: int, start: int, length: int) -> bytearray:
        """Some bytes of that file. Formats override this to read only those."""
        return self.read(offset, size)[start : start + length]
