"""Does the Zarr point store hold what the shards hold?"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from shardwright.model.findings import DataError, Finding
from shardwright.shards.manifest import UNFINISHED, Manifest
from shardwright.shards.table import LABEL_PREFIX, label_names, read_table
from shardwright.storage import Location, io_finding
from shardwright.stores.points import format as store
from shardwright.stores.points.format import BLOCK_ROWS, DAMAGED_POINT_STORE
from shardwright.stores.points.reader import StoredClouds, read_ids_and_labels

_THREADS = 4


class BlockCheck(NamedTuple):
    root: Location
    split: str
    number: int
    ids: list[str]
    checksums: list[int]


def check_point_store(out: Location, manifest: Manifest, *, quick: bool) -> list[Finding]:
    """Compare the store with the sample table, to which the shards are held too."""
    assert manifest.points
    root = store.follow_link(manifest.points, out)
    findings, checks = list[Finding](), list[BlockCheck]()
    try:
        record = store.read_record(root)
        if record is None:
            return [DAMAGED_POINT_STORE.finding("the manifest names a point store here", file=root)]
        if not record.finished:
            return [UNFINISHED.finding("the point store is not finished", file=root)]
        for split, rows in store.by_split(read_table(out, manifest)).items():
            wrong = _check_rows(root, split, rows)
            findings += wrong
            if not wrong:
                checks += _block_checks(root, split, rows)
    except DataError as error:
        return [*findings, *error.findings]
    except OSError as error:
        return [*findings, io_finding(error, root)]
    with ThreadPoolExecutor(_THREADS) as pool:
        results = pool.map(partial(_check_block, quick=quick), checks)
        return [*findings, *(finding for found in results for finding in found)]


def _check_block(check: BlockCheck, *, quick: bool) -> list[Finding]:
    file, start = check.root / store.block_file(check.split, check.number), check.number * BLOCK_ROWS
    try:
        if quick:
            return [] if file.info() else [DAMAGED_POINT_STORE.finding("it is missing", file=file)]
        held = store.cloud_checksums(StoredClouds(check.root, check.split)[start : start + BLOCK_ROWS])
    except DataError as error:
        return list(error.findings)
    except OSError as error:
        return [io_finding(error, file)]
    return [
        DAMAGED_POINT_STORE.finding("its cloud is not that of the shard", file=file, sample=sample)
        for sample, found, expected in zip(check.ids, held, check.checksums, strict=True)
        if found != expected
    ]


def _check_rows(root: Location, split: str, rows: pa.Table) -> list[Finding]:
    try:
        ids, labels = read_ids_and_labels(root, split)
        count = StoredClouds(root, split).shape[0]
    except DataError as error:
        return list(error.findings)
    causes = []
    if ids.tolist() != rows["id"].to_pylist() or count != len(rows):
        causes.append("it does not hold the samples of the shards, in their order")
    for name in [] if causes else label_names(rows):
        # As text, so that NaN equals NaN.
        if name not in labels or repr(labels[name].to_pylist()) != repr(
            rows[LABEL_PREFIX + name].to_pylist()
        ):
            causes.append(f"its label {name!r} is not that of the shards")
    return [DAMAGED_POINT_STORE.finding(cause, file=root / split) for cause in causes]


def _block_checks(root: Location, split: str, rows: pa.Table) -> list[BlockCheck]:
    parts = (rows.slice(start, BLOCK_ROWS) for start in range(0, len(rows), BLOCK_ROWS))
    return [
        BlockCheck(root, split, number, part["id"].to_pylist(), store.recorded_checksums(part))
        for number, part in enumerate(parts)
    ]
