"""`shardwright fields rechunk`: the same store, in sharded chunks of one field and level."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import zarr

from shardwright.cluster import ClusterLike, connect, in_order
from shardwright.cluster.options import resolve
from shardwright.cluster.resources import usable_cores, usable_memory
from shardwright.engine.claim import claim
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.progress import Amount, Reporter
from shardwright.model.wording import format_size, parse_size
from shardwright.reading.folder import can_list
from shardwright.shards.manifest import SCRATCH
from shardwright.storage import Location, PathLike, locate
from shardwright.storage.zarr_store import zarr_store
from shardwright.stores.fields.format.problems import BAD_FIELD_STORE, reading
from shardwright.stores.fields.format.record import RechunkRecord, has_record, read_record
from shardwright.stores.fields.format.store import AXES, COORDINATES, FieldStore
from shardwright.stores.fields.rechunk.copying import ArrayCopy
from shardwright.stores.fields.rechunk.fingerprint import fingerprint
from shardwright.stores.fields.rechunk.shapes import Region, choose_shapes

_METADATA = "zarr.json"
_SHARE_OF_MEMORY = 0.7
_LARGEST_CHUNK = 250_000_000

_Node: TypeAlias = "zarr.Array[Any] | zarr.Group"
_Job = tuple[ArrayCopy, Region]


@dataclass(frozen=True)
class Rechunked:
    arrays: int
    blocks: int
    blocks_written: int
    """The blocks that this run wrote."""
    bytes: int
    """Of all arrays, uncompressed."""


def rechunk_fields(
    src: PathLike,
    out: PathLike,
    *,
    chunks: Sequence[int] = (8, 32, 64),
    shard_size: str | int = "200MB",
    overwrite: bool = False,
    cluster: ClusterLike = None,
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> Rechunked:
    """The arguments are the command's options. A second run writes only the files that are missing."""
    reporter, root, target = reporter or Reporter(), locate(src), locate(out)
    if len(chunks) != 3 or min(chunks) < 1 or math.prod(chunks) > _LARGEST_CHUNK:
        raise UsageError(
            "--chunks must be steps, rows and columns, like 8,32,64, and make a chunk of at most 1 GB."
        )
    size, source = parse_size(shard_size), FieldStore(root)
    nodes = _nodes(root, source, reporter)
    copies = [
        ArrayCopy(source.as_stored(path), target, path, choose_shapes(node, path, tuple(chunks), size))
        for path, node in nodes.items()
        if isinstance(node, zarr.Array)
    ]
    groups = [path for path, node in nodes.items() if isinstance(node, zarr.Group)]
    record = RechunkRecord(fingerprint(root, source, copies), [copy.path for copy in copies], groups)
    with claim(target, [root], "a rechunked store", has_record) as lease:
        _begin(target, record, overwrite)
        for path, node in nodes.items():
            if isinstance(node, zarr.Group):
                _write_group(target, f"{path}/{_METADATA}", node)
        left: list[_Job] = []
        for copy in copies:
            if not (target / copy.path / _METADATA).info():
                copy.create()
            left += [(copy, block) for block in copy.blocks_left()]
        if left:
            (target / _METADATA).remove()
            _run(left, root, cluster, workers, reporter)
        lease.confirm()
        # Until the root is a group, no reader opens the store and takes missing chunks for zeros.
        _write_group(target, _METADATA, source.group)
    blocks = sum(1 for copy in copies for _ in copy.shapes.blocks())
    return Rechunked(len(copies), blocks, len(left), sum(copy.source.array.nbytes for copy in copies))


def _nodes(root: Location, source: FieldStore, reporter: Reporter) -> dict[str, _Node]:
    """Every array and group. Those of the layout are found even where nothing can be listed."""
    nodes: dict[str, _Node] = {}
    with reading(source.name), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")
        if can_list(root):
            nodes |= source.group.members(max_depth=None)
        elif (group := zarr.open_group(zarr_store(root), mode="r")).metadata.consolidated_metadata:
            nodes |= group.members(max_depth=None)
        else:
            reporter.note(
                f"Warning: {root} cannot be listed and has no consolidated metadata, so only the arrays that"
                " the sampler reads are copied."
            )
        for path in (*COORDINATES, *AXES, "normalization"):
            if path not in nodes and (node := source.group.get(path)) is not None:
                nodes[path] = node
    if any(path.startswith("normalization/") for path in nodes):
        nodes.setdefault("normalization", zarr.group())
    if "data" not in nodes and "data_sfc" not in nodes:
        raise BAD_FIELD_STORE.error("it has neither `data` nor `data_sfc`", file=source.name)
    return dict(sorted(nodes.items()))


def _begin(out: Location, record: RechunkRecord, overwrite: bool) -> None:
    if has_record(out):
        old = read_record(out)
        if old == record and not overwrite:
            return
        if not overwrite:
            raise UsageError(
                f"{out} holds a store made from other input or options. To replace it, add --overwrite."
            )
        new = [path for path in (*record.arrays, *record.groups) if path not in (*old.arrays, *old.groups)]
        if foreign := [path for path in new if (out / path).exists()]:
            raise UsageError(f"{out} holds {foreign[0]}, which `fields rechunk` did not write. Move it away.")
        # If the deleting is cut short, no later run may take what is left for finished work.
        old._replace(fingerprint="").write(out)
        (out / _METADATA).remove()
        for path in old.arrays:
            (out / path).remove_tree()
        for path in reversed(old.groups):
            # A group in which the user has put an array of their own stays a group.
            if path in record.groups or list((out / path).children()) in ([], [_METADATA]):
                (out / path / _METADATA).remove()
                (out / path).remove_if_empty()
    record.write(out)


def _write_group(out: Location, file: str, group: zarr.Group) -> None:
    document = {"zarr_format": 3, "node_type": "group", "attributes": dict(group.attrs)}
    if not (out / file).info():
        (out / file).write_bytes(json.dumps(document, indent=2).encode(), out / SCRATCH)


def _run(
    left: list[_Job],
    source: Location,
    cluster: ClusterLike,
    workers: int | None,
    reporter: Reporter,
) -> None:
    """Every task gets to end, so that all damaged chunks are reported at once."""
    memory = max(copy.memory for copy, _ in left)
    total = Amount(bytes=sum(copy.size(block) for copy, block in left))
    reporter.note(f"Copying {format_size(total.bytes)}. A task needs up to {format_size(memory)} of memory.")
    where: dict[str, Any] = {"reads": [source], "writes": [left[0][0].out / SCRATCH], "reporter": reporter}
    groups = [copy.path for copy, _ in left]
    workers = _tasks_at_once(cluster, workers, memory)
    with connect(cluster, workers=workers, tasks=len(left), **where) as session:
        files = [source / group for group in groups]
        in_order(
            session.run(
                _copy, left, stage="rechunk", groups=groups, files=files, total=total, findings_of=tuple
            )
        )
        if session.findings:
            raise DataError(sorted(session.findings, key=str))


def _tasks_at_once(cluster: ClusterLike, workers: int | None, memory: int) -> int | None:
    """On a local cluster, only as many tasks run as fit in memory."""
    options, client = resolve(cluster, workers)
    if client or options.where != "local" or options.workers:
        return workers
    fitting = int(_SHARE_OF_MEMORY * (options.memory_bytes or usable_memory()) / memory)
    return max(1, min(fitting, options.cores or usable_cores()))


def _copy(job: _Job) -> tuple[Finding, ...]:
    try:
        job[0].copy(job[1])
    except DataError as error:
        return error.findings
    return ()
