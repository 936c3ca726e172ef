"""A sample on its way into a shard, and how its id becomes a key."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from urllib.parse import unquote

if TYPE_CHECKING:
    from numpy.typing import NDArray

VERTICES = "vertices.npy"
FACES = "faces.npy"
POINTS = "pcd.npy"
NORMALS = "normals.npy"
LABELS = "json"
NORMALIZATION = "normalization"
"""The label in which `--normalize` records its transform."""

Member: TypeAlias = "bytes | bytearray | memoryview | NDArray[Any]"
"""A member's bytes, or a C-ordered array that stands for its .npy file."""

# A dot would end the key early, a slash would make a folder, and Hugging Face skips a leading `__`.
# A percent sign is escaped only where it would read as an escape, so that ordinary ids stay as they are.
_ESCAPED = r"2[EF5]|5[CF]|[01][0-9A-F]|7F"
_NEEDS_ESCAPE = re.compile(rf"[./\\\x00-\x1f\x7f]|^_(?=_)|%(?={_ESCAPED})")
# Only what `key_for` writes, so that other people's keys `100%` and `100%25` stay two.
_ESCAPE = re.compile(rf"%(?:2[EF]|5C|[01][0-9A-F]|7F|25(?={_ESCAPED}))|^%5F(?=_)")


@dataclass(slots=True)
class Sample:
    id: str
    key: str
    members: dict[str, Member]
    """By suffix, in the order of writing."""
    labels: dict[str, Any] = field(default_factory=dict)
    """The fields of its JSON other than `id`."""
    geometry: dict[str, Any] | None = None
    """Its geometry columns, where the source already knows them."""


class MemberSize(NamedTuple):
    size: int
    """As a file, with its .npy header."""
    shape: tuple[int, ...] | None = None
    """Set for arrays."""
    dtype: str | None = None


class MemberRecord(NamedTuple):
    """Where a member's bytes lie in its shard, counted before any compression of the shard."""

    suffix: str
    offset: int
    size: int
    xxh3: int | None = None
    """XXH3-64 of the member as a file, with its .npy header whatever the shard format stores."""


def key_for(sample_id: str) -> str:
    """The key under which every WebDataset reader keeps this sample in one piece."""
    return _NEEDS_ESCAPE.sub(lambda match: f"%{ord(match[0]):02X}", sample_id)


def id_for(key: str) -> str:
    """The inverse of `key_for`."""
    return _ESCAPE.sub(lambda match: unquote(match[0]), key)
