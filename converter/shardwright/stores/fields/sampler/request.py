"""The fields and the window that are asked for, checked against the store."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.reading.loader.ranks import whole_number
from shardwright.stores.fields.format.store import FieldStore

SURFACE = 0

_FIELD_FORM = "[name, [], levels, token counts, token size], then optionally [] and 'global' or 'local'"
_LARGEST = 2**31


class Window(NamedTuple):
    """Its sides in grid points."""

    steps: int
    rows: int
    columns: int
    stride: int

    @property
    def reach(self) -> int:
        """How many of the store's steps lie before its last one."""
        return (self.steps - 1) * self.stride


class Layer(NamedTuple):
    """One field on one level."""

    level: float
    data: str
    statistics: str | None
    position: tuple[int, ...]
    """Along the arrays' field and level axes."""


class Field(NamedTuple):
    name: str
    layers: tuple[Layer, ...]
    tokens: tuple[int, ...]
    token_size: tuple[int, ...]
    is_local: bool


def numbers(name: str, value: object, form: str, *, width: int | None = None) -> NDArray[np.float64]:
    """An argument that is one or more finite numbers, as a flat array, or as rows of `width`."""
    try:
        array = np.array(list(value) if isinstance(value, Iterable) else value, np.float64, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0)
    array = np.atleast_2d(array) if width else array
    is_shaped = array.shape[1:] == ((width,) if width else ()) and array.size
    if isinstance(value, str | bytes) or not is_shaped or not np.all(abs(array) < _LARGEST):
        raise UsageError(f"{name} must be {form}, not {value!r:.200}.")
    return array


def counts(name: str, value: object, form: str, length: int, *, least: int = 1) -> tuple[int, ...]:
    array = numbers(name, value, form)
    if len(array) != length or np.any(array % 1) or array.min() < least:
        raise UsageError(f"{name} must be {form}, not {value!r:.200}.")
    return tuple(map(int, array))


def read_window(store: FieldStore, n_size: Sequence[float], time_sampling: int) -> Window:
    grid, form = store.grid, "(steps, degrees of latitude, degrees of longitude)"
    sizes = numbers("n_size", n_size, form)
    if len(sizes) != 3:
        raise UsageError(f"n_size must be {form}, not {n_size!r}.")
    points = sizes / (1, *grid.res)
    if points.min() < 0.5 or np.any(abs(points - points.round()) > 1e-3):
        raise UsageError(
            f"n_size {_by(sizes)} is {_by(points)} points, and each must be a whole number above 0. "
            f"The grid of {store.name} has steps of {_by(grid.res)} degrees."
        )
    steps, rows, columns = map(int, points.round())
    window = Window(steps, rows, columns, whole_number("time_sampling", time_sampling, least=1))
    if window.reach >= len(grid.times):
        raise UsageError(
            f"A window of {steps} steps with time_sampling={window.stride} spans {window.reach + 1} steps, "
            f"but {store.name} has {grid.describe_times()}."
        )
    if rows > len(grid.lats) or columns > len(grid.lons):
        raise UsageError(
            f"A window of {rows} x {columns} points does not fit: {store.name} has {grid.describe_area()}."
        )
    return window


def read_fields(store: FieldStore, fields: Sequence[Any], window: Window, normalize: bool) -> list[Field]:
    if not isinstance(fields, list | tuple) or not fields:
        raise UsageError(f"fields must be a list with a list for each field: {_FIELD_FORM}.")
    return [_read_field(store, entry, window, normalize) for entry in fields]


def _read_field(store: FieldStore, entry: Any, window: Window, normalize: bool) -> Field:
    if not isinstance(entry, list | tuple) or len(entry) < 5 or not isinstance(entry[0], str):
        raise UsageError(f"Each entry of fields must be {_FIELD_FORM}, not {entry!r:.200}.")
    name, form = entry[0], "three whole numbers above 0, for time, rows and columns"
    levels = numbers(f"The levels of {name!r}", entry[2], "a list of numbers, with 0 for the surface")
    tokens = counts(f"The token counts of {name!r}", entry[3], form, 3)
    size = counts(f"The token size of {name!r}", entry[4], form, 3)
    is_local = _is_local(name, entry[6] if len(entry) > 6 else "global")
    layers = tuple(_find_layer(store, name, level, is_local, normalize) for level in levels.tolist())
    if (covered := tuple(map(math.prod, zip(tokens, size, strict=True)))) != window[:3]:
        raise UsageError(
            f"{_by(tokens)} tokens of {_by(size)} points make {_by(covered)} points for {name!r}, but n_size "
            f"makes {_by(window[:3])} on a grid of {_by(store.grid.res)} degrees."
        )
    return Field(name, layers, tokens, size, is_local)


def _is_local(name: str, kind: object) -> bool:
    if kind not in ("global", "local"):
        warnings.warn(
            f"The normalisation of {name!r} is {kind!r}, not 'global' or 'local'. "
            "As in AtmoRep, it is taken as 'local'.",
            stacklevel=2,
        )
    return kind != "global"


def _find_layer(store: FieldStore, name: str, level: float, is_local: bool, normalize: bool) -> Layer:
    index: tuple[int, ...]
    if level == SURFACE and name in store.surface_fields:
        suffix, index = "_sfc", (store.surface_fields.index(name),)
    elif level != SURFACE and name in store.fields and level in store.levels:
        suffix, index = "", (store.fields.index(name), store.levels.index(level))
    else:
        levels = ", ".join(f"{each:g}" for each in store.levels) or "none"
        raise UsageError(
            f"{store.name} has no field {name!r} on level {level:g}. "
            f"On the levels {levels} it has: {', '.join(store.fields) or 'nothing'}. "
            f"At the surface, level 0, it has: {', '.join(store.surface_fields) or 'nothing'}."
        )
    statistics = f"normalization/{'norm' if is_local else 'global_norm'}{suffix}" if normalize else None
    layer = Layer(level, f"data{suffix}", statistics, index)
    for path in filter(None, (layer.data, layer.statistics)):
        store.reader(path)
    return layer


def _by(sizes: Iterable[float]) -> str:
    return " x ".join(f"{size:g}" for size in sizes)
