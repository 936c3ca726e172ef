"""The times and places of a store's values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.stores.fields.format.problems import BAD_FIELD_STORE

_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
# In grid steps. Coordinates are often stored as float32.
_SLACK = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    times: NDArray[np.datetime64]
    lats: NDArray[np.float64]
    """Colatitudes: 0 is the North Pole."""
    lons: NDArray[np.float64]
    res: tuple[float, float]
    is_global: bool

    def __post_init__(self) -> None:
        self._check_times()
        for name, axis, step in zip(("lats", "lons"), (self.lats, self.lons), self.res, strict=True):
            if not np.all(abs(axis - axis[0] - step * np.arange(len(axis))) <= _SLACK * step):
                raise BAD_FIELD_STORE.error(
                    f"`{name}` runs from {axis[0]:g} to {axis[-1]:g} in {len(axis)} points, "
                    f"but must rise evenly by the {step:g} degrees of `res`"
                    + (", as colatitude (0 is the North Pole)" if name == "lats" else "")
                )
        if self.lats[0] < -_SLACK or self.lats[-1] > 180 + _SLACK:
            raise BAD_FIELD_STORE.error(
                f"`lats` runs from {self.lats[0]:g} to {self.lats[-1]:g}, "
                "but must be colatitude, from 0 at the North Pole to 180"
            )
        if self.is_global and abs(len(self.lons) - 360 / self.res[1]) > _SLACK:
            raise BAD_FIELD_STORE.error(
                f"`is_global` is set, but {len(self.lons)} columns of {self.res[1]:g} degrees are not 360"
            )

    def months(self, steps: NDArray[np.int64]) -> NDArray[np.int64]:
        """The steps' rows in the statistics, which begin in January of the first year."""
        return np.asarray(self.times[steps].astype("M8[M]") - self.first_month).astype(np.int64)

    @property
    def first_month(self) -> np.datetime64:
        month: np.datetime64 = self.times[0].astype("M8[Y]").astype("M8[M]")
        return month

    def describe_times(self) -> str:
        if len(self.times) == 1:
            return f"only {self.times[0]}"
        hours = (self.times[1] - self.times[0]) / np.timedelta64(1, "h")
        return f"{len(self.times):,} steps from {self.times[0]} to {self.times[-1]}, every {hours:g} h"

    def describe_area(self) -> str:
        return (
            f"latitudes {90 - self.lats[0]:g} to {90 - self.lats[-1]:g} and longitudes {self.lons[0]:g} to "
            f"{self.lons[-1]:g}, in {len(self.lats)} x {len(self.lons)} points"
        )

    def _check_times(self) -> None:
        if np.isnat(self.times).any():
            raise BAD_FIELD_STORE.error(f"`time` has no value at step {np.isnat(self.times).argmax()}")
        gaps = np.diff(self.times).astype(np.int64)
        if len(uneven := np.flatnonzero((gaps != gaps[:1]) | (gaps <= 0))):
            step = uneven[0]
            raise BAD_FIELD_STORE.error(
                f"`time` must rise evenly, but {self.times[step]} (step {step}) "
                f"is followed by {self.times[step + 1]}"
            )


def decode_times(values: NDArray[Any], attributes: dict[str, Any]) -> NDArray[np.datetime64]:
    """Timestamps, or numbers with CF units as xarray writes them."""
    if values.dtype.kind == "M":
        return values.astype("M8[s]")
    import cftime

    units, calendar = str(attributes.get("units")), str(attributes.get("calendar", "standard")).lower()
    try:
        if values.dtype.kind not in "iuf" or calendar not in _CALENDARS:
            raise ValueError
        origin, next_step = cftime.num2date([0, 1], units, calendar)
    except (ValueError, TypeError):
        raise BAD_FIELD_STORE.error(
            f"`time` holds {values.dtype} in the units {units!r} and the calendar {calendar!r}, but must "
            "hold datetime64, or numbers with units like 'hours since 1979-01-01' in the standard calendar"
        ) from None
    # Counting from 1970 takes in the days that the standard calendar skipped in 1582.
    start = (origin - cftime.datetime(1970, 1, 1, calendar=calendar)).total_seconds()
    seconds = start + values.astype(np.float64) * (next_step - origin).total_seconds()
    return np.asarray(np.rint(seconds).astype("M8[s]"))
