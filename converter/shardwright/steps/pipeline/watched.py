"""The user's modules that a worker imports for itself, which must be what the records say they are."""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import xxhash

from shardwright.steps.pipeline.imports import Module, reachable

Watched = tuple[tuple[str, str], ...]
"""The name of each module, and the digest of its source."""

_as_imported: dict[Path, str] = {}


def watched(modules: Iterable[Module]) -> Watched:
    return tuple(
        (module.name, _noted(module.name, module.file, module.source)) for module in modules if module.file
    )


def require_current(modules: Watched) -> None:
    """Raises `ImportError` if this process would run other code, since the shards would then pass for new."""
    expected = dict(modules)
    for name, file, _, source, _ in reachable(expected):
        if file and name in expected:
            if _noted(name, file, source) != expected[name]:
                raise ImportError(f"the worker has another version of {file}")
            if _as_imported[file] != expected[name]:
                raise ImportError(f"{file} was edited after this process imported it; restart the process")


def _noted(name: str, file: Path, source: bytes) -> str:
    digest = xxhash.xxh3_128_hexdigest(source)
    if (module := sys.modules.get(name)) is None:
        _as_imported[file] = digest
    elif file not in _as_imported:
        _as_imported[file] = "" if _is_outdated(module, file) else digest
    return digest


def _is_outdated(module: ModuleType, file: Path) -> bool:
    """For a module that was imported before we first looked. Its bytecode says what the file then was."""
    import psutil

    cached, now = getattr(module.__spec__, "cached", None), file.stat()
    if not cached or sys.dont_write_bytecode or now.st_mtime < psutil.Process().create_time():
        return False
    with suppress(OSError, struct.error):
        is_hashed, *then = struct.unpack_from("<4x3I", Path(cached).read_bytes())
        is_kept_up = not is_hashed and os.access(Path(cached).parent, os.W_OK)
        return is_kept_up and then != [int(now.st_mtime) & 0xFFFFFFFF, now.st_size]
    return False
