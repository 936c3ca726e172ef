"""A callable from Python as bytes, with what it takes to tell when it has changed."""

from __future__ import annotations

import dis
import functools
import inspect
import io
import marshal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from shardwright.steps.pipeline.imports import absolute_names, is_library

_CACHED = type(functools.cache(len))


class Pickled(NamedTuple):
    data: bytes
    essence: bytes
    """The same in every process, and wherever in its file the code stands."""
    modules: set[str]
    """Those that its functions and classes come from."""
    imports: set[str]
    """Those that a worker has to import, to load it or when it is called."""


def pickled(function: Callable[..., Any], home: ModuleType | None) -> Pickled:
    """The user's own code travels by value, with the values that it refers to."""
    with _by_value(home):
        _Pickler(data := io.BytesIO()).dump(function)
        (digester := _Digester(essence := io.BytesIO())).dump(function)
    return Pickled(data.getvalue(), essence.getvalue(), digester.modules, digester.imports)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # cloudpickle would drop the file's name, which a failure has to give.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, _CACHED) and _is_users(inspect.getmodule(value)):
            return _cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # With its tracking id, loading a class would freeze the globals of the caller's own class.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


class _Digester(_Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules, self.imports = set[str](), set[str]()

    def reducer_override(self, value: Any) -> Any:
        name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        reduced = super().reducer_override(value)
        if isinstance(name, str):
            self.modules.add(name)
            is_named = reduced is NotImplemented and isinstance(value, type | FunctionType)
            if is_named or name not in cloudpickle.list_registry_pickle_by_value():
                self.imports.add(name)
        if reduced is not NotImplemented and isinstance(value, FunctionType):
            self.imports.update(_imports(value.__code__, value.__globals__.get("__package__") or ""))
        if reduced is not NotImplemented and isinstance(value, type) and len(reduced) > 2:
            # A dataclass's text may hold addresses.
            for ignored in ("__doc__", "__firstlineno__"):
                reduced[2][0].pop(ignored, None)
        return reduced

    def persistent_id(self, value: Any) -> Any:
        """Stands in for what pickles differently in each process, or when code is only moved."""
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):
            arguments = inspect.getargs(value)
            return value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, *arguments
        return None


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _imports(code: CodeType, package: str) -> Iterator[str]:
    steps = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield from absolute_names(level.argval, step.argval, names.argval or (), package)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _imports(inner, package)


def _is_users(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    return not is_library(file) if file else module is None or module.__name__ == "__main__"


@contextmanager
def _by_value(home: ModuleType | None) -> Iterator[None]:
    """Workers may lack the user's modules: the function's own, and those that it takes names from."""
    used = {home, *map(inspect.getmodule, vars(home).values())} if home else set()
    own = [one for one in used if one and _is_users(one)]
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
