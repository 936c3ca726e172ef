"""Batches of space-time windows from a store of fields."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_hexdigest

from shardwright.model.findings import UsageError
from shardwright.reading.loader.ranks import Ranks, generator, whole_number
from shardwright.stores.fields.format.store import FieldStore, StoreLike
from shardwright.stores.fields.sampler.batch import FieldBatch, Floats
from shardwright.stores.fields.sampler.batches import Batches, FixedBatches, Hook, Setup
from shardwright.stores.fields.sampler.cutter import Cutter
from shardwright.stores.fields.sampler.positions import (
    Positions,
    fitting_ends,
    given_positions,
    random_positions,
    steps_in,
)
from shardwright.stores.fields.sampler.request import read_fields, read_window
from shardwright.stores.fields.sampler.tiling import tile_positions


class FieldSampler(Batches):
    """Takes the place of AtmoRep's multifield sampler. Iterate for random windows. See docs/fields.md.

    Args:
        store: The path or URL of a Zarr store, or an open Zarr group or store.
        fields: For each field `[name, [], levels, token counts, token size, [], "global" or "local"]`.
            The last two may be left out. Level 0 is the surface.
        n_size: The window: steps, degrees of latitude and degrees of longitude.
        batch_size: Windows in a batch.
        time_sampling: The stride between a window's steps.
        years: Random windows lie wholly inside these. By default, all.
        num_samples: Random windows an epoch, over all ranks. At most, and by default, the steps in `years`.
        seed: A random batch follows from this, the epoch and the batch's number.
        pre_batch: Called with each batch's sources and token infos. Its result is the batch's `prepared`.
        compute_weights: Give latitude weights for the tokens that `pre_batch` chose.
        normalize: False gives the values as they are stored.
        drop_uneven: Leave out the last random batches that would give some ranks one more than others.
        threads: How many read and decode at once.
        rank, world_size: By default from torch.distributed, torchrun or srun.
    """

    def __init__(
        self,
        store: StoreLike,
        fields: Sequence[Sequence[Any]],
        n_size: Sequence[float],
        batch_size: int,
        time_sampling: int = 1,
        *,
        years: Iterable[int] | None = None,
        num_samples: int | None = None,
        seed: int = 0,
        pre_batch: Hook | None = None,
        compute_weights: bool = False,
        normalize: bool = True,
        drop_uneven: bool = False,
        threads: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self._batch_size = whole_number("batch_size", batch_size, least=1)
        self._seed = whole_number("seed", seed)
        if num_samples is not None:
            whole_number("num_samples", num_samples, least=self._batch_size)
        if threads is not None:
            whole_number("threads", threads, least=1)
        if (pre_batch is not None or compute_weights) and not callable(pre_batch):
            raise UsageError(
                "pre_batch must be a function of sources and token infos. compute_weights needs one that "
                "chooses tokens; without it, use a batch's lat_weights."
            )
        opened = FieldStore(store)
        window = read_window(opened, n_size, time_sampling)
        self._cutter = Cutter(opened, read_fields(opened, fields, window, normalize), window, threads)

        allowed = steps_in(opened, years)
        self._ends, steps = fitting_ends(allowed, window), int(allowed.sum())
        if not len(self._ends):
            raise UsageError(
                f"No window that spans {window.reach + 1} steps fits into the chosen years. "
                f"{opened.name} has {opened.grid.describe_times()}."
            )
        self._digest = xxh3_64_hexdigest(self._ends.tobytes())
        self._shuffled: tuple[int, NDArray[np.int64]] | None = None
        total = min(max(1, int(min(num_samples or steps, steps)) // self._batch_size), len(self._ends))
        setup = Setup(self._cutter, Ranks(rank, world_size), pre_batch, compute_weights)
        super().__init__(setup, total, drop_uneven=drop_uneven)

    def at(self, positions: ArrayLike, batch_size: int | None = None) -> FixedBatches:
        """The windows around rows of `[year, month, day, hour, latitude, longitude]`, ending at that time."""
        return self._fixed(given_positions(self._cutter.store, self._cutter.window, positions), batch_size)

    def tiles(
        self, times: ArrayLike, token_overlap: Sequence[int] = (0, 0), batch_size: int | None = None
    ) -> FixedBatches:
        """Windows that cover the grid, for each row of `[year, month, day, hour]`.

        Neighbours share `token_overlap` rows and columns of the first field's tokens.
        """
        cutter = self._cutter
        tiles = tile_positions(cutter.store, cutter.window, cutter.fields[0], times, token_overlap)
        return self._fixed(tiles, batch_size)

    def denormalize(self, batch: FieldBatch, field: int, values: ArrayLike | None = None) -> Floats:
        """`batch.sources[field]`, or values of its shape such as a prediction, in the store's units."""
        if field not in range(len(batch.sources)):
            raise UsageError(
                f"field must be a place in fields, 0 to {len(batch.sources) - 1}, not {field!r}."
            )
        source = batch.sources[field]
        result = np.array(source if values is None else values, np.float32)
        if result.shape != source.shape:
            raise UsageError(f"values have the shape {result.shape}, but field {field} has {source.shape}.")
        self._cutter.denormalize(batch, self._cutter.fields[field], result)
        return result

    def _fixed(self, positions: Positions, batch_size: int | None) -> FixedBatches:
        size = self._batch_size if batch_size is None else whole_number("batch_size", batch_size, least=1)
        return FixedBatches(self._setup, positions, size)

    def _positions(self, epoch: int, number: int) -> Positions:
        if self._shuffled is None or self._shuffled[0] != epoch:
            self._cutter.check_statistics(self._ends)
            self._shuffled = epoch, generator(self._seed, epoch).permutation(self._ends)
        last_step, rng = self._shuffled[1][number], generator(self._seed, epoch, number)
        return random_positions(
            self._cutter.store.grid, self._cutter.window, last_step, self._batch_size, rng
        )

    def _settings(self) -> dict[str, Any]:
        return {"batch_size": self._batch_size, "seed": self._seed, "times": self._digest}
