"""Run a plan's tasks on the cluster and gather what they return."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field, replace

import pyarrow as pa

from shardwright.conversion.guards import FOREIGN_FILE
from shardwright.conversion.plan import Plan, PlannedShard
from shardwright.conversion.recipe import Recipe
from shardwright.conversion.result import Action
from shardwright.conversion.site import Site
from shardwright.conversion.sizes import rough_amount
from shardwright.conversion.task import Outcome, ShardJob, build_shard
from shardwright.findings import Code, Finding, Severity
from shardwright.formats.manifest import ShardRecord
from shardwright.progress import Amount
from shardwright.storage import Location
from shardwright.validation.table_checks import label_findings

OLD_SHARD_KEPT = Code(
    "old-shard-kept",
    Severity.WARNING,
    "The source of an old shard has changed, and `--append` left the shard as it is.",
    "Run once without --append to bring it up to date.",
)


@dataclass
class Executed:
    errors: list[Finding] = field(default_factory=list)
    """Why shards were not built."""
    warnings: list[Finding] = field(default_factory=list)
    unbuilt_rows: list[pa.Table] = field(default_factory=list)
    emptied: dict[str, ShardRecord] = field(default_factory=dict)
    actions: dict[str, Action] = field(default_factory=dict)
    """By fingerprint."""


def execute(plan: Plan, recipe: Recipe, site: Site, *, check_only: bool) -> Executed:
    """Build the shards that are not yet right, and give each its receipt in the plan."""
    executed, out = Executed(), site.out
    shards = [shard for shard in plan.unbuilt if not all(entry.problems for entry in shard.entries)]
    if not shards:
        return executed
    jobs = [
        ShardJob(
            replace(recipe, reader=shard.reader) if shard.reader else recipe,
            out,
            shard.path,
            shard.split,
            shard.entries,
            shard.fingerprint,
            check_only=check_only,
            compares=shard.exists and not check_only,
            may_replace=shard.may_replace,
            stages=plan.stages,
        )
        for shard in shards
    ]
    from_source = [entry for shard in shards if not shard.reader for entry in shard.entries]
    session = site.session(len(jobs), rough_amount(recipe, from_source))
    results = session.run(
        build_shard,
        jobs,
        stage="check" if check_only else "write",
        groups=[job.split for job in jobs],
        total=Amount(shards=len(jobs), samples=sum(len(job.entries) for job in jobs)),
    )
    outcomes: dict[int, Outcome] = {}
    with closing(results):
        for index, result in results:
            if isinstance(result, Outcome):
                outcome = result
            else:
                outcome = Outcome(None, [result.finding(out / jobs[index].path)])
            session.found([*outcome.findings, *(label_findings(outcome.rows) if outcome.rows else ())])
            outcomes[index] = outcome
    for index, shard in enumerate(shards):
        _take(outcomes[index], shard, out, executed)
    return executed


def _take(outcome: Outcome, shard: PlannedShard, out: Location, executed: Executed) -> None:
    if outcome.differs and shard.standing:
        shard.receipt = shard.standing
        executed.warnings.append(OLD_SHARD_KEPT.finding("the source now gives other bytes", file=shard.path))
    elif outcome.differs:
        cause = "it differs from what this source and these options give, and we have no record of writing it"
        executed.errors.append(FOREIGN_FILE.finding(cause, file=out / shard.path))
    elif outcome.receipt is None:
        executed.errors += outcome.findings
        executed.unbuilt_rows += [] if outcome.rows is None else [outcome.rows]
    elif outcome.receipt.record.samples:
        shard.receipt = outcome.receipt
        executed.actions[shard.fingerprint] = "verify" if outcome.unchanged else "write"
    else:
        executed.emptied[shard.fingerprint] = outcome.receipt.record
