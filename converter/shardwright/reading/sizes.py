"""Columns that follow from the measured bounds. Filters know them, though no table stores them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.codecs.arrow import as_floats
from shardwright.shards.table import GEOMETRY_TYPES


def extents(table: pa.Table) -> NDArray[np.float64]:
    """The longest side of each mesh's bounding box, or else of the cloud's. NaN where there is neither."""

    def longest(prefix: str) -> NDArray[np.float64]:
        sides = [as_floats(table[f"{prefix}max_{a}"]) - as_floats(table[f"{prefix}min_{a}"]) for a in "xyz"]
        return np.asarray(np.max(sides, axis=0))

    mesh = longest("")
    return np.where(np.isnan(mesh), longest("points_"), mesh)


def relative_sizes(table: pa.Table) -> NDArray[np.float64]:
    """Each extent divided by the table's median extent."""
    sizes = extents(table)
    return sizes / (np.median(sizes[sizes > 0]) if (sizes > 0).any() else np.nan)


SIZE_COLUMNS = {"extent": extents, "relative_size": relative_sizes}
MEASURED = frozenset([*GEOMETRY_TYPES, *SIZE_COLUMNS])
"""The names that a table can answer for only if its shapes were measured."""
