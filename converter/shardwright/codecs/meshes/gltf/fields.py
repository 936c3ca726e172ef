"""The fields of glTF's JSON, checked as they are used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from shardwright.codecs.meshes.mesh import DAMAGED_MESH

Fields = dict[str, Any]
_Value = TypeVar("_Value")


def checked(value: Any, name: str, kind: type[_Value]) -> _Value:
    """A value of this type. Integers are never negative in glTF, and may be written as `1.0`."""
    if kind is int and type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 2**53):
        raise DAMAGED_MESH.error(f"the glTF field `{name}` is {'missing' if value is None else 'invalid'}")
    return value


def field(owner: Fields, name: str, kind: type[_Value], default: _Value | None = None) -> _Value:
    return checked(owner.get(name, default), name, kind)


def objects(owner: Fields, name: str) -> list[Fields]:
    return [checked(item, name, dict) for item in field(owner, name, list, [])]


def extension(owner: Fields, name: str) -> Fields:
    """The extension's fields, which are none if the owner does not use it."""
    return field(field(owner, "extensions", dict), name, dict, {}) if "extensions" in owner else {}


def numbers(owner: Fields, name: str, default: Sequence[float]) -> Sequence[float]:
    """As many finite numbers as the default has."""
    if name not in owner:
        return default
    values = field(owner, name, list)
    if len(values) != len(default) or not all(type(v) in (int, float) and abs(v) < 1e300 for v in values):
        raise DAMAGED_MESH.error(f"the glTF field `{name}` is not {len(default)} finite numbers")
    return values
