"""Run a plan's tasks on the cluster and gather what they return."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

import pyarrow as pa

from shardwright.engine.context import RunContext
from shardwright.engine.guards import FOREIGN_FILE
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.receipts import Receipt
from shardwright.engine.recipe import Recipe
from shardwright.engine.result import Action
from shardwright.engine.samples import Samples
from shardwright.engine.task import Mode, Outcome, ShardJob, build_shard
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
    receipts: dict[str, Receipt] = field(default_factory=dict)
    """By the shard's path."""
    errors: list[Finding] = field(default_factory=list)
    """Why shards were not built."""
    warnings: list[Finding] = field(default_factory=list)
    unbuilt_rows: list[pa.Table] = field(default_factory=list)
    emptied: dict[str, ShardRecord] = field(default_factory=dict)
    actions: dict[str, Action] = field(default_factory=dict)
    """By fingerprint."""


def execute(
    plan: Plan,
    samples: Samples,
    context: RunContext,
    *,
    recipes: Mapping[str, Recipe] | None = None,
    check_only: bool = False,
) -> Executed:
    """Build the shards that are not yet right. `recipes` has those that differ from the run's, by path."""
    executed, out, recipes = Executed(), context.out, recipes or {}
    shards = [shard for shard in plan.unbuilt if not all(entry.problems for entry in shard.entries)]
    if not shards:
        return executed
    entries, recipe = [entry for shard in shards for entry in shard.entries], samples.recipe
    session = samples.session(len(shards), entries)
    if recipe.has_given_steps and len(shards) < session.threads and not check_only:
        samples.compute([e for e, kept in zip(entries, samples.computed(entries), strict=True) if not kept])
    jobs = [
        ShardJob(
            recipes.get(shard.path, recipe),
            out,
            shard.path,
            shard.split,
            shard.entries,
            samples.computed(shard.entries),
            shard.fingerprint,
            Mode.CHECK if check_only else _mode(shard),
            plan.stages,
            shard.doubted,
        )
        for shard in shards
    ]
    results = session.run(
        build_shard,
        jobs,
        stage="check" if check_only else "write",
        groups=[job.split for job in jobs],
        total=Amount(shards=len(jobs), samples=len(entries)),
    )
    outcomes: dict[int, Outcome] = {}
    with closing(results):
        for index, result in results:
            if isinstance(result, Outcome):
                outcome = result
            else:
                outcome = Outcome(None, [result.finding(out / jobs[index].path)])
            session.found([finding for finding in outcome.findings if not finding.is_note])
            outcomes[index] = outcome
    for index, shard in enumerate(shards):
        _take(outcomes[index], shard, out, executed)
    return executed


def _mode(shard: PlannedShard) -> Mode:
    return Mode.CREATE if not shard.exists else Mode.UPDATE if shard.may_replace else Mode.VERIFY


def _take(outcome: Outcome, shard: PlannedShard, out: Location, executed: Executed) -> None:
    if outcome.differs and shard.standing:
        executed.receipts[shard.path] = shard.standing
        executed.warnings.append(OLD_SHARD_KEPT.finding("the source now gives other bytes", file=shard.path))
    elif outcome.differs:
        cause = "it differs from what this source and these options give, and we have no record of writing it"
        executed.errors.append(FOREIGN_FILE.finding(cause, file=out / shard.path))
    elif outcome.receipt is None:
        executed.errors += (finding for finding in outcome.findings if not finding.is_note)
        executed.unbuilt_rows += [] if outcome.rows is None else [outcome.rows]
    elif outcome.receipt.record.samples:
        executed.receipts[shard.path] = outcome.receipt
        executed.actions[shard.fingerprint] = (
            "write" if not outcome.unchanged else "keep" if shard.doubted else "verify"
        )
    else:
        executed.emptied[shard.fingerprint] = outcome.receipt.record
