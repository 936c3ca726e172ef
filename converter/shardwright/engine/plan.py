"""The plan: which shards there will be, and which are already right. Plain data, made before any work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from shardwright.engine.arrange import Group
from shardwright.engine.foreign_shards import ForeignShards
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState
from shardwright.engine.receipts import STAGED, Receipt
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.shards.manifest import ShardRecord
from shardwright.sources.base import Entry, SampleReader
from shardwright.storage import is_litter

STRAY_FILE = FindingKind(
    "stray-file",
    Severity.WARNING,
    "A split folder holds a file that this conversion did not write. Other readers take it for a shard.",
    "Move it out of the split folder. shardwright deletes only what it wrote.",
)
CANNOT_APPEND = FindingKind(
    "cannot-append",
    Severity.ERROR,
    "An old shard is missing, damaged or unrecorded, and the source lacks some of its samples.",
    "Restore the shard, or bring its samples back into the source.",
)


@dataclass(slots=True)
class PlannedShard:
    path: str
    split: str
    entries: list[Entry]
    fingerprint: str
    receipt: Receipt | None = None
    """Set if the shard is already right."""
    exists: bool = False
    """Whether a file has its name. The task then compares before it writes."""
    may_replace: bool = False
    standing: Receipt | None = None
    """In an append, the old shard, which stays even if the source has changed."""
    reader: SampleReader | None = None
    """If its task reads through something other than the source's own reader."""


@dataclass(slots=True)
class Plan:
    shards: list[PlannedShard] = field(default_factory=list)
    emptied: list[ShardRecord] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    """Files of ours that the dataset no longer has."""
    findings: list[Finding] = field(default_factory=list)
    stages: bool = False
    """Whether new shards wait for a swap at the end, because OUT holds old ones."""

    @property
    def unbuilt(self) -> list[PlannedShard]:
        return [shard for shard in self.shards if shard.receipt is None]

    def ids(self) -> set[str]:
        """The samples that the dataset will hold, as far as is known."""
        ids: set[str] = set()
        for shard in self.shards:
            ids.update(
                shard.receipt.ids if shard.receipt else (e.id for e in shard.entries if not e.problems)
            )
        return ids


def make_plan(
    groups: list[Group],
    output_state: OutputState,
    recipe: Recipe,
    options: WriteOptions,
    emptied: Mapping[str, ShardRecord],
    foreign_shards: ForeignShards,
) -> Plan:
    """`emptied` holds, by fingerprint, the groups in which every sample is known to be bad."""
    plan, numbers = Plan(), Counter[str]()
    for group in groups:
        fingerprint = recipe.fingerprint(group.split, group.entries)
        path = recipe.format.shard_path(group.split, numbers[group.split])
        shard = PlannedShard(path, group.split, group.entries, fingerprint, exists=path in output_state.files)
        problems = [problem for entry in group.entries for problem in entry.problems]
        if not recipe.skips:
            plan.findings += problems
        if options.append and group.held:
            plan.findings += _keep_standing(shard, len(group.held.ids), output_state)
        elif not group.entries:
            continue
        elif recipe.skips and (fingerprint in emptied or all(entry.problems for entry in group.entries)):
            # It takes no number, because a gap breaks brace patterns and readers refuse an empty shard.
            nothing = ShardRecord(path, group.split, 0, 0, "", fingerprint, skipped=recipe.portable(problems))
            plan.emptied.append(emptied.get(fingerprint, nothing))
            continue
        else:
            shard.may_replace = options.overwrite or path in output_state.ours
        usable = (r for r in output_state.built(path, fingerprint) if _serves(r.record, recipe))
        shard.receipt = shard.receipt or next(usable, None)
        plan.shards.append(shard)
        numbers[group.split] += 1
    _sort_out_other_files(plan, output_state, foreign_shards)
    return plan


def _serves(record: ShardRecord, recipe: Recipe) -> bool:
    return (record.measured or not recipe.geometry) and (recipe.skips or not record.skipped)


def _keep_standing(shard: PlannedShard, held_samples: int, output_state: OutputState) -> list[Finding]:
    """Settle an old shard in an append: it is rewritten only to undo damage."""
    old = output_state.recorded.get(shard.path)
    intact = old is not None and shard.exists and output_state.files[shard.path].size == old.record.size
    if len(shard.entries) < held_samples:
        if not intact:
            cause = f"the source has {len(shard.entries):,} of its {held_samples:,} samples"
            return [CANNOT_APPEND.finding(cause, file=shard.path)]
        shard.receipt = old
    elif old and intact and old.record.fingerprint != shard.fingerprint:
        shard.standing = old
    else:
        shard.may_replace = shard.path in output_state.ours
    return []


def _sort_out_other_files(plan: Plan, output_state: OutputState, foreign_shards: ForeignShards) -> None:
    planned = {shard.path for shard in plan.shards}
    folders = {shard.split for shard in plan.shards}
    for path in sorted(output_state.files.keys() - planned):
        folder, _, name = path.rpartition("/")
        if evidence := foreign_shards.evidence(path):
            plan.findings.append(STRAY_FILE.finding(evidence, file=path))
        elif path in output_state.ours:
            plan.stale.append(path)
        elif folder in folders and folder != STAGED and not _is_harmless(name):
            plan.findings.append(STRAY_FILE.finding("it is not part of this dataset", file=path))
    compares = any(shard.exists for shard in plan.unbuilt)
    staged = any(shard.receipt and shard.receipt.staged for shard in plan.shards)
    plan.stages = bool(output_state.manifest or plan.stale or compares or staged)


def _is_harmless(name: str) -> bool:
    return name.startswith(".") or is_litter(name) or name in ("README.md", "index.json")
