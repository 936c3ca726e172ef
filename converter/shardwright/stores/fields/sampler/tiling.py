"""Windows that together cover the whole grid."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.stores.fields.format.store import FieldStore
from shardwright.stores.fields.sampler.positions import Positions, first_points, last_steps
from shardwright.stores.fields.sampler.request import Field, Window, counts, numbers


def tile_positions(store: FieldStore, window: Window, field: Field, times: Any, overlap: Any) -> Positions:
    """By time, then north to south, then west to east. `overlap` counts the field's tokens."""
    grid = store.grid
    dates = numbers("times", times, "one or more rows of [year, month, day, hour]", width=4)
    down, across = counts("token_overlap", overlap, "two whole numbers: rows and columns", 2, least=0)
    _, tokens_down, tokens_across = field.tokens
    if 2 * down > tokens_down or 2 * across > tokens_across:
        raise UsageError(
            f"token_overlap ({down}, {across}) is more than half of a tile, which has {tokens_down} x "
            f"{tokens_across} tokens of {field.name!r}. "
            f"The most is ({tokens_down // 2}, {tokens_across // 2})."
        )
    down, across = down * field.token_size[1], across * field.token_size[2]
    tops = _edge_to_edge(len(grid.lats), window.rows, down)
    if grid.is_global:
        lefts = np.arange(-across / 2, len(grid.lons), window.columns - across, dtype=np.float64)
    else:
        lefts = _edge_to_edge(len(grid.lons), window.columns, across)

    ends = last_steps(store, window, dates)
    middles: list[NDArray[Any]] = [ends, tops + window.rows / 2, lefts + window.columns / 2]
    steps, rows, columns = (axis.ravel() for axis in np.meshgrid(*middles, indexing="ij"))
    longitudes = grid.lons[0] + (columns % len(grid.lons)) * grid.res[1]
    return Positions(
        steps,
        first_points(rows, window.rows),
        first_points(columns, window.columns) % len(grid.lons),
        np.stack([grid.lats[0] + rows * grid.res[0], longitudes], axis=1),
    )


def _edge_to_edge(length: int, side: int, overlap: int) -> NDArray[np.float64]:
    """Where tiles begin on an axis that does not wrap. The last one is moved back to end on the edge."""
    last = length - side
    # AtmoRep leaves out a tile that begins one point before the last. It is kept where there would be a gap.
    starts = list(range(0, last - 1, side - overlap))
    covered = starts[-1] + side if starts else 0
    return np.array([*starts, *([covered] if covered < last else []), last], np.float64)
