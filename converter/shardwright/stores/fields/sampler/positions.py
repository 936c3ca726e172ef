"""Where windows lie: drawn at random, or at the times and places that the caller gives."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.stores.fields.format.grid import Grid
from shardwright.stores.fields.format.store import FieldStore
from shardwright.stores.fields.sampler.request import Window, numbers

# In grid points. It absorbs the rounding on grids such as 0.1 degrees.
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Positions:
    """An entry for each window."""

    last_steps: NDArray[np.int64]
    first_rows: NDArray[np.int64]
    first_columns: NDArray[np.int64]
    centres: NDArray[np.float64]
    """Colatitude and longitude."""

    def __len__(self) -> int:
        return len(self.last_steps)

    def __getitem__(self, part: slice) -> Positions:
        return Positions(*(values[part] for values in vars(self).values()))


def steps_in(store: FieldStore, years: Any) -> NDArray[np.bool_]:
    """Which of the store's steps lie in these years. None means all."""
    held = store.grid.times.astype("M8[Y]").astype(np.int64) + 1970
    if years is None:
        return np.ones(len(held), bool)
    wanted = numbers("years", years, "a list of years")
    if len(absent := np.setdiff1d(wanted, held)):
        raise UsageError(
            f"{store.name} has no step in {', '.join(f'{year:g}' for year in absent)}. "
            f"It has {store.grid.describe_times()}."
        )
    return np.isin(held, wanted)


def fitting_ends(allowed: NDArray[np.bool_], window: Window) -> NDArray[np.int64]:
    """The last steps of all windows that lie wholly among the allowed steps."""
    before = np.concatenate([[0], np.cumsum(allowed)])
    span = window.reach + 1
    return np.flatnonzero(before[span:] - before[:-span] == span) + window.reach


def random_positions(
    grid: Grid, window: Window, last_step: int, count: int, rng: np.random.Generator
) -> Positions:
    """Every place where the window fits is equally likely."""
    width = len(grid.lons)
    rows = rng.integers(len(grid.lats) - window.rows + 1, size=count)
    columns = rng.integers(width if grid.is_global else width - window.columns + 1, size=count)
    centres = grid.lats[rows + window.rows // 2], grid.lons[(columns + window.columns // 2) % width]
    return Positions(np.full(count, last_step), rows, columns, np.stack(centres, axis=1))


def given_positions(store: FieldStore, window: Window, positions: Any) -> Positions:
    grid, form = store.grid, "one or more rows of [year, month, day, hour, latitude, longitude]"
    table = numbers("positions", positions, form, width=6)
    colatitudes, longitudes = 90 - table[:, 4], table[:, 5]
    # Add the multiple of 360 degrees that brings the longitude nearest to the grid.
    turns = np.round((longitudes - (grid.lons[0] + grid.lons[-1]) / 2) / 360)
    rows = first_points((colatitudes - grid.lats[0]) / grid.res[0], window.rows)
    columns = first_points((longitudes - 360 * turns - grid.lons[0]) / grid.res[1], window.columns)
    fits = (rows >= 0) & (rows + window.rows <= len(grid.lats))
    if grid.is_global:
        columns %= len(grid.lons)
    else:
        fits &= (columns >= 0) & (columns + window.columns <= len(grid.lons))
    if not fits.all():
        number = int(fits.argmin())
        raise UsageError(
            f"The window of position {number}, at latitude {table[number, 4]:g} and longitude "
            f"{table[number, 5]:g}, leaves the grid. {store.name} has {grid.describe_area()}. "
            f"This window fits around {_describe_room(grid, window)}."
        )
    centres = np.stack([colatitudes, longitudes], axis=1)
    return Positions(last_steps(store, window, table[:, :4]), rows, columns, centres)


def first_points(centres: NDArray[np.float64], side: int) -> NDArray[np.int64]:
    """Where windows begin, from centres in grid points. An even side has one more point before its centre."""
    return np.floor(centres - side / 2 + 0.5 + _NUDGE).astype(np.int64)


def last_steps(store: FieldStore, window: Window, dates: NDArray[np.float64]) -> NDArray[np.int64]:
    """The steps of rows of [year, month, day, hour], at each of which a window can end."""
    grid = store.grid
    distinct, which = np.unique(dates, axis=0, return_inverse=True)
    times = np.array([_moment(*date) for date in distinct.tolist()], "M8[s]")[which.ravel()]
    steps = np.searchsorted(grid.times, times).clip(max=len(grid.times) - 1)
    if len(absent := times[grid.times[steps] != times]):
        raise UsageError(f"{store.name} has no step at {absent[0]}. It has {grid.describe_times()}.")
    if len(early := times[steps < window.reach]):
        raise UsageError(
            f"The window that ends at {early[0]} would begin before the first step. {store.name} has "
            f"{grid.describe_times()}, so the first window ends at {grid.times[window.reach]}."
        )
    return steps


def _moment(year: float, month: float, day: float, hour: float) -> datetime:
    try:
        if year % 1 or month % 1 or day % 1 or not 0 <= hour < 24:
            raise ValueError("it needs a whole year, month and day, and an hour from 0 to below 24")
        return datetime(int(year), int(month), int(day)) + timedelta(seconds=round(hour * 3600))
    except ValueError as error:
        raise UsageError(f"[{year:g}, {month:g}, {day:g}, {hour:g}] is not a time: {error}.") from None


def _describe_room(grid: Grid, window: Window) -> str:
    north, south = 90 - grid.lats[[window.rows // 2, window.rows // 2 - window.rows]]
    west, east = grid.lons[[window.columns // 2, window.columns // 2 - window.columns]]
    longitudes = "any longitude" if grid.is_global else f"longitudes {west:g} to {east:g}"
    return f"latitudes {north:g} to {south:g} and {longitudes}"
