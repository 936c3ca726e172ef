"""`shardwright.stats`: a row a sample, from the manifest's table or else from the shards themselves."""

from __future__ import annotations

import logging
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from shardwright.cluster import ClusterLike
from shardwright.commands.stats_classes import point_classes
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.progress import Reporter
from shardwright.model.wording import counted
from shardwright.reading.discovery import Paths, find_shards, path_list
from shardwright.reading.expressions import parse_filter
from shardwright.reading.index import (
    Detail,
    Scan,
    Scans,
    indexes_by_name,
    is_recorded,
    recorded_table,
)
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.shards.table import concatenate
from shardwright.stores.objects.stats import object_stats, object_store_at

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("shardwright")


class Survey(NamedTuple):
    found: ShardSet
    table: pa.Table
    """The sample table, `members` included."""
    findings: list[Finding]
    """Shards that are not listed, and why some samples have no labels or no geometry."""


def stats(
    path: Paths,
    *,
    split: str | None = None,
    where: str | None = None,
    geometry: bool = True,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> pd.DataFrame:
    """A row for each sample, in stored order: its place, its geometry, and its labels as `label.<name>`.

    What no manifest records is measured, unless `geometry` is false, and kept in the user's cache folder.
    If points have labels, `attrs["point_classes"]` counts them by class, also unless `geometry` is false.
    Raises `DataError` if a shard is missing or cannot be read to its end.
    """
    import pandas as pd

    paths = path_list(path)
    if store := object_store_at(paths):
        refuse_for_objects(split, where)
        return object_stats(store)
    jobs = ShardJobs(cluster, workers, reporter)
    surveyed = survey(paths, jobs, split=split, where=where, geometry=geometry)
    if findings := surveyed.findings:
        _log.warning("%s in the shards, the first: %s", counted(len(findings), "problem"), findings[0])
    # Plain integers would turn into floats, and flags into objects, wherever one value is not defined.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    frame: pd.DataFrame = surveyed.table.drop_columns("members").to_pandas(types_mapper=nullable.get)
    if geometry and (classes := point_classes(surveyed.found.shards, surveyed.table, jobs)):
        frame.attrs["point_classes"] = classes
    return frame


def refuse_for_objects(split: str | None, where: str | None) -> None:
    if split is not None or where is not None:
        raise UsageError("--split and --where choose samples of shards, and this is an object store.")


def survey(
    path: Paths, jobs: ShardJobs, *, split: str | None = None, where: str | None = None, geometry: bool = True
) -> Survey:
    condition = None if where is None else parse_filter(where)
    found, detail = find_shards(path, split), Detail.GEOMETRY if geometry else Detail.LABELS
    found.require_whole()
    unrecorded = [shard for shard in found.shards if not is_recorded(shard, detail)]
    indexes = indexes_by_name(unrecorded, detail, partial(_measure, jobs))
    if damage := [finding for shard in unrecorded for finding in indexes[shard.name].damage]:
        raise DataError(damage)
    # Recorded shards mostly come in one run, for which the table is read once.
    parts = []
    for is_scanned, run in groupby(found.shards, lambda shard: shard.name in indexes):
        shards = list(run)
        parts += [indexes[s.name].table for s in shards] if is_scanned else [recorded_table(found, shards)]
    table = parts[0] if len(parts) == 1 else concatenate(parts)
    if condition:
        table = table.filter(condition.mask(table))
    findings = [finding for shard in unrecorded for finding in indexes[shard.name].findings]
    return Survey(found, table, [*found.findings, *findings])


def _measure(jobs: ShardJobs, scan: Scan, shards: list[ShardRef]) -> Scans:
    return jobs.run(scan, shards, shards, stage="measure", findings_of=attrgetter("damage"))
