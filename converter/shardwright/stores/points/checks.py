"""Does the Zarr point store hold what the shards hold?"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from shardwright.model.findings import DataError, Finding
from shardwright.shards.manifest import UNFINISHED, Manifest
from shardwright.shards.table import LABEL_PREFIX, label_names, read_table
from shardwright.storage import Location, io_finding
from shardwright.stores.points import format as store
from shardwright.stores.points.contents import SplitContents, contents_of
from shardwright.stores.points.format import DAMAGED_POINT_STORE
from shardwright.stores.points.layout import (
    CLOUDS,
    Layout,
    PointArray,
    Span,
    member_checksum,
    recorded_checksums,
)
from shardwright.stores.points.reader import StoredSplit

_THREADS = 4


class _BlockCheck(NamedTuple):
    stored: StoredSplit
    array: PointArray
    layout: Layout
    span: Span
    ids: list[str]
    checksums: list[int]
    """Both are those of the whole split."""


def check_point_store(out: Location, manifest: Manifest, *, quick: bool) -> list[Finding]:
    """Compare the store with the sample table, which the shards are compared with too."""
    assert manifest.points
    root = store.follow_link(manifest.points, out)
    findings, checks = list[Finding](), list[_BlockCheck]()
    try:
        record = store.read_record(root)
        if record is None:
            return [DAMAGED_POINT_STORE.finding("the manifest names a point store here", file=root)]
        if not record.finished:
            return [UNFINISHED.finding("the point store is not finished", file=root)]
        for split, contents in contents_of(read_table(out, manifest)).items():
            try:
                stored = StoredSplit(root, split)
                if causes := list(_differences(stored, contents)):
                    raise DataError(DAMAGED_POINT_STORE.finding(cause, file=root / split) for cause in causes)
                checks += _block_checks(stored, contents)
            except DataError as error:
                findings += error.findings
    except DataError as error:
        return [*findings, *error.findings]
    except OSError as error:
        return [*findings, io_finding(error, root)]
    with ThreadPoolExecutor(_THREADS) as pool:
        results = pool.map(partial(_check_block, quick=quick), checks)
        return list(dict.fromkeys([*findings, *(finding for found in results for finding in found)]))


def _differences(stored: StoredSplit, contents: SplitContents) -> Iterator[str]:
    rows, layout, _ = contents
    has_sizes = np.array_equal(stored.offsets, None if layout.cut.points else layout.offsets)  # type: ignore[arg-type]
    if stored.ids.tolist() != rows["id"].to_pylist() or not has_sizes:
        yield "it does not hold the samples of the shards, in their order"
        return
    for array, values in stored.arrays.items():
        in_shards = len(recorded_checksums(rows, array.member)) == len(rows)
        if not in_shards or values.shape != (layout.rows, *layout.cut.inner, *array.row):
            yield f"its array {array.name!r} does not have the shape of {array.member} in the shards"
    for name in label_names(rows):
        expected = rows[LABEL_PREFIX + name].to_pylist()
        # As text, so that NaN equals NaN.
        if name not in stored.labels or repr(stored.labels[name].to_pylist()) != repr(expected):
            yield f"its label {name!r} is not that of the shards"


def _block_checks(stored: StoredSplit, contents: SplitContents) -> Iterator[_BlockCheck]:
    ids = stored.ids.tolist()
    for array in stored.arrays:
        checksums = recorded_checksums(contents.rows, array.member)
        for span in contents.layout.spans():
            yield _BlockCheck(stored, array, contents.layout, span, ids, checksums)


def _check_block(check: _BlockCheck, *, quick: bool) -> list[Finding]:
    """Checks the samples that begin in one file."""
    stored, array, layout, span, ids, checksums = check
    file = stored.folder / layout.cut.file(array, span.number)
    first, end = span.samples.start + bool(span.skipped), span.samples.stop
    bounds = layout.offsets[first : end + 1]
    try:
        if quick or first == end:
            return [] if file.info() else [DAMAGED_POINT_STORE.finding("it is missing", file=file)]
        values = stored.arrays[array][int(bounds[0]) : int(bounds[-1])]
    except DataError as error:
        return list(error.findings)
    except OSError as error:
        return [io_finding(error, file)]
    members = values if layout.cut.points else np.split(values, bounds[1:-1] - bounds[0])
    cause = f"its {'cloud' if array == CLOUDS else array.member} is not that of the shard"
    return [
        DAMAGED_POINT_STORE.finding(cause, file=file, sample=ids[row])
        for row, member in enumerate(members, first)
        if member_checksum(member) != checksums[row]
    ]
