"""Samples that are made before their shards, and wait on disk, so that no step runs twice for one.

That happens when shards are cut by size, and when there are too few shards to keep the workers busy. A file
holds the members of some entries, then their descriptions as JSON, then the length of that JSON.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.codecs.npy import member_buffers, member_sizes
from shardwright.engine.prepare import Prepared, checksum, prepare
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import DataError, Finding, is_skippable
from shardwright.model.sample import Member, MemberSize, Sample
from shardwright.model.schema import Schema
from shardwright.shards.manifest import RECORDS, SCRATCH
from shardwright.sources.base import Entry, Stamps
from shardwright.storage import Location, io_finding

COMPUTED = f"{RECORDS}/computed"

_LENGTH_SIZE = 8
_READ_AT_ONCE = 64 << 20


class Computed(NamedTuple):
    """Where one entry's result lies: its members, and after them its description."""

    file: Location
    offset: int
    size: int
    description_size: int


SampleSizes = list[tuple[str, dict[str, MemberSize]]]
"""The key and the members' sizes of each of an entry's samples. Empty for a bad or a dropped one."""


def compute_part(
    recipe: Recipe, out: Location, entries: Sequence[Entry]
) -> list[tuple[Computed, SampleSizes]]:
    """The task. A file that an earlier run finished is used as it is."""
    name = recipe.fingerprint(repr((recipe.geometry, recipe.checks.costly, recipe.time_limit)), entries)
    file = out / f"{COMPUTED}/{name}"
    try:
        index = _read_index(file) if file.info() else _write(recipe, entries, file, out / SCRATCH)
    except OSError as error:
        raise DataError([io_finding(error, file)]) from None
    return [
        (
            Computed(file, *place),
            [
                (key, {s: MemberSize(n, shape and tuple(shape), t) for s, (n, shape, t) in own.items()})
                for key, own in sizes
            ],
        )
        for place, sizes in index
    ]


def load(
    recipe: Recipe, meter: TaskMeter, entry: Entry, computed: Computed | None, side_files: Stamps
) -> Iterable[Prepared] | DataError:
    """What `prepare` gives for the entry. One that was not kept, or did not stay whole, is made again."""
    make = partial(prepare, recipe, meter, entry, side_files)
    if computed is None:
        return make()
    # The tiles of a large scene are read one at a time, as the shard takes them.
    skipped = computed.size if computed.size > _READ_AT_ONCE else 0
    data = _read(computed, skipped, computed.size + computed.description_size - skipped, meter)
    try:
        description = json.loads(bytes(data[computed.size - skipped :]))
    except ValueError:
        return make()
    stamps = description.get("side_files", {})
    if any(recipe.reader.side_stamp(path) != stamp for path, stamp in stamps.items()):
        return make()
    for path, stamp in stamps.items():
        side_files.setdefault(path, stamp)
    if "findings" in description:
        return DataError(map(Finding.from_json, description["findings"]))
    if skipped:
        return _decoded(description["samples"], partial(_read, computed, meter=meter), make)
    try:
        return list(_decoded(description["samples"], lambda at, size: data[at : at + size], make))
    except DataError as error:
        return error


def _read(computed: Computed, offset: int, size: int, meter: TaskMeter) -> memoryview:
    """Empty if the file cannot be read."""
    try:
        with meter.timing("reading"), computed.file.open() as reader:
            return memoryview(reader.read_at(computed.offset + offset, size))
    except OSError:
        return memoryview(b"")


def _write(recipe: Recipe, entries: Sequence[Entry], file: Location, scratch: Location) -> list[Any]:
    meter, index, offset = TaskMeter(), list[Any](), 0
    side_files = [Stamps() for _ in entries]
    results = prefetch_map(
        lambda pair: prepare(recipe, meter, *pair),
        list(zip(entries, side_files, strict=True)),
        waits_on_network=recipe.prefetches,
    )
    with file.create(scratch) as sink, closing(results):
        for result, stamps in zip(results, side_files, strict=True):
            meter.advance(samples=1)
            samples = [] if isinstance(result, DataError) else [one.sample for one in result]
            if isinstance(result, DataError) and not all(
                is_skippable(f) or f.is_note for f in result.findings
            ):
                raise result  # It may pass, and then the sample's size would be missing from the plan.
            buffers = [
                part for one in samples for member in one.members.values() for part in member_buffers(member)
            ]
            size, description = (
                sum(map(len, buffers)),
                json.dumps(_described(result) | {"side_files": stamps}).encode(),
            )
            with meter.timing("writing"):
                sink.write([*buffers, description])
            index.append(
                [(offset, size, len(description)), [(s.key, member_sizes(s.members)) for s in samples]]
            )
            offset += size + len(description)
        text = json.dumps(index).encode()
        sink.write([text, len(text).to_bytes(_LENGTH_SIZE, "little")])
        sink.commit()
    return index


def _read_index(file: Location) -> list[Any]:
    with file.open() as reader:
        end = reader.size - _LENGTH_SIZE
        length = int.from_bytes(reader.read_at(end, _LENGTH_SIZE), "little")
        return list(json.loads(reader.read_at(end - length, length)))


def _described(result: list[Prepared] | DataError) -> dict[str, Any]:
    if isinstance(result, DataError):
        return {"findings": [finding.to_json() for finding in result.findings]}
    return {
        "samples": [
            {
                **{name: getattr(sample, name) for name in ("id", "key", "labels", "geometry", "columns")},
                "members": [(s, size.size, checksums[s]) for s, size in member_sizes(sample.members).items()],
                "schema": sample.schema.only(sample.members).to_json(),
                "findings": [finding.to_json() for finding in sample.findings],
            }
            for sample, checksums in result
        ]
    }


def _decoded(
    samples: list[dict[str, Any]],
    read: Callable[[int, int], memoryview],
    make: Callable[[], list[Prepared] | DataError],
) -> Iterator[Prepared]:
    offset = 0
    for number, fields in enumerate(samples):
        data, at = read(offset, sum(size for _, size, _ in fields["members"])), 0
        members, checksums = dict[str, Member](), {}
        for suffix, size, checksums[suffix] in fields["members"]:
            members[suffix], at = data[at : at + size], at + size
        if any(checksum(member) != checksums[suffix] for suffix, member in members.items()):
            if isinstance(again := make(), DataError):
                raise again
            yield from again[number:]
            return
        offset += at
        sample = Sample(**fields)
        sample.members, sample.schema = members, Schema.from_json(fields["schema"])
        sample.findings = list(map(Finding.from_json, fields["findings"]))
        yield Prepared(sample, checksums)
