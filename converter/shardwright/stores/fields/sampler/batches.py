"""Numbered batches, shared out among ranks and workers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from xxhash import xxh3_64_hexdigest

from shardwright.model.findings import UsageError
from shardwright.reading.loader.epoch import SharedEpoch
from shardwright.reading.loader.ranks import Ranks, loader_worker, whole_number
from shardwright.stores.fields.sampler.batch import FieldBatch, Floats, chosen_weights
from shardwright.stores.fields.sampler.cutter import Cutter
from shardwright.stores.fields.sampler.positions import Positions

Hook = Callable[[list[Floats], list[Floats]], Any]

_STATE_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """What a sampler hands on to the batches of `at` and `tiles`."""

    cutter: Cutter
    ranks: Ranks
    pre_batch: Hook | None
    compute_weights: bool


class Batches(ABC):
    """This rank's batches. Batch n of all goes to rank n modulo the world size.

    A DataLoader takes this as a map-style dataset, which needs no class of torch's, and deals the indices
    to its workers. Iterating inside a worker gives that worker's share instead.
    """

    def __init__(self, setup: Setup, total: int, *, drop_uneven: bool = False) -> None:
        self._setup, self._total, self._drop_uneven = setup, total, drop_uneven
        self._epoch = SharedEpoch()
        # Each is an epoch, and how many of its batches all ranks together have done.
        self._resumed = self._reached = (0, 0)

    @abstractmethod
    def _positions(self, epoch: int, number: int) -> Positions: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What decides the positions."""

    def __len__(self) -> int:
        return len(self._numbers(self._epoch.value))

    def __getitem__(self, index: int) -> FieldBatch:
        epoch = self._epoch.value
        numbers = self._numbers(epoch)
        if not -len(numbers) <= index < len(numbers):
            raise IndexError(f"There is no batch {index}: this rank has {len(numbers)}.")
        return self._make(epoch, numbers[index])

    def __iter__(self) -> Iterator[FieldBatch]:
        epoch, reader = self._epoch.value, self._setup.ranks.reader_id()
        self._reached = epoch, self._start(epoch)
        return self._pass(epoch, self._numbers(epoch)[reader.worker :: reader.workers])

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch. It reaches persistent DataLoader workers too."""
        self._epoch.set(epoch)

    def state_dict(self, after: FieldBatch | None = None) -> dict[str, Any]:
        """Where to go on: after this batch, or else after the last one that iterating gave in this process.

        Behind a DataLoader, name the batch. Ranks that are in step have the same state.
        """
        epoch = self._epoch.value if after is None else after.epoch
        reached = self._reached[1] if self._reached[0] == epoch else 0
        done = reached if after is None else self._done_after(after)
        return {"version": _STATE_VERSION, "settings": self._all_settings(), "epoch": epoch, "done": done}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Leave out the batches of that epoch which are done. The numbers of ranks and workers may differ."""
        if state.get("version") != _STATE_VERSION or state.get("settings") != self._all_settings():
            raise UsageError(
                f"This state is of batches with {state.get('settings')}, not with {self._all_settings()}."
            )
        self.set_epoch(state["epoch"])
        self._resumed = self._reached = self._epoch.value, whole_number("done", state["done"])

    def _all_settings(self) -> dict[str, Any]:
        return {"batches": self._total, "window": list(self._setup.cutter.window)} | self._settings()

    def _start(self, epoch: int) -> int:
        return self._resumed[1] if self._resumed[0] == epoch else 0

    def _numbers(self, epoch: int) -> range:
        reader, start = self._setup.ranks.reader_id(), self._start(epoch)
        spare = (self._total - start) % reader.world_size if self._drop_uneven else 0
        return range(start + reader.rank, self._total - spare, reader.world_size)

    def _done_after(self, batch: FieldBatch) -> int:
        reader = self._setup.ranks.reader_id()
        return min(batch.number - reader.rank + reader.world_size, self._total)

    def _pass(self, epoch: int, numbers: range) -> Iterator[FieldBatch]:
        for number in numbers:
            batch = self._make(epoch, number)
            self._reached = epoch, self._done_after(batch)
            yield batch
        if not loader_worker():
            self._resumed = (0, 0)

    def _make(self, epoch: int, number: int) -> FieldBatch:
        setup = self._setup
        batch = setup.cutter.cut(self._positions(epoch, number), epoch, number)
        if setup.pre_batch is not None:
            batch.prepared = setup.pre_batch(batch.sources, batch.token_infos)
        if setup.compute_weights:
            batch.weights = chosen_weights(batch)
        return batch


class FixedBatches(Batches):
    """Given positions in their order. The last batch may be short."""

    def __init__(self, setup: Setup, positions: Positions, batch_size: int) -> None:
        setup.cutter.check_statistics(positions.last_steps)
        super().__init__(setup, -(-len(positions) // batch_size))
        self._all, self._batch_size = positions, batch_size
        indices = positions.last_steps, positions.first_rows, positions.first_columns
        self._digest = xxh3_64_hexdigest(b"".join(each.tobytes() for each in indices))

    def _positions(self, epoch: int, number: int) -> Positions:
        return self._all[number * self._batch_size : (number + 1) * self._batch_size]

    def _settings(self) -> dict[str, Any]:
        return {"batch_size": self._batch_size, "positions": self._digest}
