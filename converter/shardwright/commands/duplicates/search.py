"""`shardwright.duplicates` and `shardwright.similar`."""

from __future__ import annotations

import logging
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.cluster import ClusterLike
from shardwright.commands.duplicates import TOLERANCE, require_tolerance
from shardwright.commands.duplicates.grouping import group_shapes
from shardwright.commands.duplicates.signatures import Signatures
from shardwright.geometry.alignment import EXACT
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.progress import Reporter
from shardwright.model.wording import counted
from shardwright.reading.discovery import Paths, find_shards
from shardwright.reading.refs import ShardSet
from shardwright.reading.shard_jobs import ShardJobs

if TYPE_CHECKING:
    import pandas as pd

NO_SHAPES = FindingKind(
    "no-shapes",
    Severity.ERROR,
    "A dataset has no meshes and no clouds, so it cannot be searched for duplicates.",
    "`shardwright stats` lists its members. Shapes are read from arrays and from mesh files.",
)

_log = logging.getLogger("shardwright")


class Duplicate(NamedTuple):
    """A sample of a group, and how it matches another one of that group."""

    group: int
    id: str
    split: str
    kind: str
    distance: float
    match: str
    dataset: str


class Search(NamedTuple):
    groups: list[list[Duplicate]]
    """Those that leak come first. A group's samples are in stored order."""
    leaks: int
    """How many groups span two splits, or the two datasets."""
    shapes: int
    left_out: list[Finding]

    def table(self) -> pa.Table:
        types = [pa.int64(), pa.string(), pa.string(), pa.string(), pa.float64(), pa.string(), pa.string()]
        rows = [one._asdict() for group in self.groups for one in group]
        return pa.Table.from_pylist(rows, pa.schema(zip(Duplicate._fields, types, strict=True)))


def duplicates(
    path: Paths,
    other: Paths | None = None,
    *,
    tolerance: float = TOLERANCE,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> pd.DataFrame:
    """A row for each sample that has the same shape as another, however it was moved, scaled or meshed.

    The columns are `group`, `id`, `split`, `kind`, `distance`, `match` and `dataset`. Groups that span
    splits come first. With `other`, only what the two datasets have in common is looked for.
    `tolerance` is the largest gap between two aligned shapes, as a share of their radius.
    """
    datasets = [find_shards(one) for one in (path, other) if one is not None]
    search = find_duplicates(datasets, ShardJobs(cluster, workers, reporter), tolerance)
    if search.left_out:
        _log.warning(
            "%s left out, the first: %s", counted(len(search.left_out), "sample"), search.left_out[0]
        )
    frame: pd.DataFrame = search.table().to_pandas()
    return frame


def similar(
    path: Paths,
    id: str,
    *,
    split: str | None = None,
    count: int = 20,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> pd.DataFrame:
    """The `id`, `split` and `distance` of the other samples whose shapes are most like this one's.

    The distance is between signatures, so it ranks overall proportions and is blind to small details.
    `split` says which sample is meant, if several splits have the id.
    """
    jobs = ShardJobs(cluster, workers, reporter)
    frame: pd.DataFrame = find_similar(find_shards(path), id, count, jobs, split).to_pandas()
    return frame


def find_similar(
    dataset: ShardSet, id: str, count: int, jobs: ShardJobs, split: str | None = None
) -> pa.Table:
    if count < 1:
        raise UsageError(f"count must be at least 1, not {count}.")
    shapes = _signatures([dataset], jobs)
    named = np.flatnonzero(pc.equal(shapes.table["id"], id))
    meant = {own: row for row, own in zip(named, shapes.splits(named), strict=True) if split in (None, own)}
    if not meant:
        where = "" if split is None else f" in the split {split!r}"
        raise UsageError(f"There is no sample {id!r} with a mesh or a cloud{where}.")
    if len(meant) > 1:
        raise UsageError(f"The splits {' and '.join(meant)} each have a sample {id!r}. Name one with split=.")
    (row,) = meant.values()
    distances = np.linalg.norm(shapes.values - shapes.values[row], axis=1).astype(np.float64)
    rows = distances.argsort(kind="stable")
    rows = rows[rows != row][:count]
    return pa.table({"id": shapes.ids(rows), "split": shapes.splits(rows), "distance": distances[rows]})


def find_duplicates(datasets: list[ShardSet], jobs: ShardJobs, tolerance: float = TOLERANCE) -> Search:
    """Within one dataset, or between two."""
    require_tolerance(tolerance)
    with jobs.on_one_cluster():
        shapes, between = _signatures(datasets, jobs), len(datasets) > 1
        is_other = shapes.shard_numbers >= len(datasets[0].shards)
        groups, matches = group_shapes(shapes, max(tolerance, EXACT), jobs, is_other if between else None)
    best: dict[int, tuple[float, int]] = {}
    for (one, other), distance in matches.items():
        for row, match in (one, other), (other, one):
            best[row] = min(best.get(row, (distance, match)), (distance, match))
    rows = np.array(sorted(best), np.intp)
    ids = dict(zip(rows.tolist(), shapes.ids(rows), strict=True))
    roots, members, places = _dataset_names(datasets), defaultdict(list), defaultdict(set)
    for row, split in zip(ids, shapes.splits(rows), strict=True):
        distance, match = best[row]
        is_identical = shapes.digests[row] == shapes.digests[match]
        kind = "identical" if is_identical else "same-surface" if distance <= EXACT else "near"
        root = roots[shapes.shard_numbers[row]]
        members[groups[row]].append(Duplicate(0, ids[row], split, kind, round(distance, 6), ids[match], root))
        places[groups[row]].add(str(is_other[row]) if between else split)
    leaks = [group for group in members if len(places[group]) > 1]
    order = leaks if between else sorted(members, key=lambda group: len(places[group]) == 1)
    numbered = [[one._replace(group=n) for one in members[group]] for n, group in enumerate(order, 1)]
    return Search(numbered, len(leaks), len(shapes.digests), shapes.left_out)


def _dataset_names(datasets: list[ShardSet]) -> list[str]:
    """One for each shard. Two choices of shards from one split of one folder differ only by their files."""
    first, last = datasets[0], datasets[-1]
    by_file = first is not last and first.root == last.root and set(first.splits) & set(last.splits)
    return [str(shard.location if by_file else found.root) for found in datasets for shard in found.shards]


def _signatures(datasets: list[ShardSet], jobs: ShardJobs) -> Signatures:
    for found in datasets:
        found.require_whole()
    shapes = Signatures([shard for found in datasets for shard in found.shards], jobs)
    in_first = int((shapes.shard_numbers < len(datasets[0].shards)).sum())
    for found, count in zip(datasets, (in_first, len(shapes.digests) - in_first), strict=False):
        if not count:
            raise NO_SHAPES.error("no sample has a mesh or a cloud that can be read", file=found.root)
    return shapes
