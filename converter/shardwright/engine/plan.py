"""The plan: which shards there will be, and which are already right. Plain data, made before any work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from shardwright.engine.arrange import Group
from shardwright.engine.corrections import REVISION, may_be_wrong, skipped_wrongly
from shardwright.engine.foreign_shards import ForeignShards
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState
from shardwright.engine.receipts import STAGED, Receipt
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import Finding, FindingKind, Severity, fails
from shardwright.shards.manifest import ShardRecord
from shardwright.sources.base import Entry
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

_SideStamp = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class PlannedShard:
    path: str
    split: str
    entries: Sequence[Entry]
    fingerprint: str
    receipt: Receipt | None = None
    """Set if the shard is already right."""
    exists: bool = False
    """Whether a file has its name. The task then compares before it writes."""
    may_replace: bool = False
    standing: Receipt | None = None
    """In an append, the old shard, which stays even if the source has changed."""
    doubted: ShardRecord | None = None
    """The record of an untouched shard that is right unless a later correction changes its samples."""


@dataclass(frozen=True, slots=True)
class Plan:
    shards: list[PlannedShard]
    emptied: list[ShardRecord]
    stale: list[str]
    """Files of ours that the dataset no longer has."""
    findings: list[Finding]
    stages: bool
    """Whether new shards wait for a swap at the end, because OUT holds old ones."""

    @property
    def unbuilt(self) -> list[PlannedShard]:
        return [shard for shard in self.shards if shard.receipt is None]

    @property
    def receipts(self) -> list[Receipt]:
        return [shard.receipt for shard in self.shards if shard.receipt]

    @property
    def left_out(self) -> list[Finding]:
        """Why samples were skipped, dropped by a step or excluded."""
        records = [*(receipt.record for receipt in self.receipts), *self.emptied]
        return [finding for record in records for finding in record.skipped]

    def with_receipts(self, receipts: Mapping[str, Receipt]) -> Plan:
        return replace(
            self, shards=[replace(s, receipt=receipts.get(s.path, s.receipt)) for s in self.shards]
        )

    def ids(self) -> Iterator[str]:
        """The samples that the dataset will hold, whole or in parts, as far as is known. Some come twice."""
        yield from (entry.id for shard in self.unbuilt for entry in shard.entries if not entry.problems)
        for receipt in self.receipts:
            yield from {*receipt.ids, *receipt.source_ids}

    def lost(self, before: OutputState) -> list[str]:
        """The samples in OUT that the dataset will hold neither whole nor in parts."""
        # A shard that keeps its old receipt loses nothing, so only the others are searched.
        staying = set(map(id, self.receipts))
        replaced = (receipt for receipt in before.published if id(receipt) not in staying)
        wholes = {own: whole for r in replaced for own, whole in zip(r.ids, r.source_ids, strict=True)}
        kept = {*wholes, *wholes.values()}.intersection(self.ids() if wholes else ())
        return [own for own, whole in wholes.items() if own not in kept and whole not in kept]


def make_plan(
    groups: list[Group],
    output_state: OutputState,
    recipe: Recipe,
    options: WriteOptions,
    emptied: Mapping[str, ShardRecord],
    foreign_shards: ForeignShards,
    side_stamp: _SideStamp,
) -> Plan:
    """`emptied` holds, by fingerprint, the groups in which every sample is known to be left out."""
    shards, empty, findings, numbers = (
        list[PlannedShard](),
        list[ShardRecord](),
        list[Finding](),
        Counter[str](),
    )
    for group in groups:
        entries = list(group.entries)
        fingerprint = recipe.fingerprint(group.split, entries)
        path = recipe.format.shard_path(group.split, numbers[group.split])
        shard = PlannedShard(path, group.split, entries, fingerprint, exists=path in output_state.files)
        problems = [problem for entry in entries for problem in entry.problems]
        findings += (problem for problem in problems if not recipe.passes([problem]))
        if options.append and group.held:
            shard = _standing(shard, len(group.held.ids), output_state, findings, side_stamp)
        elif not entries:
            continue
        # An empty shard takes no number, because a gap breaks brace patterns and readers refuse it.
        elif fingerprint in emptied and _skips_stand(emptied[fingerprint], recipe):
            empty.append(emptied[fingerprint])
            continue
        elif all(entry.problems for entry in entries) and recipe.passes(problems):
            skipped = recipe.portable(problems)
            empty.append(
                ShardRecord(path, group.split, 0, 0, "", fingerprint, skipped=skipped, revision=REVISION)
            )
            continue
        else:
            shard = replace(shard, may_replace=options.overwrite or path in output_state.ours)
        shard = shard if shard.receipt else _with_old_receipt(shard, output_state, recipe, side_stamp)
        # Only the entries of shards that will be built stay unpacked.
        shards.append(replace(shard, entries=group.entries) if shard.receipt else shard)
        numbers[group.split] += 1
    stale = _stale_files(shards, output_state, foreign_shards, findings)
    swaps = any(shard.receipt.staged if shard.receipt else shard.exists for shard in shards)
    return Plan(shards, empty, stale, findings, stages=bool(output_state.manifest or stale or swaps))


def _with_old_receipt(
    shard: PlannedShard, output_state: OutputState, recipe: Recipe, side_stamp: _SideStamp
) -> PlannedShard:
    for receipt in output_state.built(shard.path, shard.fingerprint):
        record = receipt.record
        is_checked = (record.measured or not recipe.geometry) and set(recipe.checks.costly) <= set(
            record.checks
        )
        if is_checked and _skips_stand(record, recipe) and not record.side_files_changed(side_stamp):
            if not may_be_wrong(receipt, recipe.settings):
                return replace(shard, receipt=receipt)
            shard = shard if receipt.staged else replace(shard, doubted=record)
    return shard


def _skips_stand(record: ShardRecord, recipe: Recipe) -> bool:
    if record.time_limit and (recipe.time_limit is None or recipe.time_limit > record.time_limit):
        return False
    return not fails(record.skipped) or (recipe.skips and not skipped_wrongly(record))


def _standing(
    shard: PlannedShard, held: int, output_state: OutputState, findings: list[Finding], side_stamp: _SideStamp
) -> PlannedShard:
    """Settle an old shard in an append: it is rewritten only to undo damage."""
    old = output_state.recorded.get(shard.path)
    intact = old is not None and shard.exists and output_state.files[shard.path].size == old.record.size
    if len(shard.entries) < held:
        if intact:
            return replace(shard, receipt=old)
        cause = f"the source has {len(shard.entries):,} of its {held:,} samples"
        findings.append(CANNOT_APPEND.finding(cause, file=shard.path))
        return shard
    if (
        old
        and intact
        and (
            old.record.fingerprint != shard.fingerprint
            or old.record.revision < REVISION
            or old.record.side_files_changed(side_stamp)
        )
    ):
        return replace(shard, standing=old)
    return replace(shard, may_replace=shard.path in output_state.ours)


def _stale_files(
    shards: list[PlannedShard],
    output_state: OutputState,
    foreign_shards: ForeignShards,
    findings: list[Finding],
) -> list[str]:
    """Our files that no shard needs. Other people's get a warning."""
    stale, folders = [], {shard.split for shard in shards}
    for path in sorted(output_state.files.keys() - {shard.path for shard in shards}):
        folder, _, name = path.rpartition("/")
        if evidence := foreign_shards.evidence(path):
            findings.append(STRAY_FILE.finding(evidence, file=path))
        elif path in output_state.ours:
            stale.append(path)
        elif folder in folders and folder != STAGED and not _is_harmless(name):
            findings.append(STRAY_FILE.finding("it is not part of this dataset", file=path))
    return stale


def _is_harmless(name: str) -> bool:
    return name.startswith(".") or is_litter(name) or name in ("README.md", "index.json")
