"""Buffers to read into. Zeroing new memory and its page faults would take as long as the read."""

import ctypes
from functools import cache

_WORTH_THE_CALL = 64 << 10
_NEARLY_32_MIB = 31 << 20

_new_bytearray = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def unfilled(size: int) -> bytearray:
    """A bytearray with any content. The caller must overwrite all of it, or drop it."""
    if size < _WORTH_THE_CALL:
        return bytearray(size)
    _have_memory_reused()
    data: bytearray = _new_bytearray(None, size)
    return data


@cache
def _have_memory_reused() -> None:
    """Free one large block. From then on glibc keeps smaller blocks for reuse, and does not unmap them.

    Unlike `mallopt`, this overrides nothing that the program has set.
    """
    _new_bytearray(None, _NEARLY_32_MIB)
