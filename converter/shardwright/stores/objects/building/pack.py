"""Runs the tasks that each make a part of an object store, and packs the parts into one."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from shardwright.cluster import ClusterLike, connect, in_order
from shardwright.engine.claim import claim
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.model.progress import Amount, Reporter
from shardwright.shards.manifest import RECORDS, SCRATCH
from shardwright.storage import Location
from shardwright.stores.objects import format as object_store
from shardwright.stores.objects.format import BEGUN, HEADER, SCHEMA, ObjectStore

NO_OBJECTS = FindingKind(
    "no-objects",
    Severity.ERROR,
    "The source has no labelled object to store.",
    "Check the source, --split and --classes. Class names are told apart by letter case.",
)
MIXED_OBJECTS = FindingKind(
    "mixed-objects",
    Severity.ERROR,
    "Scenes differ in the features of a point or the columns of a box, so one store cannot hold them.",
    "Give all scenes the same columns, or build a store for each kind.",
)

_PARTS = f"{RECORDS}/object-parts"
_PART_SCHEMA = pa.schema([*SCHEMA, ("features", pa.int64()), ("data", pa.large_binary())])


class Part(NamedTuple):
    stamp: str
    """Changes whenever the part's objects may have changed."""
    make: Callable[[], list[dict[str, Any]]]
    """Gives a row for each object: the columns of `SCHEMA`, `features`, and its points' bytes as `data`."""


@dataclass(frozen=True)
class Packed:
    """The result of a build or an import."""

    objects: int
    points: int
    features: int
    classes: dict[str, int]
    """The number of objects in each."""
    written: bool
    """False if the store was already there."""


def pack(
    parts: Sequence[Part],
    out: Location,
    inputs: Sequence[Location],
    *,
    overwrite: bool,
    cluster: ClusterLike,
    workers: int | None,
    reporter: Reporter,
) -> Packed:
    """Each finished part is kept until the store is whole, so a second run does only what is left."""
    names = [xxh3_128_hexdigest(part.stamp.encode(errors="backslashreplace")) for part in parts]
    fingerprint = xxh3_128_hexdigest(" ".join(names).encode())
    with claim(out, inputs, "an object store", object_store.is_object_store) as lease:
        written = overwrite or not _is_made(out, fingerprint)
        if written:
            (out / BEGUN).write_bytes(json.dumps({"version": object_store.VERSION}).encode(), out / SCRATCH)
            done = (out / _PARTS).children()
            left = [(name, part.make) for name, part in zip(names, parts, strict=True) if name not in done]
            if left:
                where: dict[str, Any] = {"reads": inputs[:8], "writes": [out / SCRATCH], "reporter": reporter}
                with connect(cluster, workers=workers, tasks=len(left), **where) as session:
                    results = session.run(partial(_make_part, out), left, stage="cut", findings_of=tuple)
                    if findings := [finding for found in in_order(results) for finding in found]:
                        raise DataError(findings)
            lease.confirm()
            object_store.write_store(out, _read_parts(out, names, reporter), fingerprint)
        (out / _PARTS).remove_tree()
        (out / BEGUN).remove()
        return _packed(ObjectStore(out), written)


def _is_made(out: Location, fingerprint: str) -> bool:
    if not (out / HEADER).info():
        return False
    if object_store.read_header(out).fingerprint != fingerprint:
        raise UsageError(
            f"{out} holds a store made from other input or options. To replace it, add --overwrite."
        )
    return object_store.is_whole(out)


def _make_part(out: Location, job: tuple[str, Callable[[], list[dict[str, Any]]]]) -> tuple[Finding, ...]:
    name, make = job
    try:
        table = pa.Table.from_pylist(make(), _PART_SCHEMA)
    except DataError as error:
        return error.findings
    (out / _PARTS / name).write_bytes(object_store.encode_table(table), out / SCRATCH)
    return ()


def _read_parts(out: Location, names: list[str], reporter: Reporter) -> Iterator[pa.Table]:
    """The parts that have objects, which must all be of one form."""
    first: tuple[int, int, str] | None = None
    for number, name in enumerate(names):
        reporter.progress("pack", Amount(shards=number), Amount(shards=len(names)))
        table = _read_part(out / _PARTS / name)
        widths = map(len, table["box"].to_pylist())
        for form in zip(table["features"].to_pylist(), widths, table["scene"].to_pylist(), strict=True):
            first = first or form
            if form[:2] != first[:2]:
                cause = "it has {} features and {} box columns, but {} and {} are those of {}"
                raise MIXED_OBJECTS.error(cause.format(*form[:2], *first), sample=form[2])
        if len(table):
            yield table
    if first is None:
        raise NO_OBJECTS.error("no labelled object was found")


def _read_part(file: Location) -> pa.Table:
    data = file.read_bytes()
    try:
        return object_store.decode_table(data)
    except (pa.ArrowException, OSError):
        file.remove()
        raise object_store.DAMAGED_OBJECT_STORE.error(
            "a part kept from an earlier run is damaged", file=file, remedy="Run the same command again."
        ) from None


def _packed(store: ObjectStore, written: bool) -> Packed:
    counts = {row["values"]: row["counts"] for row in store.table["name"].value_counts().to_pylist()}
    return Packed(store.header.objects, store.header.points, store.header.features, counts, written)
