"""The `DataLoader` that `Loader.dataloader` makes. Importing this module needs torch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from torch.utils.data import DataLoader

from shardwright.model.findings import UsageError

if TYPE_CHECKING:
    from shardwright.reading.loader.loader import Loader

_THE_LOADERS_OWN = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order")


class CountingDataLoader(DataLoader):  # type: ignore[misc]
    """Counts batches as the training loop takes them, however far its workers have read ahead."""

    dataset: Loader

    def __init__(self, loader: Loader, **options: Any) -> None:
        if taken := [name for name in _THE_LOADERS_OWN if name in options]:
            raise UsageError(f"The Loader makes and orders the batches, so {taken[0]}= has no place here.")
        super().__init__(loader, batch_size=None, **options)

    def __iter__(self) -> Iterator[Any]:
        begin = super().__iter__
        batches: Iterator[Any] = self.dataset._cursor.counting(begin) if self.num_workers else begin()
        return batches

    def state_dict(self) -> dict[str, Any]:
        return self.dataset.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.dataset.load_state_dict(state)
