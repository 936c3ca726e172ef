"""An append passes over the ids that the dataset has. This tells where that loses something."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shardwright.cluster import WorkerLost
from shardwright.cluster.task import TaskMeter, ahead
from shardwright.conversion.holdings import Holdings
from shardwright.conversion.plan import Plan
from shardwright.conversion.prepare import prepare
from shardwright.conversion.recipe import Recipe
from shardwright.conversion.site import Site
from shardwright.findings import Code, DataError, Finding, Severity
from shardwright.sources.base import Entry

NOT_APPENDED = Code(
    "not-appended",
    Severity.WARNING,
    "The dataset has this id with other bytes or in another split, and `--append` kept the old sample.",
    "If it is a new sample, give it an id of its own. To replace the old one, run without --append.",
)


class _Overlap(NamedTuple):
    """An old shard of which the source has only some samples, so that no task compares it as a whole."""

    path: str
    entries: list[Entry]
    checksums: list[dict[str, int]]


def not_appended(
    splits: Mapping[str, Sequence[Entry]], plan: Plan, holdings: Holdings, recipe: Recipe, site: Site
) -> list[Finding]:
    findings = list(_in_other_splits(splits, holdings))
    if overlaps := list(_overlaps(plan, holdings)):
        compare = partial(_differing, replace(recipe, geometry=False))
        results = site.session(len(overlaps)).run(compare, overlaps, stage="compare")
        with closing(results):
            for number, result in sorted(results, key=lambda pair: pair[0]):
                if isinstance(result, WorkerLost):
                    raise DataError([result.finding(overlaps[number].path)])
                findings += result
    return findings


def _in_other_splits(splits: Mapping[str, Sequence[Entry]], holdings: Holdings) -> Iterator[Finding]:
    held: dict[str, list[str]] = {}
    for receipt in holdings.recorded.values():
        for name in receipt.ids:
            held.setdefault(name, []).append(receipt.record.split)
    for split, entries in splits.items():
        for entry in entries:
            if split not in held.get(entry.id, [split]):
                cause = f"it is in {held[entry.id][0]} already, so it is not added to {split}"
                yield NOT_APPENDED.finding(cause, sample=entry.id)


def _overlaps(plan: Plan, holdings: Holdings) -> Iterator[_Overlap]:
    for shard in plan.shards:
        old = holdings.recorded.get(shard.path)
        if old is not None and shard.receipt is old and 0 < len(shard.entries) < old.record.samples:
            members = dict(zip(old.ids, old.rows["members"].to_pylist(), strict=True))
            checksums = [{one["suffix"]: one["xxh3"] for one in members[entry.id]} for entry in shard.entries]
            yield _Overlap(shard.path, shard.entries, checksums)


def _differing(recipe: Recipe, overlap: _Overlap) -> list[Finding]:
    meter, findings = TaskMeter(), []
    remote = recipe.reader.waits_on_network
    with closing(
        ahead(partial(prepare, recipe, meter), overlap.entries, waits_on_network=remote)
    ) as prepared:
        for entry, old, new in zip(overlap.entries, overlap.checksums, prepared, strict=True):
            meter.advance(samples=1)
            if isinstance(new, DataError) or new.checksums != old:
                cause = "the source now gives other bytes for it"
                findings.append(NOT_APPENDED.finding(cause, sample=entry.id, file=overlap.path))
    return findings
