"""From signatures to groups, in rounds that each align only a few pairs for each shape."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from shardwright.commands.duplicates.candidates import candidate_pairs
from shardwright.commands.duplicates.signatures import Signatures
from shardwright.commands.duplicates.verdicts import Pair, Verdicts
from shardwright.geometry.connectivity import Rows, linked_groups
from shardwright.reading.shard_jobs import ShardJobs


class Grouping(NamedTuple):
    groups: Rows
    """A number for each row, which it shares with its duplicates."""
    matches: dict[Pair, float]
    """The distances of the pairs that hold the groups together."""


def group_shapes(
    shapes: Signatures, tolerance: float, jobs: ShardJobs, is_other: NDArray[np.bool_] | None = None
) -> Grouping:
    """With `is_other`, only pairs of a marked and an unmarked row are aligned."""
    count = len(shapes.digests)
    _, firsts, inverse = np.unique(shapes.digests, return_index=True, return_inverse=True)
    matches = {(first, row): 0.0 for row, first in enumerate(firsts[inverse].tolist()) if first != row}
    sides = [np.arange(count)] if is_other is None else [np.flatnonzero(~is_other), np.flatnonzero(is_other)]
    verdicts, groups = Verdicts(shapes, tolerance, jobs), _groups(matches, count)

    def accept(pairs: list[Pair]) -> Rows:
        for pair in pairs:
            if (distance := verdicts.get(pair)) is not None and distance < math.inf:
                matches[pair] = distance
        return _groups(matches, count)

    while True:
        # One shape stands for its group, or the members of a large group would find only each other.
        before, sides = len(matches), [rows[np.sort(np.unique(groups[rows], True)[1])] for rows in sides]
        found = [candidate_pairs(shapes, *two, tolerance) for two in zip(sides, sides[::-1], strict=True)]
        pairs = _neighbours_together(np.unique(np.concatenate(found), axis=0), count)
        pairs = [(one, other) for one, other in pairs if groups[one] != groups[other]]
        groups = accept(pairs)
        verdicts.decide([p for p in pairs if groups[p[0]] != groups[p[1]] and verdicts.get(p) is None])
        groups = accept(pairs)
        if len(matches) == before:
            return Grouping(groups, matches)


def _groups(pairs: Rows | dict[Pair, float], count: int) -> Rows:
    one, other = np.array(list(pairs), np.intp).reshape(-1, 2).T
    return linked_groups(one, other, count)


def _neighbours_together(pairs: Rows, count: int) -> list[Pair]:
    """So that a task reads each of its shapes for several pairs."""
    graph = csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    order = reverse_cuthill_mckee(graph).argsort()[pairs].min(axis=1).argsort(kind="stable")
    return [(one, other) for one, other in pairs[order].tolist()]
