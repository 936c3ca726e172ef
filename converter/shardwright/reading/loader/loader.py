"""`Loader`: batches for training, on any number of ranks and workers, resumable. See docs/training.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import xxhash

from shardwright.model.findings import FindingKind, Severity, UsageError, missing_extra
from shardwright.model.wording import counted
from shardwright.reading.collate import collate_padded, with_schema
from shardwright.reading.decoding import SampleDict
from shardwright.reading.loader import order
from shardwright.reading.loader.cursor import Cursor
from shardwright.reading.loader.feed import feed
from shardwright.reading.loader.ranks import Ranks, ReaderId, generator, loader_worker, whole_number
from shardwright.reading.loader.rows import Draw, row_groups
from shardwright.reading.loader.selection import class_of_each, select
from shardwright.reading.reader import Dataset, index_of
from shardwright.reading.reading import Fetched, Read
from shardwright.reading.schema import recorded_schema

if TYPE_CHECKING:
    _Base = object
else:
    try:
        from torch.utils.data import IterableDataset as _Base
    except ImportError:
        _Base = object

PADDING = "__padding__"
CLASS_ID = "class_id"

NOTHING_TO_LOAD = FindingKind(
    "nothing-to-load",
    Severity.ERROR,
    "Every sample that a rank of the loader was given is skipped or dropped, so it cannot make a batch.",
    "Open the dataset with `on_error='fail'` to see why, or check what the decoders return.",
)

_TRANSFORM_STREAM, _ROWS_STREAM = 100, 101


class Loader(_Base):
    """This rank's batches of one epoch. Iterate it, or give it to a `DataLoader` with `batch_size=None`.

    Args:
        dataset: From `open_dataset`, which chooses members, decoding and the cache.
        batch_size: Of one rank.
        shuffle: False gives the stored order.
        seed: With the epoch, it sets the order. Every rank must have the same.
        remainder: What becomes of the samples that do not fill the last global batch. "pad" fills it
            with repeats, whose `__padding__` is True.
        where: A filter on labels and geometry, such as `genus >= 2 and watertight`.
        balance: A label or column, each of whose values gets an equal share of the epoch. Samples with
            a rare value repeat, and some with a common value are left out of each epoch.
        class_ids: A label, such as "category". Each sample gets `class_id`: the place of its value in
            `dataset.classes_of(label)`, or -1 if it has none.
        rows: How many rows to draw from large arrays, by member, such as `{"sdf.npy": 4096}`. Only those
            are read, and members that share their rows get the same ones.
        transform: Called with each sample and a NumPy generator that is the same after a resume.
        collate: Makes a batch of a list of samples. `list` leaves them as they are.
        shards_at_once: From how many places in the dataset the ranks together are reading.
        rank, world_size: By default from torch.distributed, torchrun or srun.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        remainder: Literal["pad", "drop"] = "pad",
        where: str | None = None,
        balance: str | None = None,
        class_ids: str | None = None,
        rows: Mapping[str, int] | None = None,
        transform: Callable[[SampleDict, np.random.Generator], SampleDict] | None = None,
        collate: Callable[[list[SampleDict]], Any] = collate_padded,
        shards_at_once: int = 16,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise UsageError(f"A Loader takes what `open_dataset` returns, not a {type(dataset).__name__}.")
        if remainder not in ("pad", "drop"):
            raise UsageError(f"remainder= takes 'pad' or 'drop', not {remainder!r}.")
        if balance is not None and not shuffle:
            raise UsageError("balance= draws at random, so it needs shuffle=True.")
        if not callable(collate) or not (transform is None or callable(transform)):
            raise UsageError("transform= and collate= take functions.")
        self.dataset = dataset
        self.batch_size = whole_number("batch_size", batch_size, least=1)
        seed, streams = whole_number("seed", seed), whole_number("shards_at_once", shards_at_once, least=1)
        self._transform, self._collate = transform, with_schema(collate, recorded_schema(dataset.shards))
        self._row_groups = [] if rows is None else row_groups(dataset, rows)
        self._ranks, self._cursor = Ranks(rank, world_size), Cursor()
        self._worker_at: tuple[int, int] | None = None
        """In a DataLoader's worker: the epoch and the step of its next batch."""
        self._worker_resumes = False
        positions, classes = select(dataset, where, balance)
        self._class_ids = None if class_ids is None else class_of_each(dataset, class_ids)
        starts = np.array(dataset.shard_starts)
        self._order = order.EpochOrder(
            positions, starts, classes, seed, bool(shuffle), streams, remainder == "pad"
        )

    @property
    def epoch(self) -> int:
        """The epoch of the pass in progress, or else of the next pass."""
        return self._cursor.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. Naming that of a state which was just loaded keeps its place."""
        self._cursor.set_epoch(whole_number("epoch", epoch))

    def state_dict(self, batches: int | None = None) -> dict[str, Any]:
        """Where the epoch has come to, as plain values. It is the same on every rank.

        A plain `DataLoader`'s workers read ahead unseen. There, give the `batches` taken in this pass.
        """
        epoch, step = self.epoch, self._cursor.step
        if self._worker_at:  # torchdata's StatefulDataLoader keeps a state for each worker.
            return self._settings() | dict(zip(("epoch", "step"), self._worker_at, strict=True))
        if batches is not None:
            epoch, start = self._cursor.beginning(len(self))
            step = start + whole_number("batches", batches)
        if step is None:
            raise UsageError(
                "The loader cannot see how many batches were taken from a DataLoader's workers."
                " Make it with `loader.dataloader(num_workers=...)`, or call `state_dict(batches=N)`."
            )
        return self._settings() | {"epoch": epoch, "step": self._checked_step(step)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the next pass go on from there. The numbers of ranks and workers may have changed."""
        settings = self._settings()
        if not isinstance(state, Mapping) or not state.keys() >= {"epoch", "step", *settings}:
            raise UsageError("This is not what `Loader.state_dict()` returns.")
        differences = [
            "other samples, or the same in other shards or classes"
            if name == "selection"
            else f"{name} {state[name]!r}, not {value!r}"
            for name, value in settings.items()
            if state[name] != value
        ]
        if differences:
            raise UsageError(
                f"The epoch cannot go on in the same order, since the state has {'; '.join(differences)}."
                " Use the settings that it was saved with, or start an epoch afresh with `set_epoch`."
            )
        epoch, step = whole_number("epoch", state["epoch"]), whole_number("step", state["step"])
        if loader_worker():
            self._worker_at, self._worker_resumes = (epoch, step), True
        else:
            self._cursor.resume(epoch, self._checked_step(step))

    def dataloader(self, **options: Any) -> Any:
        """A PyTorch `DataLoader` with these options that keeps `state_dict()` and the epoch up to date."""
        if _Base is object:
            raise missing_extra("Loader.dataloader()", "torch")
        from shardwright.reading.loader.torch_loader import CountingDataLoader

        return CountingDataLoader(self, self._cursor, **options)

    def __repr__(self) -> str:
        batches = f"{counted(len(self), 'batch', 'batches')} of {self.batch_size:,}"
        order = f"shuffled with seed {self._order.seed}" if self._order.shuffle else "in order"
        chosen = counted(len(self._order.positions), "sample")
        return f"<Loader of {batches} an epoch on this rank, from {chosen} {order}, at epoch {self.epoch}>"

    def __len__(self) -> int:
        """The batches of a whole epoch, which are as many on every rank."""
        return self._order.steps(self._width())

    def __iter__(self) -> Iterator[Any]:
        reader = self._ranks.reader_id()
        if not len(self):
            raise UsageError(
                f"{counted(len(self._order.positions), 'sample')} cannot fill one global batch of"
                f" {self._width():,}. Use a smaller batch_size, or remainder='pad'."
            )
        if loader_worker():
            return self._in_worker(reader)
        return self._cursor.counting(
            lambda: self._batches(reader, *self._cursor.beginning(len(self))), len(self)
        )

    def _in_worker(self, reader: ReaderId) -> Iterator[Any]:
        """A DataLoader asks its workers in turn, so each makes every n-th batch."""
        epoch, start = self._cursor.beginning(len(self))
        resumes, self._worker_resumes = self._worker_resumes, False
        if not (resumes and self._worker_at):
            self._worker_at = epoch, start + reader.worker
        elif self._worker_at[0] < epoch:
            # `set_epoch` has moved past the state. The turn is still that of the state's next worker.
            self._worker_at = epoch, (self._worker_at[1] - len(self)) % reader.workers
        if reader.worker == 0 and not resumes:
            try:
                self._cursor.begin_in_first_worker(len(self), shuffled=self._order.shuffle)
            except UsageError as error:
                return _failing(error)
        return self._batches(reader, *self._worker_at)

    def _width(self) -> int:
        return self.batch_size * self._ranks.reader_id().world_size

    def _checked_step(self, step: int) -> int:
        if step > len(self):
            raise UsageError(f"An epoch has {counted(len(self), 'batch', 'batches')}, not {step:,}.")
        return step

    def _settings(self) -> dict[str, Any]:
        """All that the order depends on."""
        return {
            "version": order.VERSION,
            "global_batch_size": self._width(),
            "seed": self._order.seed,
            "shuffle": self._order.shuffle,
            "shards_at_once": self._order.streams,
            "selection": self._selection_digest,
        }

    @cached_property
    def _selection_digest(self) -> str:
        digest = xxhash.xxh3_64(index_of(self.dataset).members.digest_of_keys())
        for numbers in (self._order.shard_starts, self._order.positions, self._order.classes):
            digest.update(b"" if numbers is None else numbers.astype("<i8").tobytes())
        return digest.hexdigest()

    def _batches(self, reader: ReaderId, epoch: int, start: int) -> Iterator[Any]:
        width, first_slot = self.batch_size * reader.world_size, self.batch_size * reader.rank
        plan = self._order.plan(epoch, width, slice(first_slot, first_slot + self.batch_size))
        steps = range(start, len(plan.positions), reader.workers)
        index = index_of(self.dataset)
        reads_of = partial(self._draws, epoch, first_slot)
        for step, fetched in feed(index, plan, self._order.window(width), steps, reads_of):
            decoded = list(map(self._decoded, fetched, plan.positions[step]))
            fetched.clear()
            samples = self._filled(decoded, plan, step, reads_of)
            if self._transform:
                samples = [
                    self._transformed(sample, epoch, step, slot)
                    for slot, sample in enumerate(samples, first_slot)
                ]
            if self._worker_at:
                self._worker_at = epoch, step + reader.workers
            yield self._collate(samples)

    def _draws(self, epoch: int, first_slot: int, step: int) -> list[Read]:
        slots = range(first_slot, first_slot + self.batch_size) if self._row_groups else ()
        stream = partial(generator, self._order.seed, _ROWS_STREAM, epoch, step)
        return [Draw(self._row_groups, partial(stream, slot)) for slot in slots]

    def _decoded(self, fetched: Fetched, position: int, *, tell: bool = True) -> SampleDict | None:
        sample = index_of(self.dataset).reading.decode(fetched, tell=tell)
        if sample is None or self._class_ids is None:
            return sample
        return sample | {CLASS_ID: int(self._class_ids[position])}

    def _filled(
        self,
        decoded: list[SampleDict | None],
        plan: order.EpochPlan,
        step: int,
        reads_of: Callable[[int], list[Read]],
    ) -> list[SampleDict]:
        """A sample that was skipped or dropped gives way to padding, so that the ranks stay in step."""
        good = [slot for slot, sample in enumerate(decoded) if sample is not None]
        return [
            self._stand_in(
                plan, step, good[slot % len(good)] if good else len(decoded), reads_of(step)[slot : slot + 1]
            )
            | {PADDING: True}
            if sample is None
            else sample | {PADDING: bool(plan.padding[step, slot])}
            for slot, sample in enumerate(decoded)
        ]

    def _stand_in(self, plan: order.EpochPlan, step: int, slot: int, reads: list[Read]) -> SampleDict:
        """The rank's first sound sample from this slot on. It is read anew, so as to share no array."""
        index, positions = index_of(self.dataset), plan.positions.ravel()
        for ahead in range(len(positions)):
            position = positions[(step * self.batch_size + slot + ahead) % len(positions)]
            (fetched,) = index.fetch([int(position)], reads=reads)
            if (sample := self._decoded(fetched, position, tell=False)) is not None:
                return sample
        raise NOTHING_TO_LOAD.error(f"none of this rank's {counted(len(positions), 'sample')} can be used")

    def _transformed(self, sample: SampleDict, *place: int) -> SampleDict:
        assert self._transform is not None
        padding = sample[PADDING]
        result = self._transform(sample, generator(self._order.seed, _TRANSFORM_STREAM, *place))
        if not isinstance(result, dict):
            raise UsageError(
                f"transform= must return a dict, not {type(result).__name__}."
                " To leave samples out, use where= or a decoder."
            )
        return result | {PADDING: padding}


def _failing(error: Exception) -> Iterator[Any]:
    """An error in `__iter__` kills a persistent worker, but one in a batch reaches the training loop."""
    yield from ()
    raise error
