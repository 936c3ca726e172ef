"""glibc and Arrow each keep freed memory for themselves, so one stage's peak would add to the next."""

import ctypes
import sys

import pyarrow as pa


def give_back_memory() -> None:
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
