"""The checks that compare samples with each other, within shards and between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shardwright.checks.base import CheckList
from shardwright.checks.facts import SampleFacts, ShardCheck
from shardwright.checks.forms import form_findings
from shardwright.checks.member_sets import member_findings
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.schema import FACES, LABELS
from shardwright.shards.table import concatenate

DUPLICATE_KEY = FindingKind(
    "duplicate-key",
    Severity.ERROR,
    "Two samples have the same key, in one split or in two.",
    "Remove one of them or give it another key. A shard left over from an earlier run is a common cause.",
)
DUPLICATE_MESH = FindingKind(
    "duplicate-mesh",
    Severity.WARNING,
    "Two samples of one split have the very same mesh, or the same cloud where they have no mesh.",
    "Leave one out, unless the shape is meant to count twice.",
)
LEAKED_MESH = FindingKind(
    "leaked-mesh",
    Severity.WARNING,
    "The very same mesh or cloud is in two splits under two keys, so a model is tested on what it has seen.",
    "Keep the shape in one split only.",
)
ID_DISAGREES = FindingKind(
    "id-disagrees",
    Severity.WARNING,
    "The `id` in a sample's JSON is not its key, as it is in most samples.",
    "Check that these labels belong to this sample.",
)


def findings_across(checks: Sequence[ShardCheck], members: Sequence[str] | None = None) -> list[Finding]:
    """All that no sample shows by itself. Give the checks in the order of the shards."""
    return [
        *member_findings(checks, members),
        *form_findings(checks),
        *CheckList.for_validate().of_table(
            concatenate([one.table for one in checks if one.table is not None])
        ),
        *_foreign_ids(checks),
        *_duplicate_keys(checks),
        *_duplicate_shapes(checks),
    ]


def _samples(checks: Sequence[ShardCheck]) -> Iterator[tuple[ShardCheck, SampleFacts]]:
    return ((check, sample) for check in checks for sample in check.samples)


def _foreign_ids(checks: Sequence[ShardCheck]) -> Iterator[Finding]:
    agree = [sample.json_id == sample.id for _, sample in _samples(checks) if sample.json_id is not None]
    # Elsewhere an id may number something else, and meet its key by chance.
    if all(agree) or 2 * sum(agree) <= len(agree):
        return
    for check, sample in _samples(checks):
        if sample.json_id not in (None, sample.id) and not _is_same_number(str(sample.json_id), sample.id):
            yield check.finding(ID_DISAGREES, f"its id is {sample.json_id!r:.200}", sample, LABELS)


def _is_same_number(one: str, other: str) -> bool:
    return one.isdigit() and one.lstrip("0") == other.lstrip("0")


def _duplicate_keys(checks: Sequence[ShardCheck]) -> Iterator[Finding]:
    homes: dict[str, ShardCheck] = {}
    for check, sample in _samples(checks):
        home = homes.get(sample.id)
        if home is None:
            homes[sample.id] = check
        elif home is check:
            yield check.finding(DUPLICATE_KEY, "the key is in this shard twice", sample)
        else:
            splits = home.shard.split, check.shard.split
            leak = f", so in both {splits[0]} and {splits[1]}" if splits[0] != splits[1] else ""
            yield check.finding(DUPLICATE_KEY, f"the key is also in {home.shard.name}{leak}", sample)


def _duplicate_shapes(checks: Sequence[ShardCheck]) -> Iterator[Finding]:
    firsts: dict[int, tuple[ShardCheck, SampleFacts]] = {}
    for check, sample in _samples(checks):
        if sample.digest is None:
            continue
        home, twin = firsts.setdefault(sample.digest, (check, sample))
        if twin.id == sample.id:
            continue
        shape = "mesh" if FACES in sample.suffixes else "cloud"
        cause = f"it has the same {shape} as {twin.id} in {home.shard.name}"
        if home.shard.split == check.shard.split:
            yield check.finding(DUPLICATE_MESH, cause, sample)
        else:
            leak = f"it leaks between {home.shard.split} and {check.shard.split}"
            yield check.finding(LEAKED_MESH, f"{cause}: {leak}", sample)
