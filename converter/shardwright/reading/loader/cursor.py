"""How far a loader has come, as the training process and its DataLoader workers each need to know it."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawArray
from typing import Any, TypeVar

from shardwright.model.findings import UsageError

_EPOCH, _START, _WORKERS_BEGAN, _EPOCH_WAS_SET = range(4)

_Batch = TypeVar("_Batch")
_log = logging.getLogger("shardwright")


class Cursor:
    """The epoch and the batch at which the next pass over a loader begins, and how far this one has come.

    The beginning lies in anonymous shared memory, so that persistent workers see it change. Methods
    that take `steps` need the number of batches in an epoch.
    """

    def __init__(self) -> None:
        self._shared: Any = RawArray("q", 4)
        self._owner = os.getpid()
        self._step = 0
        self._pass: object = None
        """A token for the pass whose batches this process is counting."""

    @property
    def epoch(self) -> int:
        return int(self._shared[_EPOCH])

    @property
    def step(self) -> int | None:
        """The next batch to be taken, or None where workers are read from and nothing counts."""
        return None if self._shared[_WORKERS_BEGAN] and self._pass is None else self._step

    def beginning(self, steps: int) -> tuple[int, int]:
        """An epoch that was resumed at its very end gives way to the next, unless the user asked for it."""
        if self._shared[_START] == steps and not self._shared[_EPOCH_WAS_SET]:
            return self.epoch + 1, 0
        return self.epoch, int(self._shared[_START])

    def set_epoch(self, epoch: int) -> None:
        """Naming the epoch of a state that was just loaded keeps its place."""
        self._move(epoch, self._step if self._is_unread() and epoch == self.epoch else 0, was_set=True)

    def resume(self, epoch: int, step: int) -> None:
        # torchdata loads its state as the pass begins, which is after the user's `set_epoch`.
        self._move(epoch, step, was_set=bool(self._shared[_EPOCH_WAS_SET]) and epoch == self.epoch)

    def counting(self, begin: Callable[[], Iterable[_Batch]], steps: int) -> Iterator[_Batch]:
        """A pass in the training process. Its end moves on to the next epoch."""
        if not self._is_unread():
            # Lightning takes exactly `len(loader)` batches, so the last pass may never have been told to end.
            self._move(self.epoch + (self.step == steps), 0)
        return self._counted(begin, steps)

    def begin_in_first_worker(self, steps: int, *, shuffled: bool) -> None:
        """A plain DataLoader tells nobody that a pass has ended, so the next would repeat it."""
        if self._shared[_WORKERS_BEGAN]:
            advice = "Call `loader.set_epoch(epoch)` before each pass, or use `loader.dataloader()`."
            epoch, start = self.beginning(steps)
            if start:
                raise UsageError(f"The rest of the resumed epoch {epoch} was read already. {advice}")
            if shuffled:
                _log.warning("Epoch %d is read again in the same order. %s", epoch, advice)
        self._shared[_WORKERS_BEGAN] = 1

    def _is_unread(self) -> bool:
        return bool(self.step == self._shared[_START])

    def _move(self, epoch: int, step: int, *, was_set: bool = False) -> None:
        if self._owner != os.getpid():
            # Ranks that were forked or spawned with one loader must not move each other.
            self._shared, self._owner = RawArray("q", 4), os.getpid()
        self._shared[:] = [epoch, step, 0, was_set]
        self._step, self._pass = step, None

    def _counted(self, begin: Callable[[], Iterable[_Batch]], steps: int) -> Iterator[_Batch]:
        # This runs at the first `next`, since Lightning sets the epoch after it has made the iterator.
        self._move(*self.beginning(steps), was_set=True)
        self._pass = this = object()
        for batch in begin():
            if self._pass is this:
                self._step += 1
                self._shared[_EPOCH_WAS_SET] = False
            yield batch
        if self._pass is this:
            self._move(self.epoch + 1, 0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) if get_spawning_popen() else vars(self) | {"_shared": self._shared[:]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._shared, list):
            self._shared, self._owner = RawArray("q", self._shared), os.getpid()
