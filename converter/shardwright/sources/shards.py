"""Existing shards as a source, for every command that makes a dataset from a dataset."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash

from shardwright.dataset.refs import ShardRef
from shardwright.dataset.rows import geometry_of, holds_labels, labels_of
from shardwright.dataset.shards import ShardReader
from shardwright.findings import Code, DataError, Finding, Severity
from shardwright.formats.json_values import parse_json
from shardwright.formats.sample import LABELS, Member, MemberRecord, MemberSize, Sample
from shardwright.formats.table import GEOMETRY_TYPES
from shardwright.sources.base import Catalog, Entry, SampleReader, choose_members
from shardwright.storage import Buffer, Location

AMBIGUOUS_SAMPLE = Code(
    "ambiguous-sample",
    Severity.ERROR,
    "A key occurs twice in a split, or a member twice in a sample, so a copy could not tell them apart.",
    "Mend the shards, or add --on-error skip, which keeps the first sample of each key.",
)
CANNOT_RELABEL = Code(
    "cannot-relabel",
    Severity.ERROR,
    "A sample's JSON is not an object, so it has no place for labels.",
    "Take the sample out of the file of labels.",
)

_OPEN_SHARDS = 16
_ROWS_A_BATCH = 4096
_GEOMETRY = struct.Struct(f"{len(GEOMETRY_TYPES)}d")
_KINDS = [
    bool if kind == pa.bool_() else int if kind == pa.int64() else float for kind in GEOMETRY_TYPES.values()
]
_PLACE = struct.Struct("=qqQ?")


class Stored(NamedTuple):
    """Shards, and the rows of their table that are wanted."""

    shards: Sequence[ShardRef]
    table: pa.Table


class Address(NamedTuple):
    """Numbers are packed, because the client holds one of these for every sample."""

    shard: ShardRef
    key: str
    suffixes: tuple[str, ...]
    places: bytes
    geometry: bytes | None
    new_labels: Mapping[str, Any] | None = None

    @property
    def members(self) -> list[MemberRecord]:
        places = zip(self.suffixes, _PLACE.iter_unpack(self.places), strict=True)
        return [
            MemberRecord(name, at, size, xxh3 if known else None) for name, (at, size, xxh3, known) in places
        ]


def catalog(
    parts: Sequence[Stored],
    inputs: list[Location],
    *,
    members: Sequence[str] | None = None,
    measures: bool = True,
) -> Catalog:
    """The samples of all parts, in order. With `measures`, those whose geometry is unknown are measured."""
    splits: dict[str, list[Entry]] = {}
    layouts: dict[tuple[str, ...], tuple[str, ...]] = {}
    seen: dict[str, set[str]] = {}
    for part in parts:
        for split, entry in _entries(part, layouts):
            if entry.id in seen.setdefault(split, set()):
                entry = _ruled_out(entry, f"an earlier sample of {split} has this key")
            seen[split].add(entry.id)
            splits.setdefault(split, []).append(entry)
    suffixes = list(dict.fromkeys(suffix for layout in layouts for suffix in layout))
    chosen = None if members is None else choose_members(members, suffixes)
    remote = any(not shard.location.is_local for part in parts for shard in part.shards)
    return Catalog(
        description="selection of shards",
        splits=splits,
        reader=StoredReader(chosen, measures, remote),
        inputs=inputs,
        members=suffixes,
        uniform=all(set(layout) >= set(chosen or suffixes) for layout in layouts),
    )


def relabelled(entry: Entry, labels: Mapping[str, Any], problems: tuple[Finding, ...]) -> Entry:
    stamp = xxhash.xxh3_128_hexdigest(json.dumps([entry.stamp, labels]).encode())
    return Entry(entry.id, stamp, entry.address._replace(new_labels=labels), entry.problems + problems)


def _entries(part: Stored, layouts: dict[tuple[str, ...], tuple[str, ...]]) -> Iterator[tuple[str, Entry]]:
    shards = {shard.name: shard for shard in part.shards}
    for batch in part.table.select(["id", "key", "split", "shard", "members", *GEOMETRY_TYPES]).to_batches(
        _ROWS_A_BATCH
    ):
        for name, key, split, path, members, *values in zip(*batch.to_pydict().values(), strict=True):
            shard, suffixes = shards[path], tuple(member["suffix"] for member in members)
            places = b"".join(
                _PLACE.pack(m["offset"], m["size"], m["xxh3"] or 0, m["xxh3"] is not None) for m in members
            )
            measured = shard.record is not None and shard.matches_record and shard.record.measured
            geometry = _GEOMETRY.pack(*(math.nan if v is None else v for v in values)) if measured else None
            # Checksums stay the same when a dataset is moved or resharded, and a file's stamp does not.
            content = [(m["suffix"], m["xxh3"] or (shard.stamp, m["offset"])) for m in members]
            stamp = xxhash.xxh3_128_hexdigest(ascii((key, content)).encode())
            entry = Entry(
                name, stamp, Address(shard, key, layouts.setdefault(suffixes, suffixes), places, geometry)
            )
            yield (
                split,
                entry if len(set(suffixes)) == len(suffixes) else _ruled_out(entry, "it has a member twice"),
            )


def _ruled_out(entry: Entry, cause: str) -> Entry:
    problem = AMBIGUOUS_SAMPLE.finding(cause, sample=entry.id, file=entry.address.shard.location)
    return entry._replace(problems=(*entry.problems, problem))


@dataclass
class StoredReader(SampleReader):
    members: tuple[str, ...] | None
    measures: bool
    waits_on_network: bool
    knows_sizes = True

    def __post_init__(self) -> None:
        self._open = lru_cache(_OPEN_SHARDS)(ShardReader)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.members, self.measures, self.waits_on_network)

    def read(self, entry: Entry) -> Sample:
        address: Address = entry.address
        wanted = [
            m
            for m in address.members
            if not self.members or m.suffix in self.members or holds_labels(m.suffix)
        ]
        data: dict[str, Buffer] = dict(self._open(address.shard).read(address.key, wanted))
        try:
            if address.new_labels is not None:
                data[LABELS] = _with_labels(entry.id, data.get(LABELS), address.new_labels)
            members: dict[str, Member] = dict(data)
            return Sample(
                entry.id, address.key, members, labels_of(address.key, data), self._geometry(address, data)
            )
        except DataError as error:
            raise error.located(file=address.shard.location) from None

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        if entry.address.new_labels is not None:
            return super().sizes(entry)
        return {member.suffix: MemberSize(member.size) for member in entry.address.members}

    def key(self, entry: Entry) -> str:
        return str(entry.address.key)

    def _geometry(self, address: Address, data: Mapping[str, Buffer]) -> dict[str, Any]:
        if address.geometry is None:
            return geometry_of(data) if self.measures else {}
        values = zip(GEOMETRY_TYPES, _KINDS, _GEOMETRY.unpack(address.geometry), strict=True)
        return {name: kind(value) for name, kind, value in values if not math.isnan(value)}


def _with_labels(sample_id: str, text: Buffer | None, labels: Mapping[str, Any]) -> Buffer:
    fields = {"id": sample_id} if text is None else parse_json(text)
    if not isinstance(fields, dict):
        raise CANNOT_RELABEL.error(f"its JSON is a {type(fields).__name__}", member=LABELS)
    changed = json.dumps(fields | dict(labels))
    return text if text is not None and changed == json.dumps(fields) else changed.encode()
