"""Refusals that protect the source and what OUT already holds."""

from collections.abc import Collection, Iterable

from shardwright.engine.foreign_shards import ForeignShards
from shardwright.engine.output_state import OutputState
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.recipe import Recipe
from shardwright.engine.sizes import mean_size
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError
from shardwright.model.wording import counted, format_size
from shardwright.shards.manifest import RECORDS
from shardwright.storage import Location
from shardwright.storage.errors import NO_SPACE
from shardwright.stores.fields.format.record import has_record
from shardwright.stores.objects.format import is_object_store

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


def refuse_other_store(out: Location) -> None:
    """Readers would take the folder for the one and never look at the other."""
    if is_object_store(out) or has_record(out):
        raise UsageError(f"{out} holds a store of objects or fields. Choose another OUT for the shards.")


def refuse_mass_drop(out: Location, output_state: OutputState, held: Collection[str], kept: set[str]) -> None:
    if held:
        total, dropped = len(held), sum(name not in kept for name in held)
    else:
        # Without the table only counts are known.
        total = output_state.manifest.samples if output_state.manifest else 0
        dropped = total - len(kept)
    if dropped * 2 > total:
        raise MASS_DROP.error(f"{dropped:,} of its {counted(total, 'sample')} would be dropped", file=out)


def refuse_foreign_shards(out: Location, plan: Plan, foreign_shards: ForeignShards) -> None:
    """Asked once the shards are built, since only those that came out different are replaced."""
    replaced = (shard.path for shard in plan.shards if shard.receipt and shard.receipt.staged)
    causes = {path: foreign_shards.evidence(path) for path in replaced}
    if findings := [FOREIGN_FILE.finding(cause, file=out / path) for path, cause in causes.items() if cause]:
        raise DataError(findings)


def refuse_full_disk(out: Location, plan: Plan, output_state: OutputState, recipe: Recipe) -> None:
    entries = [entry for shard in plan.unbuilt if _needs_room(shard, output_state) for entry in shard.entries]
    free = out.free_space()
    # A compressed size cannot be told in advance.
    if not entries or free is None or recipe.settings.get("compression"):
        return
    if mean_size(recipe, entries, _FEW_LOOKS) * len(entries) * _AMPLE_ROOM < free:
        return
    looks = _MANY_LOOKS if recipe.reader.knows_sizes else _SOME_LOOKS
    needed = mean_size(recipe, entries, looks) * len(entries)
    if needed > free:
        beside = " beside the old ones" if plan.stages else ""
        cause = f"the new shards need about {format_size(needed)}{beside}, and {format_size(free)} is free"
        raise NO_SPACE.error(cause, file=out)


def _needs_room(shard: PlannedShard, output_state: OutputState) -> bool:
    """A shard that keeps its samples may well turn out unchanged."""
    old = output_state.recorded.get(shard.path)
    return not shard.exists or (old is not None and old.ids != [entry.id for entry in shard.entries])
