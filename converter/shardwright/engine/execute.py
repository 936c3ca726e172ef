"""Run a plan's tasks on the cluster and gather what they return."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field, replace

import pyarrow as pa

from shardwright.checks.table_checks import label_findings
from shardwright.engine.context import RunContext
from shardwright.engine.guards import FOREIGN_FILE
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.recipe import Recipe
from shardwright.engine.result import Action
from shardwright.engine.sizes import rough_amount
from shardwright.engine.task import Outcome, ShardJob, build_shard
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.progress import Amount
from shardwright.shards.manifest import ShardRecord
from shardwright.storage import Location

OLD_SHARD_KEPT = FindingKind(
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


def execute(plan: Plan, recipe: Recipe, context: RunContext, *, check_only: bool) -> Executed:
    """Build the shards that are not yet right, and give each its receipt in the plan."""
    executed, out = Executed(), context.out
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
    session = context.session(len(jobs), rough_amount(recipe, from_source))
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
