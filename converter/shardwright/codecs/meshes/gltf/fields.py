"""The fields of glTF's JSON, checked as they are used."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.mesh import DAMAGED_MESH

Fields = dict[str, Any]
_Value = TypeVar("_Value")


def checked(value: Any, name: str, kind: type[_Value]) -> _Value:
    """A value of this type. Integers are never negative in glTF, and may be written as `1.0`."""
    if type(value) is kind and (kind is not int or 0 <= value < 2**53):  # type: ignore[operator]
        return value
    if kind is int and type(value) is float and value.is_integer():
        return checked(int(value), name, kind)
    raise DAMAGED_MESH.error(f"the glTF field `{name}` is {'missing' if value is None else 'invalid'}")


def field(owner: Fields, name: str, kind: type[_Value], default: _Value | None = None) -> _Value:
    return checked(owner.get(name, default), name, kind)


def objects(owner: Fields, name: str) -> list[Fields]:
    items = field(owner, name, list, [])
    return items if set(map(type, items)) <= {dict} else [checked(item, name, dict) for item in items]


def extension(owner: Fields, name: str) -> Fields:
    """The extension's fields, which are none if the owner does not use it."""
    return field(field(owner, "extensions", dict), name, dict, {}) if "extensions" in owner else {}


def numbers(owners: Sequence[Fields], name: str, default: Sequence[float]) -> NDArray[np.float64]:
    """A row for each owner, of as many finite numbers as the default has."""
    table = np.tile(np.array(default, np.float64), (len(owners), 1))
    given = [row for row, owner in enumerate(owners) if name in owner]
    lists = [owners[row][name] for row in given]
    if set(map(type, lists)) <= {list} and set(map(len, lists)) <= {len(default)}:
        values = list(chain.from_iterable(lists))
        with suppress(OverflowError):
            if set(map(type, values)) <= {int, float}:
                table[given] = np.array(values, np.float64).reshape(len(given), len(default))
                if (np.abs(table) < 1e300).all():
                    return table
    raise DAMAGED_MESH.error(f"the glTF field `{name}` is not {len(default)} finite numbers")
