"""Finds sources, steps and checks by name, and imports each only when it is asked for."""

from __future__ import annotations

import pkgutil
from difflib import get_close_matches
from functools import cached_property
from importlib import import_module
from typing import Any, Generic, TypeVar

from shardwright.model.findings import UsageError

_Kind = TypeVar("_Kind")


class Registry(Generic[_Kind]):
    """A built-in is a module of `packages` that has `SOURCE`, `STEP` or `CHECK`, and is named as the module.

    Other packages add theirs as entry points in `shardwright.sources`, `.steps` or `.checks`.
    """

    def __init__(self, base: type[Any], noun: str, *packages: str) -> None:
        self._base, self._noun, self._packages = base, noun, packages

    def get(self, name: str) -> type[_Kind]:
        if found := self._built_in(name) or self._plugin(name):
            return found
        known = sorted({*filter(self._built_in, self._modules), *self._entry_points})
        close = get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(known)}."
        raise UsageError(f"There is no {self._noun} called {name!r}. {hint}")

    def all(self) -> dict[str, type[_Kind]]:
        names = dict.fromkeys([*self._modules, *self._entry_points])
        return {name: found for name in names if (found := self._built_in(name) or self._plugin(name))}

    def _built_in(self, name: str) -> type[_Kind] | None:
        if name not in self._modules:
            return None
        return getattr(import_module(f"{self._modules[name]}.{name}"), self._noun.upper(), None)

    def _plugin(self, name: str) -> type[_Kind] | None:
        if (point := self._entry_points.get(name)) is None:
            return None
        try:
            found: type[_Kind] = point.load()
            if not (isinstance(found, type) and issubclass(found, self._base)):
                raise TypeError(f"it is no subclass of shardwright.{self._base.__name__}")
        except Exception as error:  # A plugin may fail in any way as it is imported.
            raise UsageError(
                f"The {self._noun} {name!r} ({point.value}) cannot be loaded: {error}. "
                "Mend or uninstall its package."
            ) from error
        return found

    @cached_property
    def _modules(self) -> dict[str, str]:
        """Each one's package."""
        paths = {package: import_module(package).__path__ for package in self._packages}
        return {one.name: package for package, path in paths.items() for one in pkgutil.iter_modules(path)}

    @cached_property
    def _entry_points(self) -> dict[str, Any]:
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=f"shardwright.{self._noun}s")}
