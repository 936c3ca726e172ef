"""Run a plan's tasks on the cluster and gather what they return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from shardwright.cluster import in_order
from shardwright.engine.computed import Computed, compute_part
from shardwright.engine.context import RunContext
from shardwright.engine.guards import FOREIGN_FILE
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.receipts import Receipt
from shardwright.engine.recipe import Recipe
from shardwright.engine.result import Action
from shardwright.engine.samples import Samples
from shardwright.engine.schedule import Piece, schedule
from shardwright.engine.task import Mode, Outcome, ShardJob, build_shard
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.progress import Amount
from shardwright.shards.manifest import ShardRecord
from shardwright.storage import Location

if TYPE_CHECKING:
    from shardwright.cluster.session import Session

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
    may_split = recipe.has_given_steps and not check_only and not any(any(job.computed) for job in jobs)
    pieces = schedule([job.entries for job in jobs], session.capacity, may_split=may_split)
    stage = "check" if check_only else "compute" if any(piece.part for piece in pieces) else "write"
    outcomes = _perform(jobs, pieces, session, stage)
    if left := [Piece(0, number) for number in range(len(jobs)) if number not in outcomes]:
        outcomes |= _perform(jobs, left, session, "write")
    for number, shard in enumerate(shards):
        _take(outcomes[number], shard, out, executed)
    return executed


def _perform(jobs: list[ShardJob], pieces: list[Piece], session: Session, stage: str) -> dict[int, Outcome]:
    """The outcomes of the shards that are settled, by number. Computed parts are noted in their jobs."""
    tasks = [(_part_of(jobs[piece.shard], piece.part), piece.part is not None) for piece in pieces]
    results = session.run(
        _task,
        tasks,
        stage=stage,
        groups=[job.split for job, _ in tasks],
        files=[job.out / job.path for job, _ in tasks],
        total=Amount(samples=sum(len(job.entries) for job, _ in tasks)),
        findings_of=_faults,
        if_lost=lambda _, finding: Outcome(None, [finding]),
    )
    outcomes: dict[int, Outcome] = {}
    for (_, number, part), result in zip(pieces, in_order(results), strict=True):
        if not isinstance(result, Outcome):
            jobs[number].computed[part or slice(0)] = result
        elif number in outcomes:
            outcomes[number].findings.extend(result.findings)
        else:
            outcomes[number] = result
    return outcomes


def _part_of(job: ShardJob, part: slice | None) -> ShardJob:
    return job if part is None else replace(job, entries=job.entries[part], computed=job.computed[part])


def _task(task: tuple[ShardJob, bool]) -> Outcome | list[Computed | None]:
    job, is_part = task
    if not is_part:
        return build_shard(job)
    try:
        return [computed for computed, _ in compute_part(job.recipe, job.out, job.entries)]
    except DataError:
        return job.computed  # The shard's task tries these samples again, and reports what fails.


def _faults(result: object) -> list[Finding]:
    return [one for one in result.findings if not one.is_note] if isinstance(result, Outcome) else []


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
