"""Where compiled code is kept between runs."""

import functools
import logging
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import llvmlite.binding as llvm
import xxhash

from shardwright.storage.cache_folder import cache_folder, chosen_cache_folder


@functools.cache
def processor() -> tuple[str, str]:
    """The name and the features of this CPU, as LLVM spells them."""
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features on every platform.
        return llvm.get_host_cpu_name(), ""


def folders() -> Iterator[Path]:
    """The places to look, best first. There is one for each type of CPU, since nodes may differ."""
    name, features = processor()
    digest = xxhash.xxh32_hexdigest(f"{llvm.get_process_triple()} {features}".encode())
    for root in _roots():
        yield root / f"kernels-{name}-{digest}"


@functools.cache
def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


@functools.cache
def announce_compiling() -> None:
    """Explain the pause, once in a process."""
    logging.getLogger("shardwright").info("Compiling for this type of CPU. Later runs start at once.")


def _roots() -> Iterator[Path]:
    # A folder beside the source is found by every worker that shares the environment.
    beside_source = Path(__file__).parent / "__pycache__"
    yield from dict.fromkeys(filter(None, [chosen_cache_folder(), beside_source, cache_folder()]))
    with suppress(OSError):
        # Code in this folder will be run, so it is not used if another user could have written to it.
        private = Path(tempfile.gettempdir(), f"shardwright-kernels-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        status = private.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield private
