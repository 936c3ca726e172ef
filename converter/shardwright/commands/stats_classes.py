"""How many points each class has. The sample table does not say, so the members with the labels are read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.codecs.attributes import is_label
from shardwright.codecs.members import decode_member
from shardwright.model.findings import DataError, Finding
from shardwright.model.schema import POINTS, VERTICES, MemberSpec
from shardwright.reading.refs import ShardRef
from shardwright.reading.schema import recorded_schema, schema_of
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.sources.base import Entry
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.reader import StoredReader
from shardwright.storage import io_finding

PointClasses = dict[str, list[dict[str, Any]]]
"""For each member its classes in order, each with `class`, `name`, `points`, and the points by `splits`."""


class _Counted(NamedTuple):
    counts: dict[str, Counter[int]]
    findings: Sequence[Finding] = ()


def point_classes(shards: Sequence[ShardRef], table: pa.Table, jobs: ShardJobs) -> PointClasses:
    """For the samples of `table`. Raises `DataError` if one cannot be read."""
    if not (members := _class_members(shards, table)):
        return {}
    catalog = stored_catalog([Stored(shards, table)], [], measures=False)
    assert isinstance(catalog.reader, StoredReader)
    entries = (entry for split in catalog.splits.values() for entry in split)
    parts = [list(part) for _, part in groupby(entries, lambda entry: entry.address.shard.name)]
    owners: list[ShardRef] = [part[0].address.shard for part in parts]
    totals = {member: {split: Counter[int]() for split in catalog.splits} for member in members}
    task = partial(_count, catalog.reader, list(members))
    with closing(
        jobs.run(task, parts, owners, stage="measure", findings_of=lambda one: one.findings)
    ) as results:
        for number, result in results:
            if result.findings:
                raise DataError(result.findings)
            for member, counts in result.counts.items():
                totals[member][owners[number].split].update(counts)
    return {member: _rows(totals[member], spec.classes or ()) for member, spec in members.items()}


def _rows(splits: dict[str, Counter[int]], names: Sequence[str]) -> list[dict[str, Any]]:
    """A class that has a name is listed even if it has no points."""
    return [
        {
            "class": number,
            "name": names[number] if 0 <= number < len(names) else None,
            "points": sum(counts[number] for counts in splits.values()),
            "splits": {split: counts[number] for split, counts in splits.items()},
        }
        for number in sorted(set(range(len(names))).union(*splits.values()))
    ]


def _class_members(shards: Sequence[ShardRef], table: pa.Table) -> dict[str, MemberSpec]:
    """Integers for each point or vertex, with class names or named as labels. Instances are no classes."""
    suffixes = pc.unique(pc.struct_field(pc.list_flatten(table["members"]), "suffix")).to_pylist()
    named = {s for s in suffixes if s.endswith(".npy") and is_label(s[:-4]) and "instance" not in s}
    # Inferring a schema opens shards, which most datasets can be spared.
    schema = schema_of(shards) if named else recorded_schema(shards)
    return {
        suffix: spec
        for suffix, spec in schema.only(suffixes).items()
        if (spec.classes or suffix in named)
        and spec.rows in (POINTS, VERTICES)
        and "float" not in str(spec.dtype)
    }


def _count(reader: StoredReader, members: Sequence[str], entries: Sequence[Entry]) -> _Counted:
    counts = {member: Counter[int]() for member in members}
    for entry in entries:
        try:
            for member, data in reader.files(entry, members.__contains__).items():
                labels = decode_member(member, data)
                if labels.dtype.kind in "biu" and labels.shape[1:] in ((), (1,)):
                    classes, sizes = np.unique(labels, return_counts=True)
                    counts[member].update(dict(zip(map(int, classes), sizes.tolist(), strict=True)))
        except DataError as error:
            return _Counted({}, error.located(sample=entry.id).findings)
        except OSError as error:
            return _Counted({}, [io_finding(error, sample=entry.id)])
    return _Counted(counts)
