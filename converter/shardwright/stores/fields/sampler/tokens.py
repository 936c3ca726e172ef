"""Between windows and their tokens."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardwright.stores.fields.sampler.batch import Floats
from shardwright.stores.fields.sampler.request import Field


def as_tokens(window: Floats, field: Field) -> Floats:
    """A view of (Nt, Ny, Nx) points as (nt, ny, nx, kt, ky, kx)."""
    (nt, ny, nx), (kt, ky, kx) = field.tokens, field.token_size
    return window.reshape(nt, kt, ny, ky, nx, kx).transpose(0, 2, 4, 1, 3, 5)


def token_infos(
    field: Field,
    times: NDArray[np.datetime64],
    lats: NDArray[np.float64],
    lons: NDArray[np.float64],
    res: float,
) -> Floats:
    """A token is dated by its last step, and placed by its middle row and column."""
    kt, ky, kx = field.token_size
    ends = times[:, kt - 1 :: kt, None, None]
    years, days = ends.astype("M8[Y]"), ends.astype("M8[D]")
    levels = np.reshape([layer.level for layer in field.layers], (-1, 1, 1, 1, 1))
    columns = (
        years.astype(np.int64) + 1970,
        (days - years).astype(np.int64),
        (ends.astype("M8[h]") - days).astype(np.int64),
        levels,
        lats[:, None, ky // 2 :: ky, None],
        lons[:, None, None, kx // 2 :: kx],
        levels,
        res,
    )
    infos = np.empty((len(levels), len(times), *field.tokens, len(columns)), np.float32)
    for number, values in enumerate(columns):
        infos[..., number] = values
    return infos.reshape(len(levels), len(times), 1, -1, len(columns))
