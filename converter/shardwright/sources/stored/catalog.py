"""From rows of sample tables to entries."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import xxhash

from shardwright.codecs.members import member_types
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.inference import Types, infer_schema
from shardwright.model.schema import LABELS, UNDESCRIBED, Schema, choose_members
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.schema import recorded_schema
from shardwright.shards.table import GEOMETRY_TYPES, labels_by_row, step_columns
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.splits.lists import BAD_SPLIT_NAME, can_name_split
from shardwright.sources.stored.address import Address, pack_geometry, pack_places
from shardwright.sources.stored.inherited import inherited_schema
from shardwright.sources.stored.reader import StoredReader
from shardwright.storage import Location

AMBIGUOUS_SAMPLE = FindingKind(
    "ambiguous-sample",
    Severity.ERROR,
    "A key occurs twice in a split, or a member twice in a sample, so a copy could not tell them apart.",
    "Give each sample a key of its own. Skipping bad samples keeps the first of each key.",
    skippable=True,
)

_ROWS_A_BATCH = 4096
_LOOKS = 7
_SPELLED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")

_Layouts = dict[tuple[str, ...], tuple[str, ...]]
"""Each distinct run of suffixes, so that samples share one copy."""


@dataclass(frozen=True)
class Stored:
    """Shards, and the rows of their table that are wanted."""

    shards: Sequence[ShardRef]
    table: pa.Table
    problems: Mapping[int, tuple[Finding, ...]] = field(default_factory=dict)
    """Errors that rule a sample out, by row."""
    splits: Sequence[str] | None = None
    """Each row's new split, if it is not to keep its own."""


def stored_catalog(
    parts: Sequence[Stored],
    inputs: list[Location],
    *,
    members: Sequence[str] | None = None,
    measures: bool = True,
    describes: bool = False,
    read_from: Sequence[ShardSet] = (),
) -> Catalog:
    """The samples of all parts, in order. With `measures`, those whose geometry is unknown are measured.

    With `describes`, a few samples are read to infer what the records do not say of the members.
    `read_from` are the datasets that the parts were made of, whose descriptions they inherit.
    """
    splits: dict[str, list[Entry]] = {}
    layouts: _Layouts = {}
    seen: dict[str, set[str]] = {}
    for part in parts:
        for row, entry in enumerate(_entries(part, layouts, measures)):
            split = entry.address.shard.split if part.splits is None else part.splits[row]
            ids = seen.setdefault(split, set())
            if row in part.problems:
                entry = entry._replace(problems=entry.problems + part.problems[row])
            elif entry.id in ids:
                entry = _ruled_out(entry, f"an earlier sample of {split} has this key")
            else:
                ids.add(entry.id)
            splits.setdefault(split, []).append(entry)
    suffixes = list(dict.fromkeys(suffix for layout in layouts for suffix in layout))
    chosen = None if members is None else choose_members(members, suffixes)
    remote = any(not shard.location.is_local for part in parts for shard in part.shards)
    reader = StoredReader(chosen, remote, knows_sizes=not describes)
    schema = Schema(
        dict.fromkeys(suffixes, UNDESCRIBED)
        | dict(recorded_schema(s for part in parts for s in part.shards).only(suffixes))
    )
    if read_from and (inherited := inherited_schema(read_from, _looks(reader, splits)).only(suffixes)):
        schema = Schema({**schema, **inherited})
        # Steps do other things with the same bytes under another description.
        told = xxhash.xxh3_64_hexdigest(json.dumps(inherited.to_json(), sort_keys=True).encode())
        splits = {name: [one._replace(stamp=one.stamp + told) for one in own] for name, own in splits.items()}
    if describes and len(schema.described()) < len(schema):
        schema = Schema({**schema, **infer_schema(_looks(reader, splits)), **schema.described()})
    return Catalog(
        description="selection of samples",
        splits=splits,
        reader=reader,
        inputs=inputs,
        schema=schema,
        uniform=all(set(layout) >= set(chosen or suffixes) for layout in layouts if layout),
        findings=[
            BAD_SPLIT_NAME.finding(f"{split!r} cannot name a folder", remedy="Rename the split's folder.")
            for split in splits
            if not can_name_split(split)
        ],
    )


def _looks(reader: StoredReader, splits: Mapping[str, Sequence[Entry]]) -> list[Types]:
    entries = [entry for split in splits.values() for entry in split if not entry.problems]
    looks = list[Types]()
    for entry in entries[:: max(1, len(entries) // _LOOKS)]:
        # A damaged sample is reported when its turn comes.
        with suppress(DataError):
            looks.append(member_types(reader.files(entry, lambda suffix: True)))
    return looks


def _entries(part: Stored, layouts: _Layouts, measures: bool) -> Iterator[Entry]:
    shards = {_as_found(shard.name): shard for shard in part.shards}
    table = part.table.select(["id", "key", "shard", "members", *GEOMETRY_TYPES])
    rows = (
        row
        for batch in table.to_batches(_ROWS_A_BATCH)
        for row in zip(*batch.to_pydict().values(), strict=True)
    )
    labels = _TableLabels(part.table)
    added = {name: part.table[name].to_pylist() for name in step_columns(part.table)}
    for row, (name, key, path, members, *values) in enumerate(rows):
        shard, key = shards[_as_found(path)], _as_found(key)
        suffixes = tuple(_as_found(member["suffix"]) for member in members)
        measured = shard.record is not None and shard.matches_record and shard.record.measured
        address = Address(
            shard,
            key,
            layouts.setdefault(suffixes, suffixes),
            pack_places(members),
            pack_geometry(values) if measured or not measures else None,
            None if LABELS in map(str.lower, suffixes) else labels.of(row, suffixes),
            columns={name: column[row] for name, column in added.items()} or None,
        )
        # Checksums stay the same when a dataset is moved or resharded, and a file's stamp does not.
        content = [(m["suffix"], m["xxh3"] or (shard.name, shard.stamp, m["offset"])) for m in members]
        known = (key, content, address.table_labels, *filter(None, [address.columns]))
        stamp = xxhash.xxh3_128_hexdigest(ascii(known).encode())
        entry = Entry(name, stamp, address, size=sum(member["size"] for member in members))
        yield entry if len(set(suffixes)) == len(suffixes) else _ruled_out(entry, "it has a member twice")


class _TableLabels:
    def __init__(self, table: pa.Table) -> None:
        self._table = table

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return labels_by_row(self._table)

    def of(self, row: int, suffixes: Sequence[str]) -> dict[str, Any] | None:
        """Those that no member holds, as a `cls` does."""
        return {name: value for name, value in self._rows[row].items() if name not in suffixes} or None


def _as_found(name: str) -> str:
    """Tables spell out the bytes of a name that are not UTF-8. A copy must have the bytes themselves."""
    return _SPELLED_BYTE.sub(lambda match: chr(int(match[1], 16)), name) if "\\" in name else name


def _ruled_out(entry: Entry, cause: str) -> Entry:
    problem = AMBIGUOUS_SAMPLE.finding(cause, sample=entry.id, file=entry.address.file)
    return entry._replace(problems=(*entry.problems, problem))
