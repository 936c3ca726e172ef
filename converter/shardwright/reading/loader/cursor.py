"""How far a loader has come, as the training process and its DataLoader workers each need to know it."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawArray
from typing import Any, TypeVar

from shardwright.model.findings import UsageError

_EPOCH, _START, _WORKERS_BEGAN = range(3)

_Batch = TypeVar("_Batch")
_log = logging.getLogger("shardwright")


class Cursor:
    """A pass over the loader begins at step 0, unless it is the first pass after `move`.

    Where it begins lies in nameless shared memory, so that persistent workers see it change.
    """

    def __init__(self) -> None:
        self._shared: Any = RawArray("q", 3)
        self._owner = os.getpid()
        self._step = 0
        self._pass: object = None
        """Stands for the pass whose batches this process counts."""

    @property
    def epoch(self) -> int:
        return int(self._shared[_EPOCH])

    @property
    def start(self) -> int:
        return int(self._shared[_START])

    @property
    def step(self) -> int | None:
        """The next batch to be taken, or None where workers are read from and nothing counts."""
        return None if self._shared[_WORKERS_BEGAN] and self._pass is None else self._step

    def move(self, epoch: int, step: int) -> None:
        if self._owner != os.getpid():
            # Ranks that were forked or spawned with one loader must not move each other.
            self._shared, self._owner = RawArray("q", 3), os.getpid()
        self._shared[:] = [epoch, step, 0]
        self._step, self._pass = step, None

    def set_epoch(self, epoch: int) -> None:
        """Naming the epoch of a state that was just loaded keeps its place."""
        is_fresh = self.step == self.start
        self.move(epoch, self.start if is_fresh and epoch == self.epoch else 0)

    def counting(self, begin: Callable[[], Iterable[_Batch]]) -> Iterator[_Batch]:
        """A pass in the training process. Its end moves on to the next epoch."""
        self.set_epoch(self.epoch)
        self._pass = this = object()
        return self._counted(begin(), this)

    def begin_in_first_worker(self, *, shuffled: bool) -> None:
        """A plain DataLoader tells nobody that a pass has ended, so the next would repeat it."""
        if self._shared[_WORKERS_BEGAN]:
            advice = "Call `loader.set_epoch(epoch)` before each pass, or use `loader.dataloader()`."
            if self.start:
                raise UsageError(f"The rest of the resumed epoch {self.epoch} was read already. {advice}")
            if shuffled:
                _log.warning("Epoch %d is read again in the same order. %s", self.epoch, advice)
        self._shared[_WORKERS_BEGAN] = 1

    def _counted(self, batches: Iterable[_Batch], this: object) -> Iterator[_Batch]:
        for batch in batches:
            self._step += self._pass is this
            yield batch
        if self._pass is this:
            self.move(self.epoch + 1, 0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) if get_spawning_popen() else vars(self) | {"_shared": self._shared[:]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._shared, list):
            self._shared, self._owner = RawArray("q", self._shared), os.getpid()
