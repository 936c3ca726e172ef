"""`shardwright.diff`: how two datasets' samples differ, whatever their sharding and format."""

from __future__ import annotations

import json
import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from shardwright.cluster import ClusterLike
from shardwright.commands.diff_checksums import Checksums, Contents, Item, checksums_of
from shardwright.model.findings import Finding
from shardwright.model.progress import Reporter
from shardwright.reading.discovery import Paths, find_shards
from shardwright.reading.rows import holds_labels
from shardwright.reading.shard_jobs import ShardJobs


class LabelChange(NamedTuple):
    """The values of one label in the two datasets."""

    before: Any
    after: Any
    """None stands for a label that is not there."""


@dataclass(frozen=True, slots=True)
class SampleDiff:
    """How one sample differs between the two datasets."""

    id: str
    split_before: str | None
    """None for a sample that was added."""
    split_after: str | None
    """None for a sample that was removed."""
    members: dict[str, str] = field(default_factory=dict)
    """`added`, `removed` or `changed`, by suffix."""
    labels: dict[str, LabelChange] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        labels = {
            name: {"before": _json_value(before), "after": _json_value(after)}
            for name, (before, after) in self.labels.items()
        }
        return asdict(self) | {"labels": labels}


def _json_value(label: Any) -> Any:
    """JSON has no number for NaN or infinity."""
    return json.dumps(label) if isinstance(label, float) and not math.isfinite(label) else label


@dataclass(frozen=True, kw_only=True, repr=False)
class Diff:
    """What leads from the first dataset to the second. A sample can be both moved and changed."""

    added: list[SampleDiff]
    removed: list[SampleDiff]
    moved: list[SampleDiff]
    """To another split."""
    changed: list[SampleDiff]
    unchanged: int
    findings: list[Finding]
    """Warnings about either dataset."""

    @property
    def groups(self) -> dict[str, list[SampleDiff]]:
        return {"added": self.added, "removed": self.removed, "moved": self.moved, "changed": self.changed}

    @property
    def same(self) -> bool:
        return not any(self.groups.values())

    def __bool__(self) -> bool:
        """Whether there is a difference."""
        return not self.same

    def __repr__(self) -> str:
        counts = "".join(f"{len(group):,} {name}, " for name, group in self.groups.items())
        return f"<Diff: {counts}{self.unchanged:,} unchanged>"

    def to_json(self) -> dict[str, Any]:
        groups = {name: [sample.to_json() for sample in group] for name, group in self.groups.items()}
        findings = [finding.to_json() for finding in self.findings]
        return {"ok": True, "same": self.same, **groups, "unchanged": self.unchanged, "findings": findings}


def diff(
    a: Paths,
    b: Paths,
    *,
    read: bool = False,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> Diff:
    """Compare samples by id, and members by their bytes. Raises `DataError` if a dataset is not whole.

    A shard that a manifest describes is not read, unless `read` is set.
    """
    jobs, datasets = ShardJobs(cluster, workers, reporter), [find_shards(a), find_shards(b)]
    for found in datasets:
        found.require_whole()
    before, after = checksums_of(datasets, jobs, read=read)
    likenesses = _KEYLESS_LIKENESSES if before.lacks_keys or after.lacks_keys else _LIKENESSES
    pairs, removed, added = _paired(before.items(), after.items(), likenesses)
    by_table = before.has_labels_apart and after.has_labels_apart
    doubtful = [
        (old, new) for old, new in pairs if by_table or old.split != new.split or old.digest != new.digest
    ]
    samples = sorted(_described(doubtful, before, after, by_table), key=_by_id)
    return Diff(
        added=sorted((SampleDiff(item.id, None, item.split) for item in added), key=_by_id),
        removed=sorted((SampleDiff(item.id, item.split, None) for item in removed), key=_by_id),
        moved=[sample for sample in samples if sample.split_before != sample.split_after],
        changed=[sample for sample in samples if sample.members or sample.labels],
        unchanged=len(pairs) - len(samples),
        findings=list(dict.fromkeys(finding for found in datasets for finding in found.findings)),
    )


def _by_id(sample: SampleDiff) -> str:
    return sample.id


_Likenesses = tuple[Callable[[Item], Hashable], ...]
_LIKENESSES: _Likenesses = (
    lambda item: (item.id, item.split, item.digest),
    lambda item: (item.id, item.digest),
    lambda item: (item.id, item.split),
    lambda item: item.id,
)
"""Where an id occurs more than once, the samples that are most alike are paired first."""
_KEYLESS_LIKENESSES: _Likenesses = (
    *_LIKENESSES[:2],
    lambda item: (item.split, item.digest),
    *_LIKENESSES[2:],
)
"""Ids that were made up from positions change with the sharding."""


def _paired(
    old: list[Item], new: list[Item], likenesses: _Likenesses
) -> tuple[list[tuple[Item, Item]], list[Item], list[Item]]:
    """The pairs, and the samples of each side that are left over."""
    pairs = []
    for likeness in likenesses:
        # A list for every sample would be most of the memory, so only repeats get a queue.
        first, repeats = dict[Hashable, Item](), defaultdict[Hashable, deque[Item]](deque)
        for item in old:
            if first.setdefault(likeness(item), item) is not item:
                repeats[likeness(item)].append(item)
        unmatched = []
        for item in new:
            if match := first.pop(key := likeness(item), None):
                pairs.append((match, item))
            elif repeats.get(key):
                pairs.append((repeats[key].popleft(), item))
            else:
                unmatched.append(item)
        old, new = [*first.values(), *(item for queue in repeats.values() for item in queue)], unmatched
    return pairs, old, new


def _described(
    pairs: list[tuple[Item, Item]], before: Checksums, after: Checksums, by_table: bool
) -> Iterator[SampleDiff]:
    """The pairs that differ. With `by_table`, labels may do so though no member does."""
    olds, news = before.contents([old.row for old, _ in pairs]), after.contents([new.row for _, new in pairs])
    for (old, new), was, now in zip(pairs, olds, news, strict=True):
        members = {
            suffix: "added"
            if suffix not in was.members
            else "changed"
            if suffix in now.members
            else "removed"
            for suffix in was.members | now.members
            if was.members.get(suffix) != now.members.get(suffix)
        }
        has_new_labels = any(holds_labels(suffix) and how == "changed" for suffix, how in members.items())
        labels = _labels(was, now) if has_new_labels or by_table else {}
        if members or labels or old.split != new.split:
            yield SampleDiff(old.id, old.split, new.split, members, labels)


def _labels(was: Contents, now: Contents) -> dict[str, LabelChange]:
    changes = {
        name: LabelChange(was.labels.get(name), now.labels.get(name)) for name in was.labels | now.labels
    }
    return {name: change for name, change in changes.items() if not _is_same_label(*change)}


def _is_same_label(one: Any, other: Any) -> bool:
    """One odd value turns a whole column into JSON text, so a text is also what it spells."""
    if isinstance(one, str) != isinstance(other, str) and None not in (one, other):
        text, one = (one, other) if isinstance(one, str) else (other, one)
        other = text
        with suppress(ValueError, RecursionError):
            other = json.loads(text)
    both_nan = one != one and other != other
    return bool(both_nan or (one == other and isinstance(one, bool) == isinstance(other, bool)))
