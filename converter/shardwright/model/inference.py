"""A schema for members that nobody has described: the one place that guesses from names and lengths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from shardwright.model.schema import (
    FACES,
    FILE,
    NORMALS,
    POINTS,
    UNDESCRIBED,
    VERTICES,
    MemberSpec,
    Role,
    Schema,
)

# These may hold positions, which no step can reach inside them.
_SHAPE_FILES = frozenset({"npz", "obj", "off", "ply", "stl", "glb", "gltf", "xyz", "pcd", "las", "laz"})
_CLOUD_WORDS = ("pcd", "point", "cloud", "xyz", "vert", "pos", "coord", "lidar")
_ATTRIBUTE_WORDS = ("color", "colour", "rgb", "intensity", "label", "segment", "instance", "mask")
MOST_COLUMNS = 16
"""A last axis up to this long holds coordinates or channels. A longer one may be a width or a duration."""


class ArrayType(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


Types = Mapping[str, ArrayType | None]
"""One sample's members. None stands for one that is no array."""


def types_of(values: Mapping[str, Any]) -> dict[str, ArrayType | None]:
    return {
        suffix: ArrayType(dtype_name(value.dtype), value.shape) if hasattr(value, "dtype") else None
        for suffix, value in values.items()
    }


@lru_cache(maxsize=256)
def dtype_name(dtype: Any) -> str:
    """The width of a text dtype follows the longest value, so it is left out."""
    return {"U": "str", "S": "bytes"}.get(dtype.kind) or str(dtype)


def infer_schema(samples: Iterable[Types]) -> Schema:
    """An array shares the rows of a cloud or mesh if it is as long as that in most of these samples."""
    schema, votes = Schema(), dict[str, Counter[str | None]]()
    for types in samples:
        own = {suffix: infer_member(suffix, types) for suffix in types}
        schema = schema.merged(Schema(own))
        for suffix, spec in own.items():
            votes.setdefault(suffix, Counter({None: 0}))[spec.rows] += 1
    return Schema(
        {name: replace(spec, rows=votes[name].most_common(1)[0][0]) for name, spec in schema.items()}
    )


def completed(schema: Schema, types: Types) -> Schema:
    """`schema`, with a guess for each of a sample's members that it lacks."""
    unknown = {
        suffix: infer_member(suffix, types)
        for suffix in types
        if schema.get(suffix, UNDESCRIBED) == UNDESCRIBED
    }
    return schema.with_members(unknown) if unknown else schema


def infer_member(suffix: str, types: Types) -> MemberSpec:
    if (array := types[suffix]) is None:
        return MemberSpec(Role.BAKED) if suffix.rpartition(".")[2].lower() in _SHAPE_FILES else FILE
    name, (dtype, shape) = suffix.lower(), array
    columns = shape[1] if len(shape) == 2 and shape[1] <= MOST_COLUMNS else 0
    is_float, rows = dtype.startswith("float"), _rows_shared(suffix, types)
    if (vertices := suffix.replace("faces", "vertices")) != suffix and vertices in types and not is_float:
        return MemberSpec(Role.INDEX, None, dtype, shape, indexes=vertices)
    roles: list[Role] = [Role.UNKNOWN if is_float else Role.ATTRIBUTE]
    if "normal" in name and columns == 3:
        roles = [Role.DIRECTION]
    elif any(word in name for word in _ATTRIBUTE_WORDS):
        roles = [Role.ATTRIBUTE]
    elif suffix in (VERTICES, POINTS) or (columns >= 3 and any(word in name for word in _CLOUD_WORDS)):
        roles = [Role.POSITION] * 3 + [Role.UNKNOWN] * (columns - 3) if columns > 3 else [Role.POSITION]
    return MemberSpec(roles, rows, dtype, shape)


def _rows_shared(suffix: str, types: Types) -> str | None:
    if suffix in (VERTICES, FACES, POINTS) or not (own := types[suffix]) or not own.shape:
        return None
    owners = (VERTICES, POINTS, FACES) if suffix.startswith("vert") else (POINTS, VERTICES, FACES)
    alike = (name for name in owners if (other := types.get(name)) and other.shape[:1] == own.shape[:1])
    # Normals belong to something, so ones that fit nothing are held to the cloud and reported.
    return next(alike, POINTS if suffix == NORMALS and POINTS in types and own.shape[0] else None)
