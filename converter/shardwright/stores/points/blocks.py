"""Filling the files of a point store as blocks of dask arrays, and knowing which are already right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from shardwright.model.progress import Amount
from shardwright.shards.manifest import RECORDS, SCRATCH
from shardwright.storage import Location
from shardwright.stores.points.format import encode_block
from shardwright.stores.points.layout import CLOUDS, Cut, PointArray, content_digest, member_checksum

if TYPE_CHECKING:
    from shardwright.cluster.session import Session

MARKS = f"{RECORDS}/blocks"


@dataclass(frozen=True)
class Block:
    """One file of one array."""

    split: str
    array: PointArray
    cut: Cut
    number: int
    rows: int
    load: Callable[[], NDArray[Any]]
    source: str = ""
    """A digest of the source files, if the clouds come from those."""
    content: str = ""
    """A digest of the members, if they come from the shards."""


class Mark(NamedTuple):
    """Says what a block's file held when it had this stamp.

    It is the name of an empty file, so that one listing tells all, even on an object store.
    """

    block: str
    """The file's number, followed by `.NAME` for an attribute."""
    source: str
    content: str
    stamp: str

    @property
    def name(self) -> str:
        return "-".join(self)


def true_marks(root: Location, split: str, array: PointArray, cut: Cut) -> dict[int, Mark]:
    """The marks of an array's blocks whose files have not changed since, by number."""
    files = {f"{array.name}/{path}": info for path, info in (root / split / array.name).walk()}
    marks = {}
    for name in (root / MARKS / split).children():
        number = name.partition("-")[0].removesuffix(_mark_suffix(array))
        if name.count("-") == len(Mark._fields) - 1 and number.isdecimal():
            mark, file = Mark(*name.split("-")), files.get(cut.file(array, int(number)))
            if file and mark.block == number + _mark_suffix(array) and _short(file.stamp) == mark.stamp:
                marks[int(number)] = mark
    return marks


def fill(blocks: Sequence[Block], root: Location, session: Session) -> None:
    """One task loads and writes each block, and a block is one file, so no two tasks write one chunk."""
    import dask.array as da

    arrays, targets, samples = [], list[Any](), 0
    for (array, inner), group in groupby(blocks, lambda block: (block.array, block.cut.inner)):
        alike = list(group)
        name = f"{array.name}-{xxhash.xxh3_64_hexdigest(np.random.default_rng().bytes(16))}"
        shape = (*inner, *array.row)
        graph: dict[Any, Any] = {(name, n, *[0] * len(shape)): (b.load,) for n, b in enumerate(alike)}
        chunks = (tuple(block.rows for block in alike), *((length,) for length in shape))
        arrays.append(da.Array(graph, name, chunks, dtype=array.dtype))
        targets.append(_BlockFiles(root, alike))
        samples += len(arrays[-1]) if inner and array == CLOUDS else 0
    total = Amount(samples=samples, bytes=int(sum(array.nbytes for array in arrays)))
    session.compute(da.store(arrays, targets, lock=False, compute=False), stage="points", total=total)


class _BlockFiles:
    """The target of `dask.array.store`."""

    def __init__(self, root: Location, blocks: Sequence[Block]) -> None:
        starts = np.cumsum([0, *(block.rows for block in blocks)]).tolist()
        self._root, self._array = root, blocks[0].array
        self._by_start = {
            start: (b.split, b.cut, b.number, b.source, b.content)
            for start, b in zip(starts, blocks, strict=False)
        }

    def __setitem__(self, selection: tuple[slice, ...], values: NDArray[Any]) -> None:
        split, cut, number, source, content = self._by_start[selection[0].start]
        file, scratch = self._root / split / cut.file(self._array, number), self._root / SCRATCH
        file.write_bytes(encode_block(values, self._array, cut), scratch)
        if info := file.info():
            content = content or content_digest(list(map(member_checksum, values)))
            mark = Mark(f"{number}{_mark_suffix(self._array)}", source, content, _short(info.stamp))
            (self._root / MARKS / split / mark.name).write_bytes(b"", scratch)


def _mark_suffix(array: PointArray) -> str:
    return "" if array == CLOUDS else f".{array.name}"


def _short(stamp: str) -> str:
    return xxhash.xxh3_64_hexdigest(stamp.encode())
