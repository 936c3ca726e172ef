"""An append passes over the ids that the dataset has. This tells where that loses something."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shardwright.cluster import in_order
from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.engine.output_state import OutputState
from shardwright.engine.plan import Plan
from shardwright.engine.prepare import prepare
from shardwright.engine.recipe import Recipe
from shardwright.engine.samples import Samples
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.sources.base import Entry
from shardwright.sources.exclusion import EXCLUDED

NOT_APPENDED = FindingKind(
    "not-appended",
    Severity.WARNING,
    "The dataset has this id with other bytes or in another split, and `--append` kept the old sample.",
    "If it is a new sample, give it an id of its own. To replace the old one, run without --append.",
)


class _Overlap(NamedTuple):
    """An old shard of which the source has only some samples, so that no task compares it as a whole."""

    path: str
    entries: Sequence[Entry]
    checksums: list[dict[str, int]]


def not_appended(
    splits: Mapping[str, Sequence[Entry]],
    plan: Plan,
    output_state: OutputState,
    samples: Samples,
) -> list[Finding]:
    findings = list(_held_already(splits, output_state))
    if overlaps := list(_overlaps(plan, output_state)):
        compare = partial(_differing, replace(samples.recipe, geometry=False))
        session = samples.session(len(overlaps), [entry for one in overlaps for entry in one.entries])
        for found in in_order(
            session.run(compare, overlaps, stage="compare", files=[o.path for o in overlaps])
        ):
            findings += found
    return findings


def _held_already(splits: Mapping[str, Sequence[Entry]], output_state: OutputState) -> Iterator[Finding]:
    held: dict[str, list[str]] = {}
    for receipt in output_state.recorded.values():
        for name in receipt.ids:
            held.setdefault(name, []).append(receipt.record.split)
    for split, entries in splits.items():
        for entry in entries:
            if split not in held.get(entry.id, [split]):
                cause = f"it is in {held[entry.id][0]} already, so it is not added to {split}"
                yield NOT_APPENDED.finding(cause, sample=entry.id)
            elif entry.id in held and any(one.code == EXCLUDED.name for one in entry.problems):
                remedy = "To take it out, run without --append, or use `subset --exclude`."
                yield NOT_APPENDED.finding("it is excluded, but stays", sample=entry.id, remedy=remedy)


def _overlaps(plan: Plan, output_state: OutputState) -> Iterator[_Overlap]:
    for shard in plan.shards:
        old = output_state.recorded.get(shard.path)
        if old is not None and shard.receipt is old and 0 < len(shard.entries) < old.record.samples:
            members = dict(zip(old.ids, old.rows["members"].to_pylist(), strict=True))
            checksums = [{one["suffix"]: one["xxh3"] for one in members[entry.id]} for entry in shard.entries]
            yield _Overlap(shard.path, shard.entries, checksums)


def _differing(recipe: Recipe, overlap: _Overlap) -> list[Finding]:
    meter, findings = TaskMeter(), []
    remote = recipe.prefetches
    with closing(
        prefetch_map(partial(prepare, recipe, meter), overlap.entries, waits_on_network=remote)
    ) as prepared:
        for entry, old, new in zip(overlap.entries, overlap.checksums, prepared, strict=True):
            meter.advance(samples=1)
            if isinstance(new, DataError) or new[0].checksums != old:
                cause = "the source now gives other bytes for it"
                findings.append(NOT_APPENDED.finding(cause, sample=entry.id, file=overlap.path))
    return findings
