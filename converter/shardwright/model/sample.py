"""A sample on its way into a shard, and how its id becomes a key."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.schema import Schema, labels_last
from shardwright.model.wording import counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from shardwright.geometry.paint import Paint

NORMALIZATION = "normalization"
"""The label in which `--normalize` records its transform."""

ORIGIN = "origin"
"""The label that holds what was subtracted from far-off positions, unless they are normalized."""

SOURCE_ID = "source_id"
"""The column that says which of the source's samples a part was made from."""

QUALITY_COLUMNS = (
    *("inside_out", "flipped_faces", "self_intersecting_faces", "sliver_faces"),
    *("largest_component_share", "stray_vertices", "flatness"),
)
"""The columns that the step `quality` adds."""

Member: TypeAlias = "bytes | bytearray | memoryview | NDArray[Any]"
"""A member's bytes, or a C-ordered array that stands for its .npy file."""

# A dot would end the key early, a slash would make a folder, and Hugging Face skips a leading `__`.
# A percent sign is escaped only where it would read as an escape, so that ordinary ids stay as they are.
_ESCAPED = r"2[EF5]|5[CF]|[01][0-9A-F]|7F"
_NEEDS_ESCAPE = re.compile(rf"[./\\\x00-\x1f\x7f]|^_(?=_)|%(?={_ESCAPED})")
# Only what `key_for` writes, so that other people's keys `100%` and `100%25` stay two.
_ESCAPE = re.compile(rf"%(?:2[EF]|5C|[01][0-9A-F]|7F|25(?={_ESCAPED}))|^%5F(?=_)")

LACKS_MEMBER = FindingKind(
    "lacks-member",
    Severity.ERROR,
    "A step needs an array that a sample does not have.",
    "Give the sample that member, or leave it out with --on-error skip.",
    skippable=True,
)
ROW_MISMATCH = FindingKind(
    "row-mismatch",
    Severity.ERROR,
    "An array with a row for each point, vertex or face has another number of rows than there are of those.",
    "Mend the array. If it is not meant to share those rows, declare it (see docs/steps.md).",
    skippable=True,
)

_NO_SCHEMA = Schema()


@dataclass(slots=True)
class Sample:
    """A sample between its source and its shard.

    Steps replace members and never write into them, since arrays may be views of a file's bytes.
    """

    id: str
    key: str
    members: dict[str, Member]
    """By suffix, in the order of writing."""
    labels: dict[str, Any] = field(default_factory=dict)
    """The fields of its JSON other than `id`. Change them with `set_label`."""
    geometry: dict[str, Any] | None = None
    """Its geometry columns, once they are known."""
    schema: Schema = _NO_SCHEMA
    """It may name members that this sample lacks. A reader that leaves it out gets its catalog's."""
    columns: dict[str, Any] = field(default_factory=dict)
    """Further columns of the sample table: booleans, numbers or text."""
    findings: list[Finding] = field(default_factory=list)
    """Warnings and notes. A note is about the whole dataset, and is shown once, unless it names a sample."""
    file: str | None = None
    """The file that findings about it name, if it came from one."""
    origin: tuple[float, float, float] | None = None
    """What the reader subtracted from far-off positions, which the JSON will record."""
    paint: Paint | None = None
    """The colours and textures of its faces, for steps to look up. They are not written."""
    cloud_edited_by: str | None = None
    """A step that changed the drawn cloud in a way that drawing it again would lose."""
    new_labels: dict[str, Any] = field(default_factory=dict)
    """Labels that its JSON does not hold yet. They are encoded once, after the last step."""
    cache: dict[str, Any] = field(default_factory=dict)
    """What steps share, such as a tree over the triangles. It is emptied when the mesh changes or moves."""

    def array(self, suffix: str) -> NDArray[Any]:
        member: Any = self.members.get(suffix)
        if not hasattr(member, "dtype"):
            raise LACKS_MEMBER.error("the sample has no such array", member=suffix)
        array: NDArray[Any] = member
        return array

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {suffix: self.array(suffix) for suffix, one in self.members.items() if hasattr(one, "dtype")}

    def put(self, members: Mapping[str, Member]) -> None:
        """Add or replace members. New ones go before the JSON."""
        is_new = not members.keys() <= self.members.keys()
        self.members.update(members)
        if is_new:
            labels_last(self.members)

    def set_label(self, name: str, value: Any) -> None:
        self.labels[name] = self.new_labels[name] = value

    def take_rows(self, suffix: str, rows: NDArray[Any]) -> None:
        """Keep these rows of a member, and of all that share its rows."""
        if mismatches := self.row_mismatches():
            raise DataError(mismatches)
        for name in dict.fromkeys([suffix, *self.schema.sharing_rows(suffix)]):
            if name in self.members:
                self.members[name] = self.array(name).take(rows, axis=0)

    def row_mismatches(self) -> list[Finding]:
        findings = []
        for suffix, rows in self.schema.shared_rows:
            if suffix in self.members and rows in self.members:
                own, other = (_shape(self.members[name]) for name in (suffix, rows))
                if own is not None and other and own[:1] != other[:1]:
                    cause = f"it has {counted(own[0] if own else 0, 'row')}, and {rows} has {other[0]:,}"
                    findings.append(ROW_MISMATCH.finding(cause, member=suffix))
        return findings

    def part(self, name: str) -> Sample:
        """A copy with the id `ID/name`, for a step that makes several samples of one."""
        part_id = f"{self.id}/{name}"
        return replace(
            self,
            id=part_id,
            key=key_for(part_id),
            members=dict(self.members),
            labels=dict(self.labels),
            columns={SOURCE_ID: self.id} | self.columns,
            findings=list(self.findings),
            new_labels=self.new_labels | {"id": part_id},
            cache={},
        )


def _shape(member: Any) -> tuple[int, ...] | None:
    """A memoryview has a shape too, but that is of the file's bytes."""
    return member.shape if hasattr(member, "dtype") else None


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
