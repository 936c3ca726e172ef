"""The `DataLoader` that `Loader.dataloader` makes. Importing this module needs torch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from torch.utils.data import DataLoader, IterableDataset

from shardwright.model.findings import UsageError
from shardwright.reading.loader.cursor import Cursor

_SET_BY_THE_LOADER = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order")


class CountingDataLoader(DataLoader):  # type: ignore[misc]
    """Counts batches as the training loop takes them, however far its workers have read ahead."""

    def __init__(self, loader: IterableDataset, cursor: Cursor, **options: Any) -> None:
        if taken := [name for name in _SET_BY_THE_LOADER if name in options]:
            raise UsageError(f"The Loader makes and orders the batches, so {taken[0]}= has no place here.")
        super().__init__(loader, batch_size=None, **options)
        self._cursor = cursor
        # Lightning announces each epoch here, also after one that `limit_train_batches` has cut short.
        self.sampler.set_epoch = self._advance_to

    def __iter__(self) -> Iterator[Any]:
        begin = super().__iter__
        batches: Iterator[Any] = (
            self._cursor.counting(begin, len(self.dataset)) if self.num_workers else begin()
        )
        return batches

    def state_dict(self) -> dict[str, Any]:
        return dict(self.dataset.state_dict())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.dataset.load_state_dict(state)

    def _advance_to(self, epoch: int) -> None:
        if epoch > self._cursor.epoch:
            self._cursor.set_epoch(epoch)
