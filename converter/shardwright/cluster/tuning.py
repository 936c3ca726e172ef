"""Settings that affect a whole process. They are applied only in processes that we start."""

import atexit
import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MIB = 1 << 20


def keep_freed_memory() -> None:
    """Have glibc reuse buffers of up to 32 MiB, where it would unmap them and fault in new pages.

    Does nothing with another C library.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)
        mallopt(_M_TRIM_THRESHOLD, 128 * _MIB)
        # A thread's heap is unmapped as soon as it is empty, unless the padding claims it.
        mallopt(_M_TOP_PAD, 64 * _MIB)


def spare_the_collector() -> None:
    """Stop Python from searching all its modules for cycles while it imports them, and again as it exits.

    Young objects are still collected often, because a cycle can hold on to a sample's arrays.
    """
    gc.set_threshold(2000, 10, 100)
    atexit.register(gc.freeze)


def dask_setup(worker: object) -> None:
    """Dask calls this in a worker that has `--preload shardwright.cluster.tuning`."""
    keep_freed_memory()
