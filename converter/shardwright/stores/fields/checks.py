"""Checks of a store that `fields rechunk` wrote: every file is there, and every chunk passes its checksum."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from shardwright.cluster import ClusterLike, connect, in_order
from shardwright.cluster.task import TaskMeter
from shardwright.model.findings import DataError, Finding
from shardwright.model.progress import Amount, Reporter
from shardwright.reading.folder import can_list
from shardwright.storage import Location
from shardwright.stores.fields.format.chunks import ChunkPosition, ChunkReader
from shardwright.stores.fields.format.problems import DAMAGED_FIELD_STORE
from shardwright.stores.fields.format.store import FieldStore


class FieldCheck(NamedTuple):
    files: int
    size: int
    findings: list[Finding]


class _File(NamedTuple):
    array: ChunkReader
    place: ChunkPosition
    """In the array's grid of files."""
    location: Location
    size: int


def check_field_store(
    root: Location, *, quick: bool, cluster: ClusterLike, workers: int | None, reporter: Reporter
) -> FieldCheck:
    """With `quick`, no field is read."""
    try:
        store = FieldStore(root)
    except DataError as error:
        return FieldCheck(0, 0, list(error.findings))
    files, findings = list[_File](), list[Finding]()
    for path in store.dense:
        try:
            files += _files(store.as_stored(path), root / path, findings)
        except DataError as error:
            findings += error.findings
    size = sum(file.size for file in files)
    if files and not quick:
        with connect(cluster, workers=workers, tasks=len(files), reads=[root], reporter=reporter) as session:
            results = session.run(
                _decode,
                files,
                stage="validate",
                groups=[file.array.array.path for file in files],
                files=[file.location for file in files],
                total=Amount(bytes=size),
                findings_of=tuple,
                if_lost=lambda _, finding: [finding],
            )
            findings += (finding for found in in_order(results) for finding in found)
    return FieldCheck(len(files), size, sorted(findings, key=str))


def _files(reader: ChunkReader, folder: Location, findings: list[Finding]) -> Iterator[_File]:
    array = reader.array
    listed = dict(folder.walk()) if can_list(folder) else None
    sides = zip(array.shape, array.shards or array.chunks, strict=True)
    for place in product(*(range(-(-length // side)) for length, side in sides)):
        name = array.metadata.encode_chunk_key(place)
        if info := (folder / name).info() if listed is None else listed.get(name):
            yield _File(reader, place, folder / name, info.size)
        else:
            findings.append(DAMAGED_FIELD_STORE.finding("it is missing", file=folder / name))


def _decode(file: _File) -> tuple[Finding, ...]:
    array, meter = file.array.array, TaskMeter()
    axes = zip(file.place, array.shards or array.chunks, array.chunks, array.shape, strict=True)
    chunks = (
        range(at * side // chunk, -(-min((at + 1) * side, length) // chunk))
        for at, side, chunk, length in axes
    )
    try:
        with meter.timing("reading"):
            file.array.visit(list(product(*chunks)), lambda place, values: None, threads=1)
    except DataError as error:
        return error.findings
    finally:
        meter.advance(bytes=file.size)
    return ()
