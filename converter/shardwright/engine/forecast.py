"""What a dry run expects of the real one: its core time, and whether the jobs that were asked for suit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shardwright.cluster import ClusterOptions
from shardwright.cluster.fleet import Capacity
from shardwright.engine.plan import PlannedShard
from shardwright.engine.recipe import Recipe
from shardwright.engine.schedule import schedule
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.wording import counted, format_duration

TOO_FEW_SHARDS = FindingKind(
    "too-few-shards",
    Severity.WARNING,
    "A dry run shows fewer shards to write than `--jobs`, and one job writes a shard.",
    "Lower --samples-per-shard, or ask for fewer --jobs.",
)
SHARD_TOO_LONG = FindingKind(
    "shard-too-long",
    Severity.WARNING,
    "A dry run expects a shard to take longer than a job's wall time.",
    "Raise --walltime, or lower --samples-per-shard.",
)


def job_warnings(
    shards: Sequence[PlannedShard], core_seconds: float, recipe: Recipe, cluster: ClusterOptions
) -> Iterator[Finding]:
    if not shards or not cluster.submits_jobs:
        return
    from shardwright.cluster.job_spec import JobSpec

    try:
        spec = JobSpec(cluster, holds_gil=recipe.pipeline.has_functions)
    except UsageError:  # The command reports that when it prints the job script.
        return
    jobs = spec.jobs(None)
    capacity = Capacity(jobs * spec.processes(), jobs * spec.cores)
    pieces = schedule([shard.entries for shard in shards], capacity, may_split=recipe.has_given_steps)
    if cluster.jobs and len(pieces) < jobs:
        yield TOO_FEW_SHARDS.finding(f"{counted(len(shards), 'shard')} cannot keep {jobs} jobs busy")
    longest = core_seconds * pieces[0].weight / sum(piece.weight for piece in pieces)
    if (limit := spec.wall_seconds()) and longest > limit:
        cause = (
            f"it would take a core about {format_duration(longest)}, and a job has {format_duration(limit)}"
        )
        yield SHARD_TOO_LONG.finding(cause, file=shards[pieces[0].shard].path)
