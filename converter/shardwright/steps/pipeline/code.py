"""A user's function as a small value that reaches any worker, with a digest that follows its edits."""

from __future__ import annotations

import ast
import builtins
import importlib
import inspect
import io
import pickle
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import xxhash

from shardwright.model.findings import UsageError
from shardwright.steps.pipeline.failures import is_library

_lock = threading.RLock()
_loaded: dict[tuple[str, str], Any] = {}


class Code(ABC):
    name: str
    """The function's own name."""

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

    def load(self) -> Any:
        """Once in each process, so that a model which the code keeps in a global is loaded once."""
        with _lock:
            if (key := (self.identity, self.name)) not in _loaded:
                _loaded[key] = self._load()
            return _loaded[key]


@dataclass(frozen=True)
class FileCode(Code):
    """A function of a Python file. The file travels as text, with the files beside it that it imports."""

    path: Path
    name: str
    sources: tuple[tuple[str, bytes], ...]

    @classmethod
    def read(cls, path: Path, name: str) -> FileCode:
        sources, waiting = {}, [path]
        while waiting:
            file = waiting.pop()
            sources[file.stem] = file.read_bytes()
            beside = (path.with_name(f"{module}.py") for module in _imports(sources[file.stem], file))
            waiting += [other for other in beside if other.stem not in sources and other.is_file()]
        return cls(path.absolute(), name, tuple(sorted(sources.items())))

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(repr((self.path.name, self.sources)).encode())

    @cached_property
    def identity(self) -> str:
        # The code may open files beside itself.
        return xxhash.xxh3_128_hexdigest(ascii((self.path, self.digest)).encode())

    def spelled(self, path_text: Callable[[Path], str]) -> str:
        return f"{path_text(self.path)}:{self.name}"

    def _load(self) -> Any:
        return _attribute(self._module(self.path.stem), self.name, self.path.name)

    def _module(self, stem: str) -> ModuleType:
        # Private names, so that a worker which outlives an edit never runs the old code.
        name = f"shardwright_step_{self.identity}_{stem}"
        if name not in sys.modules:
            sys.modules[name] = module = ModuleType(name)
            module.__file__ = str(self.path.with_name(f"{stem}.py"))
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            try:
                exec(
                    compile(dict(self.sources)[stem], module.__file__, "exec", dont_inherit=True),
                    vars(module),
                )
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]

    def _import(self, name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        if name not in dict(self.sources):
            return builtins.__import__(name, *arguments, **keywords)
        with _lock:
            return self._module(name)


@dataclass(frozen=True)
class InstalledCode(Code):
    """A function of a package, which the workers must have too."""

    module: str
    name: str
    expected: str

    @classmethod
    def find(cls, module: str, name: str) -> InstalledCode:
        return cls(module, name, _digest_of_files(importlib.import_module(module), name))

    @property
    def digest(self) -> str:
        return self.expected

    def spelled(self, path_text: Callable[[Path], str]) -> str:
        return f"{self.module}:{self.name}"

    def _load(self) -> Any:
        module = importlib.import_module(self.module)
        if _digest_of_files(module, self.name) != self.expected:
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

    @classmethod
    def of(cls, function: Callable[..., Any]) -> PickledCode:
        import cloudpickle

        class Digester(cloudpickle.Pickler):  # type: ignore[misc]
            persistent_id = staticmethod(_what_matters)

        inner = function.func if isinstance(function, partial) else function
        name, module = getattr(inner, "__name__", type(inner).__name__), inspect.getmodule(inner)
        try:
            with _by_value(module):
                pickled = cloudpickle.dumps(function)
                Digester(essence := io.BytesIO()).dump(function)
        except Exception as error:
            raise UsageError(f"The step {name} cannot be sent to the workers: {error}") from error
        is_named = module and module.__name__ != "__main__" and vars(module).get(name) is function
        file = Path(module.__file__) if module and is_named and getattr(module, "__file__", None) else None  # type: ignore[arg-type]
        return cls(name, pickled, xxhash.xxh3_128_hexdigest(essence.getvalue()), file)

    @property
    def digest(self) -> str:
        return self.expected

    def spelled(self, path_text: Callable[[Path], str]) -> str:
        return f"{path_text(self.file)}:{self.name}" if self.file else f"<{self.name}, given from Python>"

    def _load(self) -> Any:
        return pickle.loads(self.pickled)


def _imports(source: bytes, file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(source, file.name)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _attribute(module: ModuleType, name: str, shown: str) -> Any:
    if not callable(found := getattr(module, name, None)):
        own = (n for n, one in vars(module).items() if inspect.isfunction(one) and not n.startswith("_"))
        raise UsageError(f"{shown} has no function {name!r}. It has: {', '.join(own) or 'none'}.")
    return found


def _digest_of_files(module: ModuleType, name: str) -> str:
    """Of the package's Python files, since a function's helpers may lie in any of them."""
    _attribute(module, name, module.__name__)
    top = sys.modules[module.__name__.partition(".")[0]]
    files = [file for folder in getattr(top, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    digest = xxhash.xxh3_128(module.__name__.encode())
    for file in files or filter(None, [getattr(module, "__file__", None)]):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()


@contextmanager
def _by_value(home: ModuleType | None) -> Iterator[None]:
    """Workers may lack the user's modules: the function's own, and those that it takes names from."""
    import cloudpickle

    used = {home, *map(inspect.getmodule, vars(home).values())} if home else set()
    own = [one for one in used if one and not is_library(getattr(one, "__file__", None) or "<")]
    new = [one for one in own if one.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in new:
        with suppress(ValueError):
            cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in new:
            with suppress(ValueError):
                cloudpickle.unregister_pickle_by_value(module)


def _what_matters(value: Any) -> Any:
    """Stands in for what pickles differently in each process, or when code is only moved."""
    if type(value) is str:
        return value.encode(errors="surrogatepass")
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type) and value.__module__ != "builtins":
        own = [(n, v) for n, v in vars(value).items() if inspect.isfunction(v) or not n.startswith("_")]
        if not is_library(getattr(inspect.getmodule(value), "__file__", None) or "-"):
            return value.__name__, own
    return None
