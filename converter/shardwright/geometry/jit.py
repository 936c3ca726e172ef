"""The one way that shardwright compiles a function."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    return cast("Callable[_Parameters, _Result]", compiled)
