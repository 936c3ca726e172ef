"""What each member of a sample is, so that no other code has to guess it from a name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

from shardwright.model.findings import UsageError

VERTICES = "vertices.npy"
FACES = "faces.npy"
POINTS = "pcd.npy"
NORMALS = "normals.npy"
COLORS = "colors.npy"
VERTEX_COLORS = "vertex_colors.npy"
LABELS = "json"
SHAPE_MEMBERS = (VERTICES, FACES, POINTS)


class Role(StrEnum):
    """What a member's values mean, and so what becomes of them when the shape is moved or scaled."""

    POSITION = "position"
    """x, y and z in the shape's frame. They move and scale with it."""
    DIRECTION = "direction"
    """Such as normals. Moving and scaling leave them alone."""
    LENGTH = "length"
    """Such as a signed distance. It scales with the shape."""
    LOG_LENGTH = "log_length"
    """The logarithm of a length, such as the size of a Gaussian splat."""
    INDEX = "index"
    """Row numbers of another member."""
    ATTRIBUTE = "attribute"
    """Independent of the shape's place and size, such as a colour or a class."""
    BAKED = "baked"
    """Tied to the shape's frame in a way that cannot be updated, such as a depth map."""
    FILE = "file"
    """Not an array, such as JSON, text or a picture."""
    UNKNOWN = "unknown"
    """Numbers that nobody has described."""


@dataclass(frozen=True, slots=True)
class MemberSpec:
    """The description of one member."""

    roles: str | Sequence[str] = (Role.ATTRIBUTE,)
    """One role for the whole member, or one for each column."""
    rows: str | None = None
    """The member with which it has a row in common for each row, such as `pcd.npy` for colours."""
    dtype: str | None = None
    shape: tuple[int | None, ...] | None = None
    """None stands for a length that varies."""
    indexes: str | None = None
    """The member whose rows it numbers, such as `vertices.npy` for faces."""
    of_mesh: bool = False
    """Whether it was derived from the mesh, so that it is out of date once the mesh is replaced."""
    classes: Sequence[str] | None = None
    """For class numbers, the name of each, from 0."""

    def __post_init__(self) -> None:
        try:
            roles = tuple(map(Role, [self.roles] if isinstance(self.roles, str) else self.roles))
        except (ValueError, TypeError):
            raise UsageError(f"{self.roles!r} are not roles. The roles are {', '.join(Role)}.") from None
        if not roles or (len(roles) > 1 and roles.count(Role.POSITION) % 3):
            raise UsageError("Give one role, or one for each column, with three columns for each position.")
        object.__setattr__(self, "roles", roles)
        if self.shape is not None:
            object.__setattr__(self, "shape", tuple(self.shape))
        if (names := self.classes) is not None:
            if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
                raise UsageError(
                    f'classes must be a list of names, such as ["floor", "wall"], not {names!r}.'
                )
            object.__setattr__(self, "classes", tuple(names))

    def has(self, *roles: Role) -> bool:
        return any(role in self.roles for role in roles)

    def columns(self, role: Role, count: int) -> list[int]:
        """Which of `count` columns have this role."""
        roles = list(self.roles) * count if len(self.roles) == 1 else self.roles
        return [column for column, own in enumerate(roles) if own == role]

    def merged(self, other: MemberSpec) -> MemberSpec:
        """What holds for the samples of both."""
        if self == other:
            return self
        shape = None
        if self.shape is not None and other.shape is not None and len(self.shape) == len(other.shape):
            shape = tuple(a if a == b else None for a, b in zip(self.shape, other.shape, strict=True))
        return MemberSpec(
            self.roles if self.roles == other.roles else Role.UNKNOWN,
            self.rows if self.rows == other.rows else None,
            self.dtype if self.dtype == other.dtype else None,
            shape,
            self.indexes if self.indexes == other.indexes else None,
            self.of_mesh or other.of_mesh,
            self.classes if self.classes == other.classes else None,
        )

    def to_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return {name: value for name, value in fields.items() if value is not None and value is not False}

    def __str__(self) -> str:
        shape = None if self.shape is None else str(self.shape).replace("None", "n")
        facts = [" ".join(filter(None, [self.dtype, shape])), " + ".join(dict.fromkeys(self.roles))]
        return ", ".join(filter(None, [*facts, self.rows and f"a row for each of {self.rows}"]))


