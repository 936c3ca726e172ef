"""Shapes on which float32 leaves a coarse grid."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from shardwright.checks.base import Check, at_rows
from shardwright.codecs.arrow import as_floats
from shardwright.geometry.checks import FAR
from shardwright.geometry.origin import is_coarse
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.sample import NORMALIZATION
from shardwright.shards.table import LABEL_PREFIX, nested_value

COARSE_COORDINATES = FindingKind(
    "coarse-coordinates",
    Severity.WARNING,
    "A shape lies so far from the origin, as on a map's grid, that float32 loses its detail.",
    "Subtract an offset from the positions in float64, and export the shape again.",
)

_ROWS_AT_ONCE = 65_536
_THOUSANDS = re.compile(r"\d{4}\.")


class Precision(Check):
    only_notes_in = "validate"

    def table(self, table: pa.Table) -> list[Finding]:
        far = (*_far_shapes(table, ""), *_far_shapes(table, "points_"))
        causes = {row: cause for row, reach, size in far if (cause := coarseness(reach, size))}
        return at_rows(table, COARSE_COORDINATES, None, sorted(causes.items()))


def coarseness(reach: float, size: float) -> str | None:
    """What is lost of a shape of this size whose largest coordinate is `reach`, if anything."""
    if not is_coarse(reach, size):
        return None
    step = np.spacing(np.float32(reach))
    return f"it is {size:.3g} across, and at {reach:,.0f} float32 has steps of {step:.2g}"


def were_coarse(table: pa.Table) -> bool:
    """Whether the recorded transform of any sample says that it was such a shape before it was normalized."""
    name = LABEL_PREFIX + NORMALIZATION
    for text in table[name].to_pylist() if name in table.column_names else ():
        if isinstance(text, str) and _THOUSANDS.search(text):
            # Other people's labels of this name may hold anything.
            with suppress(LookupError, TypeError, ValueError, ArithmeticError):
                moved = nested_value(text)
                if is_coarse(max(map(abs, moved["center"])), 2 / moved["scale"]):
                    return True
    return False


def _far_shapes(table: pa.Table, prefix: str) -> Iterator[tuple[int, float, float]]:
    """The row, the largest coordinate and the size of each."""
    names = [f"{prefix}{end}_{axis}" for end in ("min", "max") for axis in "xyz"]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        bounds = np.array([as_floats(table[name].slice(start, _ROWS_AT_ONCE)) for name in names])
        reach, size = np.abs(bounds).max(axis=0), (bounds[3:] - bounds[:3]).max(axis=0)
        yield from ((start + row, reach[row], size[row]) for row in np.flatnonzero(reach >= FAR).tolist())


CHECK = Precision
