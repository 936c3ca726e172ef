"""The way to compile a function that takes or makes arrays of any kind.

The loops that every conversion runs go through `native` instead, which starts faster but allows less.
"""

import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event

from shardwright.geometry import code_cache

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_configuring = threading.Lock()
_kernels: set[Any] = set()


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile on first use, keep the result on disk if there is a place, and run without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    if compiled is not function and (folder := code_cache.writable_folder()):
        # Numba takes the folder only from a global setting, which the program's own functions use too.
        with _configuring:
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                compiled.enable_caching()
            finally:
                numba.config.CACHE_DIR = theirs
    _kernels.add(compiled)
    return cast("Callable[_Parameters, _Result]", compiled)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] in _kernels:
            code_cache.announce_compiling()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