class Schema(Mapping[str, MemberSpec]):
    """The members of a dataset's samples, by suffix, in the order of writing. It never changes."""

    def __init__(self, members: Mapping[str, MemberSpec] | None = None, *, is_open: bool = False) -> None:
        self._members = dict(members or {})
        self.is_open = is_open
        """Whether samples may have further members, which only reading them or running a function shows."""
        self.shared_rows = [(suffix, spec.rows) for suffix, spec in self._members.items() if spec.rows]
        self._hash: int | None = None

    def __getitem__(self, suffix: str) -> MemberSpec:
        return self._members[suffix]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and (self._members, self.is_open) == (other._members, other.is_open)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self._members.items()))
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        # Text hashes differ between processes.
        return vars(self) | {"_hash": None}

    def __repr__(self) -> str:
        return "Schema(" + "".join(f"\n  {suffix}: {spec}" for suffix, spec in self.items()) + "\n)"

    def with_members(self, members: Mapping[str, MemberSpec], *, is_open: bool = False) -> Schema:
        return Schema(labels_last(self._members | dict(members)), is_open=self.is_open or is_open)

    def with_changes(self, suffix: str, **changes: Any) -> Schema:
        return self.with_members({suffix: replace(self[suffix], **changes)})

    def only(self, suffixes: Iterable[str]) -> Schema:
        kept = set(suffixes)
        return Schema({name: spec for name, spec in self.items() if name in kept}, is_open=self.is_open)

    def described(self) -> Schema:
        return self.only(suffix for suffix, spec in self.items() if spec != UNDESCRIBED)

    def sharing_rows(self, suffix: str) -> list[str]:
        """This member, and all that must lose or gain a row when it does."""
        sharing = [suffix] if suffix in self else []
        for owner in sharing:
            sharing += [name for name, spec in self.items() if spec.rows == owner and name not in sharing]
        return sharing

    def with_role(self, *roles: Role) -> list[str]:
        return [suffix for suffix, spec in self.items() if spec.has(*roles)]

    def require(self, step: str, *suffixes: str) -> None:
        """Refuse a step whose input the samples cannot have."""
        for suffix in suffixes:
            if suffix not in self and not self.is_open:
                raise UsageError(f"{step} needs {suffix}, and the samples have only {', '.join(self)}.")

    def merged(self, other: Schema) -> Schema:
        both = {name: spec.merged(other[name]) for name, spec in self.items() if name in other}
        return self if self == other else self.with_members(other._members | both, is_open=other.is_open)

    def to_json(self) -> dict[str, Any]:
        return {suffix: spec.to_json() for suffix, spec in self.items()}

    @classmethod
    def from_json(cls, members: Mapping[str, Any]) -> Schema:
        schema = cls({suffix: MemberSpec(**fields) for suffix, fields in members.items()})
        hash(schema)  # Raises `TypeError` for a record that holds lists where names belong.
        return schema


def choose_members(
    wanted: Sequence[str], available: Iterable[str], *, strict: bool = True
) -> tuple[str, ...]:
    """The suffixes that names mean: `pcd` stands for `pcd.npy`, and `*.npy` is a glob.

    With `strict`, a name that means none of them is a wrong call.
    """
    if not wanted:
        raise UsageError("--members needs at least one name, such as pcd,json.")
    suffixes, chosen = list(available), set()
    for name in wanted:
        matches = [name] if name in suffixes else [s for s in suffixes if s.startswith(f"{name}.")]
        matches = matches or [s for s in suffixes if fnmatchcase(s, name) or fnmatchcase(f".{s}", name)]
        if strict and suffixes and not matches:
            raise UsageError(f"There is no member {name!r}. The samples have {', '.join(suffixes[:20])}.")
        chosen.update(matches)
    return tuple(suffix for suffix in suffixes if suffix in chosen)


def labels_last(members: dict[str, Any]) -> dict[str, Any]:
    if LABELS in members:
        members[LABELS] = members.pop(LABELS)
    return members


POSITIONS = MemberSpec(Role.POSITION, dtype="float32", shape=(None, 3))
MESH = {
    VERTICES: POSITIONS,
    FACES: MemberSpec(Role.INDEX, dtype="int32", shape=(None, 3), indexes=VERTICES),
}
POINT_NORMALS = MemberSpec(Role.DIRECTION, POINTS, "float32", (None, 3))
FILE = MemberSpec(Role.FILE)
UNDESCRIBED = MemberSpec(Role.UNKNOWN)
"""For a member of which only the name is known."""
