"""Whether a source is still the kind of source that made the dataset in OUT."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from shardwright.codecs.text import GUESSED_ENCODING, true_encoding
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState
from shardwright.engine.plan import Plan
from shardwright.engine.receipts import Receipt
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.shards.manifest import Manifest
from shardwright.shards.table import concatenate, label_kinds, labels_by_row
from shardwright.sources.base import FILES, SPLITS, Catalog
from shardwright.storage import Location

PART_LOST = FindingKind(
    "part-lost",
    Severity.ERROR,
    "The dataset was made with meshes, clouds, labels, side files or split lists, "
    "and the source no longer has them.",
    "Check that the whole source is there. To write the dataset without them, use --overwrite.",
)
IDS_CHANGED = FindingKind(
    "ids-changed",
    Severity.ERROR,
    "The source is now recognised as another layout, so its samples would get new ids.",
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
LABELS_GARBLED = FindingKind(
    "labels-garbled",
    Severity.ERROR,
    "A table that is not UTF-8 was read as Windows-1252, and that would garble labels that OUT has right.",
    "Name the table's encoding with --encoding, or save it as UTF-8.",
)


def source_traits(
    catalog: Catalog, members: list[str], old: Manifest | None, options: WriteOptions, out: Location
) -> dict[str, Any]:
    """What the manifest keeps of the source. Raises `DataError` if it breaks with what `old` has kept."""
    parts, naming, archives = catalog.parts, catalog.naming, dict(catalog.archives)
    if old and (options.append or not options.overwrite):
        before = old.arrangement.get("parts", [])
        # A batch to append needs no lists and no side files, and --split-ratio stands in for lists.
        optional = [SPLITS] if options.append or len(catalog.splits) > 1 else []
        optional += [part for part in before if options.append and part.endswith(FILES)]
        if lost := [part for part in before if part not in (*parts, *optional)]:
            raise PART_LOST.error(f"it was made with {' and '.join(lost)}, which the source lacks", file=out)
        if naming and (scheme := old.arrangement.get("ids", naming.scheme)) != naming.scheme:
            because = f", because {naming.reason}" if naming.reason else ""
            raise IDS_CHANGED.error(f"its ids are {scheme}, and would be {naming.scheme}{because}", file=out)
        archives = _same_places(old.arrangement.get("archives", {}), archives, options, out)
        if options.append and members and old.members and set(members) != set(old.members):
            cause = f"its samples have {', '.join(old.members)}, and the new ones {', '.join(members)}"
            raise UNLIKE_MEMBERS.error(cause, file=out)
        if options.append:
            parts = before
    traits = {"parts": parts, "ids": naming and naming.scheme, "archives": archives}
    return {name: value for name, value in traits.items() if value}


def _same_places(
    before: dict[str, str], now: dict[str, str], options: WriteOptions, out: Location
) -> dict[str, str]:
    """The places of the archives to record. Raises `DataError` if one has moved."""
    for path, place in now.items():
        if before.get(path, place) != place:
            raise IDS_CHANGED.error(
                f"{path} was read as if unpacked {before[path]}, and would be read as if unpacked {place}",
                file=out,
                remedy="Undo the change to the archives, or use --overwrite to write the new ids.",
            )
    return before | now if options.append else now


def garbled_labels(table: pa.Table, before: OutputState, findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first label that differs from the stored one only by the encoding that it was read with."""
    guess = next((finding for finding in findings if finding.code == GUESSED_ENCODING.name), None)
    if guess is None or not before.recorded:
        return
    stored = dict(item for receipt in before.recorded.values() for item in _texts_beyond_ascii(receipt.rows))
    for place, text in _texts_beyond_ascii(table):
        if (old := stored.get(place, text)) != text and (encoding := true_encoding(text, old)):
            cause = f"its {place[1]} {old!r:.60} would become {text!r:.60}"
            remedy = f"Add --encoding {encoding}, or save the table as UTF-8."
            yield LABELS_GARBLED.finding(cause, sample=place[0], file=guess.file, remedy=remedy)
            return


def _texts_beyond_ascii(table: pa.Table) -> Iterator[tuple[tuple[str, str], str]]:
    for sample_id, labels in zip(table["id"].to_pylist(), labels_by_row(table), strict=True):
        for name, value in labels.items():
            if isinstance(value, str) and not value.isascii():
                yield (sample_id, name), value


def _appended(plan: Plan, output_state: OutputState) -> list[Receipt]:
    return [receipt for receipt in plan.receipts if receipt.record.path not in output_state.recorded]


def unlike_members(plan: Plan, output_state: OutputState) -> Iterator[Finding]:
    """For members that only reading shows. Each split is taken alone, since one may well lack labels."""
    fresh = _appended(plan, output_state)
    for split in dict.fromkeys(receipt.record.split for receipt in fresh):
        old, new = (_member_sets(side, split) for side in (output_state.recorded.values(), fresh))
        if len(old) == 1 and new != old:
            usual, odd = (", ".join(min(sets)) for sets in (old, new - old))
            cause = f"the old samples of {split} have {usual}, and a new one has {odd}"
            yield replace(UNLIKE_MEMBERS.finding(cause), severity=Severity.WARNING)


def _member_sets(receipts: Iterable[Receipt], split: str) -> set[tuple[str, ...]]:
    rows = (row for one in receipts if one.record.split == split for row in one.rows["members"].to_pylist())
    return {tuple(sorted(member["suffix"] for member in row)) for row in rows}


def unlike_labels(plan: Plan, output_state: OutputState) -> Iterator[Finding]:
    """Where appended samples have other label columns than the old ones, or other types in them."""
    if not (fresh := _appended(plan, output_state)) or not output_state.recorded:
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
