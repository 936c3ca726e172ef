"""The chunks and shards of a rechunked array, and the blocks in which it is copied."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import zarr

from shardwright.stores.fields.format.store import AXES

Shape = tuple[int, ...]
Region = tuple[slice, ...]

# A reader fetches a shard's whole index, at 16 bytes a chunk.
_CHUNKS_A_SHARD = 8192
# Steps are added to a shard, and small arrays are joined, up to this size.
_SMALL_FILE = 16_000_000


class Shapes(NamedTuple):
    array: Shape
    chunk: Shape
    file: Shape
    """A shard, or the chunk where there are none."""
    block: Shape
    """Whole files that one task writes."""
    is_sharded: bool

    def blocks(self) -> Iterator[Region]:
        return tiles(tuple(slice(0, length) for length in self.array), self.block)


def choose_shapes(array: zarr.Array[Any], path: str, window_chunk: Shape, shard_size: int) -> Shapes:
    """Arrays of maps get a chunk for each field and level, of `window_chunk` steps, rows and columns."""
    shape, item, names = array.shape, max(array.dtype.itemsize, 1), AXES.get(path, ())
    backwards = range(array.ndim - 1, -1, -1)
    if "row" in names:
        sides = dict(zip(("time", "row", "column"), window_chunk, strict=True), statistic=2)
        chunk = tuple(max(1, min(sides.get(name, 1), n)) for name, n in zip(names, shape, strict=True))
        most = min(shard_size // item, _CHUNKS_A_SHARD * math.prod(chunk))
        file = _grown(chunk, shape, [axis for axis in backwards[:-1] if "field" not in names[axis]], most)
        file = _grown(file, shape, [0], min(most, _SMALL_FILE // item))
    else:
        chunk = tuple(max(1, min(side, n)) for side, n in zip(array.chunks, shape, strict=True))
        chunk = file = tuple(
            map(min, _grown(chunk, shape, backwards, _SMALL_FILE // item), _at_least_1(shape))
        )
    return Shapes(shape, chunk, file, _block(shape, file, array.chunks, shard_size // item), "row" in names)


def tiles(region: Region, tile: Shape) -> Iterator[Region]:
    axes = (
        [slice(start, min(start + side, part.stop)) for start in range(part.start, part.stop, side)]
        for part, side in zip(region, tile, strict=True)
    )
    return product(*axes)


def _at_least_1(shape: Shape) -> Shape:
    return tuple(max(1, length) for length in shape)


def _grown(unit: Shape, shape: Shape, axes: Iterable[int], most: int) -> Shape:
    """A multiple of `unit` that takes in these axes one after the other, up to `most` values."""
    sides = list(unit)
    for axis in axes:
        needed, allowed = max(1, -(-shape[axis] // sides[axis])), max(1, most // math.prod(sides))
        pieces = -(-needed // allowed)
        sides[axis] *= -(-needed // pieces)
    return tuple(sides)


def _block(shape: Shape, file: Shape, source_chunk: Shape, least: int) -> Shape:
    """The files that a source chunk reaches, so that it is decoded once, unless they are far larger."""
    counts = [
        max(1, -(-min(chunk, n) // side)) for chunk, n, side in zip(source_chunk, shape, file, strict=True)
    ]
    most = max(2 * math.prod(source_chunk), least) // math.prod(file)
    for axis, count in enumerate(counts):
        counts[axis] = max(1, min(count, most * count // math.prod(counts)))
    return tuple(count * side for count, side in zip(counts, file, strict=True))
