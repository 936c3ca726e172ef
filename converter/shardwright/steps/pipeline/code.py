"""A user's function as a small value that reaches any worker, with a digest that follows its edits."""

from __future__ import annotations

import importlib
import inspect
import pickle
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

from shardwright.model.findings import UsageError
from shardwright.steps.pipeline.imports import Module, imported_names, is_library, reachable
from shardwright.steps.pipeline.shipped import import_shipped
from shardwright.steps.pipeline.watched import Watched, require_current, watched

_lock = threading.RLock()
_loaded: dict[tuple[str, str], Any] = {}
_checked: set[str] = set()


class Code(ABC):
    name: str
    """The function's own name."""
    imports: Watched
    """The user's modules that do not travel with it."""

    @property
    @abstractmethod
    def digest(self) -> str: ...

    @property
    def identity(self) -> str:
        """Equal only where one loaded copy can serve both."""
        return self.digest

    @abstractmethod
    def spelled(self, path_text: Callable[[Path], str]) -> str:
        """As `--step` takes it."""

    @abstractmethod
    def _load(self) -> Any: ...

    def load(self, *, to_call: bool = True) -> Any:
        """Once in each process, so that a model which the code keeps in a global is loaded once."""
        with _lock:
            if (key := (self.identity, self.name)) not in _loaded:
                _loaded[key] = self._load()
            if to_call and self.identity not in _checked:
                require_current(self.imports)
                _checked.add(self.identity)
            return _loaded[key]


@dataclass(frozen=True)
class FileCode(Code):
    """A function of a Python file, which travels as text with the modules beside it that it imports."""

    path: Path
    name: str
    shipped: tuple[Module, ...]
    """The file itself comes first."""
    imports: Watched

    @classmethod
    def read(cls, path: Path, name: str) -> FileCode:
        path = path.absolute()
        own = Module(path.stem.replace(".", "_"), path, source=path.read_bytes(), is_beside=True)

        def find() -> FileCode:
            modules = reachable(imported_names(own.source, ""), path.parent)
            beside = (one for one in modules if one.is_beside and one.name != own.name)
            return cls(path, name, (own, *beside), watched(one for one in modules if not one.is_beside))

        # The file may add to the import path.
        find().load(to_call=False)
        return find()

    @cached_property
    def digest(self) -> str:
        return _digest(self.path.name, [(one.name, one.source) for one in self.shipped], self.imports)

    @cached_property
    def identity(self) -> str:
        # The code may open files beside itself.
        return _digest(self.path, self.digest)

    def spelled(self, path_text: Callable[[Path], str]) -> str:
        return f"{path_text(self.path)}:{self.name}"

    def _load(self) -> Any:
        module = import_shipped(f"shardwright_step_{self.identity}", self.shipped, self.shipped[0].name)
        return _attribute(module, self.name, self.path.name)


@dataclass(frozen=True)
class InstalledCode(Code):
    """A function of a package, which the workers must have too."""

    module: str
    name: str
    expected: str
    imports: Watched

    @classmethod
    def find(cls, module: str, name: str) -> InstalledCode:
        _attribute(found := importlib.import_module(module), name, module)
        return cls(module, name, _digest_of_files(found), watched(reachable([module])))

    @cached_property
    def digest(self) -> str:
        return _digest(self.expected, self.imports)

    def spelled(self, path_text: Callable[[Path], str]) -> str:
        return f"{self.module}:{self.name}"

    def _load(self) -> Any:
        module = importlib.import_module(self.module)
        if _digest_of_files(module) != self.expected:
            raise ImportError(f"the worker has another version of {self.module}")
        if (
            vars(module).setdefault("__shardwright__", {}).setdefault(self.name, self.expected)
            != self.expected
        ):
            raise ImportError(f"{self.module} was edited after this process imported it; restart the process")
        return getattr(module, self.name)


@dataclass(frozen=True)
class PickledCode(Code):
    """A callable from Python. The user's own code travels by value, with the values that it refers to."""

    name: str
    pickled: bytes
    expected: str
    file: Path | None
    """Where `--step` could find it, if anywhere."""
    imports: Watched

    @classmethod
    def of(cls, function: Callable[..., Any]) -> PickledCode:
        from shardwright.steps.pipeline.pickling import pickled

        inner = function.func if isinstance(function, partial) else function
        name, module = getattr(inner, "__name__", type(inner).__name__), inspect.getmodule(inner)
        try:
            data, essence, modules, imports = pickled(function, module)
        except Exception as error:
            raise UsageError(f"The step {name} cannot be sent to the workers: {error}") from error
        file = getattr(module, "__file__", None)
        package = _digest_of_files(module) if module and file and is_library(file) else None
        digest = _digest(xxhash.xxh3_128_digest(essence), watched(reachable(modules | imports)), package)
        is_named = module and module.__name__ != "__main__" and vars(module).get(name) is function
        return cls(name, data, digest, Path(file) if file and is_named else None, watched(reachable(imports)))

    @property
    def digest(self) -> str:
        return self.expected

    @cached_property
    def identity(self) -> str:
        # Code that was only moved has the same digest, but fails on other lines.
        return _digest(self.expected, xxhash.xxh3_128_digest(self.pickled))

    def spelled(self, path_text: Callable[[Path], str]) -> str:
        return f"{path_text(self.file)}:{self.name}" if self.file else f"<{self.name}, given from Python>"

    def _load(self) -> Any:
        return pickle.loads(self.pickled)


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def _attribute(module: ModuleType, name: str, shown: str) -> Any:
    if not callable(found := getattr(module, name, None)):
        own = (n for n, one in vars(module).items() if inspect.isfunction(one) and not n.startswith("_"))
        raise UsageError(f"{shown} has no function {name!r}. It has: {', '.join(own) or 'none'}.")
    return found


def _digest_of_files(module: ModuleType) -> str:
    """Of the package's Python files, since a function's helpers may lie in any of them."""
    top = sys.modules[module.__name__.partition(".")[0]]
    files = [file for folder in getattr(top, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    digest = xxhash.xxh3_128(module.__name__.encode())
    for file in files or filter(None, [getattr(module, "__file__", None)]):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()
