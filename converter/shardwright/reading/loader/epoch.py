"""An epoch number that DataLoader workers see change, even persistent ones."""

from __future__ import annotations

import os
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawValue
from typing import Any

from shardwright.reading.loader.ranks import whole_number

_UNSET = -1


class SharedEpoch:
    """Flows from the process that sets it to the workers started from there, and never back.

    It lies in shared memory that has no name, so nothing outlives a crash. Any other copy is on its own.
    """

    def __init__(self, value: int = _UNSET) -> None:
        self._cell: Any = RawValue("q", value)
        self._owner = os.getpid()

    @property
    def is_set(self) -> bool:
        return bool(self._cell.value != _UNSET)

    @property
    def value(self) -> int:
        return max(int(self._cell.value), 0)

    def set(self, epoch: int) -> None:
        epoch = whole_number("epoch", epoch)
        if self._owner != os.getpid():
            self._cell, self._owner = RawValue("q"), os.getpid()
        self._cell.value = epoch

    def __reduce__(self) -> tuple[Any, ...]:
        if get_spawning_popen() is None:
            return SharedEpoch, (self._cell.value,)
        return SharedEpoch, (), self.__dict__
