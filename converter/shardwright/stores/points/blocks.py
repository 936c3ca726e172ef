"""Filling the files of a point store as blocks of a dask array, and knowing which are already right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from shardwright.model.progress import Amount
from shardwright.shards.manifest import RECORDS, SCRATCH
from shardwright.storage import Location
from shardwright.stores.points.format import block_file, cloud_checksums, encode_block

if TYPE_CHECKING:
    from shardwright.cluster.session import Session

MARKS = f"{RECORDS}/blocks"


@dataclass(frozen=True)
class Block:
    split: str
    number: int
    rows: int
    load: Callable[[], NDArray[np.float32]]
    source: str = ""
    """A digest of the source files that the clouds come from. Empty if they come from the shards."""


class Mark(NamedTuple):
    """Says what a block's file held when it had this stamp.

    It is the name of an empty file, so that one listing tells all, even on an object store.
    """

    number: str
    source: str
    content: str
    stamp: str

    @property
    def name(self) -> str:
        return "-".join(self)


def content_digest(checksums: Sequence[int]) -> str:
    return xxhash.xxh3_64_hexdigest(np.array(checksums, "<u8").tobytes())


def true_marks(root: Location, split: str) -> dict[int, Mark]:
    """The marks of the blocks whose files have not changed since."""
    files = dict((root / split / "points").walk())
    marks = {}
    for name in (root / MARKS / split).children():
        if name.count("-") == len(Mark._fields) - 1:
            mark = Mark(*name.split("-"))
            file = files.get(f"c/{mark.number}/0/0")
            if file and _short(file.stamp) == mark.stamp:
                marks[int(mark.number)] = mark
    return marks


def fill(blocks: Sequence[Block], root: Location, points: int, session: Session) -> None:
    """One task loads and writes each block, and a block is one file, so no two tasks write one chunk."""
    import dask.array as da

    graph: dict[Any, Any] = {}
    name = f"clouds-{xxhash.xxh3_64_hexdigest(np.random.default_rng().bytes(16))}"
    for place, block in enumerate(blocks):
        graph[name, place, 0, 0] = (block.load,)
    chunks = (tuple(block.rows for block in blocks), (points,), (3,))
    clouds = da.Array(graph, name, chunks, dtype=np.float32)
    target: Any = _BlockFiles(root, blocks)
    total = Amount(samples=len(clouds), bytes=int(clouds.nbytes))
    session.compute(da.store(clouds, target, lock=False, compute=False), stage="points", total=total)


class _BlockFiles:
    """The target of `dask.array.store`."""

    def __init__(self, root: Location, blocks: Sequence[Block]) -> None:
        starts = np.cumsum([0, *(block.rows for block in blocks)]).tolist()
        self._root = root
        self._by_start = {n: (b.split, b.number, b.source) for n, b in zip(starts, blocks, strict=False)}

    def __setitem__(self, selection: tuple[slice, ...], clouds: NDArray[np.float32]) -> None:
        split, number, source = self._by_start[selection[0].start]
        file, scratch = self._root / block_file(split, number), self._root / SCRATCH
        file.write_bytes(encode_block(clouds), scratch)
        if info := file.info():
            mark = Mark(str(number), source, content_digest(cloud_checksums(clouds)), _short(info.stamp))
            (self._root / MARKS / split / mark.name).write_bytes(b"", scratch)


def _short(stamp: str) -> str:
    return xxhash.xxh3_64_hexdigest(stamp.encode())
