"""Makes the compiled kernels check every index, so that a stray one raises `IndexError`."""

import functools
import importlib
import os
import re
from importlib.util import find_spec
from pathlib import Path

_COMPILED = re.compile(r"^(?:@kernel|@routine|import numba)$", re.MULTILINE)


def check_bounds():
    """Call this before Numba is imported. Checked code is cached apart from the usual code."""
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "SHARDWRIGHT_CACHE_DIR": os.path.abspath(".fuzz/cache")}
    from shardwright.geometry import native

    native.load = _load


def compiled_modules():
    """Those to leave uninstrumented, because Numba cannot compile the bytecode that atheris makes."""
    package = Path(find_spec("shardwright").origin).parent
    files = (file for file in package.rglob("*.py") if _COMPILED.search(file.read_text(encoding="utf-8")))
    return [".".join(file.relative_to(package.parent).with_suffix("").parts) for file in files]


@functools.cache
def _load(module):
    """The stored machine code cannot raise, so the same source is called through Numba."""
    import numba

    main = importlib.import_module(f"shardwright.geometry.kernels.{module}").main
    call = numba.njit(lambda arrays: main(*arrays))

    def flat(array):
        view = array.reshape(-1)
        return view if view.flags.writeable else view.copy()

    return lambda *arrays: int(call(tuple(map(flat, arrays))))
