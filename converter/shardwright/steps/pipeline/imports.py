"""The user's own modules that some code can reach, found by reading imports and running nothing."""

from __future__ import annotations

import ast
import importlib.util
import os
import site
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        str(Path(__file__).parents[2]),
    )
)


class Module(NamedTuple):
    name: str
    file: Path | None
    """None for a package without an `__init__.py`."""
    folders: tuple[Path, ...] = ()
    """Where a package's modules lie."""
    source: bytes = b""
    is_beside: bool = False
    """Whether it was found in the step's folder rather than on the import path."""


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def reachable(names: Iterable[str], beside: Path | None = None) -> list[Module]:
    """These modules and all that they import, at any depth and in any function, less the libraries.

    Names that are no modules are passed over. Modules in `beside` see that folder before the import path.
    """
    found: dict[tuple[str, Path | None], Module | None] = {}
    waiting = [(name, beside) for name in names]
    while waiting:
        name, folder = waiting.pop()
        parts, parent = name.split("."), None
        for depth, part in enumerate(parts, 1):
            if part == "*" and parent:
                files = (file for own in parent.folders for file in own.glob("*"))
                waiting += [(f"{parent.name}.{f.stem}", folder) for f in files if _may_be_module(f.stem)]
                break
            if (key := (".".join(parts[:depth]), folder)) not in found:
                found[key] = new = (
                    _in(parent.folders, key[0], parent.is_beside) if parent else _top(part, folder)
                )
                if new:
                    package = new.name if new.folders else new.name.rpartition(".")[0]
                    seen_from = folder if new.is_beside else None
                    waiting += [(other, seen_from) for other in imported_names(new.source, package)]
            if not (parent := found[key]):
                break
    return sorted(set(filter(None, found.values())), key=lambda module: (module.name, module.is_beside))


def imported_names(source: bytes, package: str) -> Iterator[str]:
    for level, module, names in _statements(source):
        yield from absolute_names(level, module, names, package)


def absolute_names(level: int, module: str, names: Iterable[str], package: str) -> list[str]:
    """What `from MODULE import NAMES` may import, with `level` dots before the module."""
    above = package.split(".") if package else []
    start = above[: max(0, len(above) + 1 - level)] if level else []
    base = [*start, module] if module else start
    return [".".join([*base, name]) for name in names] or [".".join(base)]


@lru_cache(maxsize=1024)
def _statements(source: bytes) -> list[tuple[int, str, list[str]]]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []  # Importing it says so, if anything does.
    return [
        *((0, one.name, []) for node in nodes if isinstance(node, ast.Import) for one in node.names),
        *(
            (node.level, node.module or "", [one.name for one in node.names])
            for node in nodes
            if isinstance(node, ast.ImportFrom)
        ),
    ]


def _may_be_module(name: str) -> bool:
    return name.isidentifier() and not name.startswith("__")


def _top(name: str, beside: Path | None) -> Module | None:
    if not _may_be_module(name) or name == "shardwright":
        return None
    near = _in([beside], name, True) if beside else None
    if near and near.file:
        return near
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        return near
    folders = tuple(Path(one) for one in spec.submodule_search_locations or () if not is_library(one))
    if spec.origin is None:
        # As in Python, a bare folder never hides a library of its name.
        is_users = len(folders) == len(spec.submodule_search_locations or ())
        return near if near and is_users else Module(name, None, folders) if folders else None
    if is_library(spec.origin) or not spec.has_location or not (file := Path(spec.origin)).is_file():
        return None
    return Module(name, file, folders, file.read_bytes())


def _in(folders: Sequence[Path], name: str, is_beside: bool) -> Module | None:
    places = [folder / name.rpartition(".")[2] for folder in folders]
    for place in places:
        for file, own in ((place / "__init__.py", (place,)), (Path(f"{place}.py"), ())):
            if file.is_file():
                return Module(name, file, own, file.read_bytes(), is_beside)
    bare = tuple(filter(Path.is_dir, places))
    return Module(name, None, bare, is_beside=is_beside) if bare else None
