"""The groups of duplicates among the rows of a table, for `subset --unique` and `split --group`."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.engine.context import RunContext
from shardwright.model.findings import Finding
from shardwright.reading.refs import ShardSet

_KEPT_FIRST = (re.compile("test", re.I), re.compile("val|dev", re.I), re.compile("^(?!.*train)", re.I))


def duplicate_groups(
    found: ShardSet, table: pa.Table, context: RunContext, tolerance: float
) -> tuple[list[int | None], list[Finding]]:
    """Each row's group, or None, and a warning for each sample that could not be compared."""
    from shardwright.commands.duplicates.search import find_duplicates  # SciPy is slow to import.

    search = find_duplicates([found], context.jobs, tolerance)
    groups = {(one.id, one.split): one.group for group in search.groups for one in group}
    places = zip(table["id"].to_pylist(), table["split"].to_pylist(), strict=True)
    return [groups.get(place) for place in places], search.left_out


def one_of_each(table: pa.Table, groups: list[int | None]) -> NDArray[np.bool_]:
    """Which rows to keep: of each group the first in a test split, so that a benchmark keeps its shapes."""
    splits, kept = table["split"].to_pylist(), np.array([group is None for group in groups], bool)
    ranks = {split: [not pattern.search(split) for pattern in _KEPT_FIRST] for split in set(splits)}
    firsts: dict[int | None, int] = {}
    for row in sorted(np.flatnonzero(~kept).tolist(), key=lambda row: ranks[splits[row]]):
        firsts.setdefault(groups[row], row)
    kept[list(firsts.values())] = True
    return kept
