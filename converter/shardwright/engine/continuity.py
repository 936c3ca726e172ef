"""Whether a source is still the kind of source that made the dataset in OUT."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState
from shardwright.engine.plan import Plan
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.shards.manifest import Manifest
from shardwright.shards.table import concatenate, label_kinds
from shardwright.sources.base import SPLITS, Catalog
from shardwright.storage import Location

PART_LOST = FindingKind(
    "part-lost",
    Severity.ERROR,
    "The dataset was made with meshes, clouds, labels or split lists, and the source no longer has them.",
    "Check that the whole source is there. To write the dataset without them, use --overwrite.",
)
IDS_CHANGED = FindingKind(
    "ids-changed",
    Severity.ERROR,
    "A tree of meshes is now recognised as another layout, so every sample would get a new id.",
    "Move or rename the file that does not fit. To write the dataset with the new ids, use --overwrite.",
)
UNLIKE_MEMBERS = FindingKind(
    "unlike-members",
    Severity.ERROR,
    "The samples to append would have other members than those of the dataset.",
    "Give them the same members, or write them to another OUT.",
)
UNLIKE_LABELS = FindingKind(
    "unlike-labels",
    Severity.WARNING,
    "Appended samples have other label columns than the old ones, or values of another type in one.",
    "Give the batch's table the same columns, with `:text` where needed. `reshard --labels` mends shards.",
)


def source_traits(
    catalog: Catalog, members: list[str], old: Manifest | None, options: WriteOptions, out: Location
) -> dict[str, Any]:
    """What the manifest keeps of the source. Raises `DataError` if it breaks with what `old` has kept."""
    parts, naming = catalog.parts, catalog.naming
    if old and (options.append or not options.overwrite):
        before = old.arrangement.get("parts", [])
        # A batch to append needs no lists, and --split-ratio stands in for them.
        optional = [SPLITS] if options.append or len(catalog.splits) > 1 else []
        if lost := [part for part in before if part not in (*parts, *optional)]:
            raise PART_LOST.error(f"it was made with {' and '.join(lost)}, which the source lacks", file=out)
        if naming and (scheme := old.arrangement.get("ids", naming.scheme)) != naming.scheme:
            because = f", because {naming.reason}" if naming.reason else ""
            raise IDS_CHANGED.error(f"its ids are {scheme}, and would be {naming.scheme}{because}", file=out)
        if options.append and members and old.members and set(members) != set(old.members):
            cause = f"its samples have {', '.join(old.members)}, and the new ones {', '.join(members)}"
            raise UNLIKE_MEMBERS.error(cause, file=out)
        if options.append:
            parts = before
    return ({"parts": parts} if parts else {}) | ({"ids": naming.scheme} if naming else {})


def unlike_labels(plan: Plan, output_state: OutputState) -> Iterator[Finding]:
    """Where appended samples have other label columns than the old ones, or other types in them."""
    receipts = [shard.receipt for shard in plan.shards if shard.receipt]
    fresh = [receipt for receipt in receipts if receipt.record.path not in output_state.recorded]
    if not fresh or not output_state.recorded:
        return
    old, new = (
        label_kinds(concatenate([one.rows for one in side]))
        for side in (output_state.recorded.values(), fresh)
    )
    for name in old | new:
        if name not in old or name not in new:
            cause = f"only the {'old' if name in old else 'new'} samples have the label {name!r}"
        elif old[name] and new[name] and old[name] != new[name]:
            cause = f"the label {name!r} holds {new[name]} in the new samples, and {old[name]} in the old"
        else:
            continue
        yield UNLIKE_LABELS.finding(cause, file=fresh[0].record.path)
