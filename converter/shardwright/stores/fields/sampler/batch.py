"""What the field sampler yields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shardwright.model.findings import UsageError

Floats = NDArray[np.float32]


@dataclass(eq=False, repr=False)
class FieldBatch:
    """B windows of Nt steps, Ny rows and Nx columns. Lists have an entry for each field, on its V levels."""

    sources: list[Floats]
    """(V, B, nt, ny, nx, kt, ky, kx): nt x ny x nx tokens of kt x ky x kx normalised values."""
    token_infos: list[Floats]
    """(V, B, 1, nt * ny * nx, 8): year, day of year, hour, level, colatitude, longitude, level, res[0]."""
    times: NDArray[np.datetime64]
    """(B, Nt)"""
    lats: NDArray[np.float64]
    """(B, Ny) colatitudes."""
    lons: NDArray[np.float64]
    """(B, Nx)"""
    time_idx: NDArray[np.int64]
    lat_idx: NDArray[np.int64]
    lon_idx: NDArray[np.int64]
    centres: NDArray[np.float64]
    """(B, 2): colatitude and longitude."""
    res: tuple[float, float]
    epoch: int
    number: int
    """Its place among the batches of all ranks."""
    prepared: Any = None
    """What `pre_batch` returned."""
    weights: list[list[Floats]] | None = None
    """With `compute_weights`: [field][level * B + sample] holds ky weights for each chosen token."""

    @property
    def lat_weights(self) -> Floats:
        """(B, Ny): the cosine of each row's latitude."""
        weights: Floats = np.sin(np.radians(self.lats)).clip(min=0).astype(np.float32)
        return weights

    def token_weights(self, field: int, tokens: ArrayLike) -> Floats:
        """The ky row weights of each token. Tokens count through the batch: sample * nt * ny * nx + token."""
        _, samples, nt, ny, nx, _, ky, _ = self.sources[field].shape
        chosen, total = np.asarray(tokens), samples * nt * ny * nx
        if chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= total):
            raise UsageError(f"The tokens of field {field} are whole numbers from 0 to {total - 1}.")
        sample, _, row, _ = np.unravel_index(chosen.astype(np.int64), (samples, nt, ny, nx))
        return self.lat_weights.reshape(samples, ny, ky)[sample, row]

    def __repr__(self) -> str:
        shapes = [source.shape for source in self.sources]
        return f"FieldBatch(epoch={self.epoch}, number={self.number}, sources of {shapes})"


def chosen_weights(batch: FieldBatch) -> list[list[Floats]]:
    """The weights of the tokens that the last of `pre_batch`'s results names."""
    chosen: Any = batch.prepared[-1] if isinstance(batch.prepared, Sequence) and batch.prepared else None
    expected = [[source.shape[1]] * source.shape[0] for source in batch.sources]
    try:
        found = [list(map(len, levels)) for levels in chosen]
    except TypeError:
        found = None
    if found != expected:
        raise UsageError(
            "With compute_weights, pre_batch must return a tuple whose last item holds the chosen tokens "
            "as [field][level][sample]."
        )
    return [
        [batch.token_weights(field, tokens) for samples in levels for tokens in samples]
        for field, levels in enumerate(chosen)
    ]
