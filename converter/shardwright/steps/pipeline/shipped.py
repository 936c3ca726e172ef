"""Imports files that travelled as text, under private names, so that a worker never runs an older edit."""

from __future__ import annotations

import builtins
import importlib
import sys
from collections.abc import Iterable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from shardwright.steps.pipeline.imports import Module


def import_shipped(package: str, modules: Iterable[Module], name: str) -> ModuleType:
    """One of `modules`, which all become members of a package with this name."""
    if package not in sys.modules:
        sys.meta_path.insert(0, _Importer(package, modules))
    return importlib.import_module(f"{package}.{name}")


class _Importer(MetaPathFinder, Loader):
    def __init__(self, package: str, modules: Iterable[Module]) -> None:
        self._package = package
        self._modules = {package: Module("", None)} | {f"{package}.{one.name}": one for one in modules}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=str(module.file) if module.file else None)
        spec.has_location = module.file is not None
        if module.folders or not module.file:
            # What did not travel, such as a compiled extension, is still looked for on the disk.
            spec.submodule_search_locations = list(map(str, module.folders))
        return spec

    def exec_module(self, module: ModuleType) -> None:
        own = self._modules[module.__name__]
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(own.source, str(own.file), "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        if level or (top := f"{self._package}.{name.partition('.')[0]}") not in self._modules:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top]
