"""Refusals that protect the source and what OUT already holds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shardwright.engine.foreign_shards import ForeignShards
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.receipts import Receipt
from shardwright.engine.recipe import Recipe
from shardwright.engine.samples import Samples
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.model.schema import Schema, choose_members
from shardwright.model.wording import counted, format_size
from shardwright.shards.manifest import RECORDS
from shardwright.sources.base import Catalog
from shardwright.sources.gather import MISSING_FILE
from shardwright.storage import Location
from shardwright.storage.errors import NO_SPACE, UNFOLLOWED_LINK

MASS_DROP = FindingKind(
    "mass-drop",
    Severity.ERROR,
    "The run would drop more than half of the samples in OUT, as it would if the source were not mounted.",
    "Check that the whole source is there. If you mean to drop them, add --overwrite.",
)
FOREIGN_FILE = FindingKind(
    "foreign-file",
    Severity.ERROR,
    "A file has a name that this run needs, but no record says that we wrote it, and its bytes differ.",
    "Move it away or choose another OUT. To replace it, add --overwrite.",
)
NO_SAMPLES = FindingKind(
    "no-samples",
    Severity.ERROR,
    "There is no sample to write.",
    "Check the source, its split lists and any selection.",
)

SPLIT_LOST = FindingKind(
    "split-lost",
    Severity.ERROR,
    "A rerun leaves out the option that made the splits, so a split would vanish or be poured into another.",
    "Give that option again; OUT/.shardwright/settings.toml has it. If you mean it, add --overwrite.",
)
OVERSIZED_SAMPLE = FindingKind(
    "oversized-sample",
    Severity.NOTE,
    "A sample is larger than --shard-size, so its shard is too.",
    "Nothing is lost. To keep to the limit, raise it or make the sample smaller.",
)
UNMATCHED_MEMBER = FindingKind(
    "unmatched-member",
    Severity.WARNING,
    "`--members` has a name that no sample turned out to have.",
    "Mend the name if it is misspelt. --dry-run without --members lists the members.",
)

_FEW_LOOKS, _SOME_LOOKS, _MANY_LOOKS = 3, 24, 256
_AMPLE_ROOM = 20


def refuse_overlap(out: Location, splits: Iterable[str], inputs: Iterable[Location]) -> None:
    """OUT may hold the source, as the obj/pcd layout does, but nothing is written into what is read."""
    written = {folder: f"{(out / folder).resolved()}/" for folder in (RECORDS, *splits)}
    for place in inputs:
        read = f"{place.resolved()}/"
        for folder, path in written.items():
            if path.startswith(read) or read.startswith(path):
                raise UsageError(f"{out / folder} would overlap the input {place}. Choose another OUT.")


def refuse_nesting(out: Location, inputs: Iterable[Location]) -> None:
    """For inputs that are searched as a whole, so that neither may lie in the other."""
    for place in inputs:
        if out.contains(place) or place.contains(out):
            raise UsageError(f"{out} overlaps the input {place}. Choose an OUT apart from it.")


def refuse_lost_split(out: Location, before: OutputState, catalog: Catalog, flag: str) -> None:
    """`flag` made the splits in OUT, or may have, and this run does not give it."""
    lost = [receipt for receipt in before.recorded.values() if receipt.record.split not in catalog.splits]
    listed = {entry.source_id for entries in catalog.splits.values() for entry in entries} if lost else set()
    for receipt in lost:
        if flag == "--splits" or not listed.isdisjoint(receipt.source_ids):
            cause = f"it has the split {receipt.record.split!r}, which a run without {flag} would not have"
            raise SPLIT_LOST.error(cause, file=out)


def refuse_mass_drop(out: Location, before: OutputState, plan: Plan) -> None:
    if any(len(receipt.rows) for receipt in before.published):
        if not (dropped := len(plan.lost(before))):
            return
        total = len({name for receipt in before.published for name in receipt.ids})
    elif before.manifest:
        # Without the table only counts are known.
        total = before.manifest.samples
        dropped = total - len(set(plan.ids()))
    else:
        return
    if dropped * 2 > total:
        raise MASS_DROP.error(f"{dropped:,} of its {counted(total, 'sample')} would be dropped", file=out)


def refuse_unmounted(catalog: Catalog, before: OutputState, plan: Plan) -> None:
    """Beside a link to nothing, a sample that seems to be gone may be on a disk that has dropped out."""
    if not (links := [one for one in catalog.findings if one.code == UNFOLLOWED_LINK.name]):
        return
    problems = (one for entries in catalog.splits.values() for entry in entries for one in entry.problems)
    missing = {one.sample or "" for one in problems if one.code == MISSING_FILE.name}
    if gone := missing.union(plan.lost(before)):
        cause = f"it leads nowhere, and {counted(len(gone), 'sample')} such as {min(gone)} would be left out"
        raise DataError(replace(link, severity=Severity.ERROR, cause=cause) for link in links)


def refuse_foreign_shards(out: Location, plan: Plan, foreign_shards: ForeignShards) -> None:
    """Asked once the shards are built, since only those that came out different are replaced."""
    replaced = (shard.path for shard in plan.shards if shard.receipt and shard.receipt.staged)
    causes = {path: foreign_shards.evidence(path) for path in replaced}
    if findings := [FOREIGN_FILE.finding(cause, file=out / path) for path, cause in causes.items() if cause]:
        raise DataError(findings)


def refuse_full_disk(
    out: Location, plan: Plan, output_state: OutputState, recipe: Recipe, samples: Samples
) -> None:
    entries = [entry for shard in plan.unbuilt if _needs_room(shard, output_state) for entry in shard.entries]
    free = out.free_space()
    # A compressed size cannot be told in advance.
    if not entries or free is None or recipe.settings.get("compression"):
        return
    if samples.mean_size(entries, _FEW_LOOKS) * len(entries) * _AMPLE_ROOM < free:
        return
    looks = _MANY_LOOKS if samples.knows_sizes else _SOME_LOOKS
    needed = samples.mean_size(entries, looks) * len(entries)
    if needed > free:
        beside = " beside the old ones" if plan.stages else ""
        cause = f"the new shards need about {format_size(needed)}{beside}, and {format_size(free)} is free"
        raise NO_SPACE.error(cause, file=out)


def oversized_samples(receipts: Iterable[Receipt], options: WriteOptions) -> Iterator[Finding]:
    limit = options.most_bytes
    for receipt in receipts:
        if limit is not None and receipt.record.size > limit and len(ids := set(receipt.source_ids)) == 1:
            cause = (
                f"its shard has {format_size(receipt.record.size)}, and --shard-size is {format_size(limit)}"
            )
            yield OVERSIZED_SAMPLE.finding(cause, sample=ids.pop(), file=receipt.record.path)


def unmatched_members(recipe: Recipe, written: Schema) -> Iterator[Finding]:
    """For names that could not be checked before the steps had run."""
    for name in recipe.members or () if recipe.schema.is_open else ():
        if not choose_members([name], written, strict=False):
            yield UNMATCHED_MEMBER.finding(f"no sample has {name!r}")


def _needs_room(shard: PlannedShard, output_state: OutputState) -> bool:
    """A shard that keeps its samples may well turn out unchanged."""
    old = output_state.recorded.get(shard.path)
    return not shard.exists or (old is not None and old.ids != [entry.id for entry in shard.entries])
