"""Reads many boxes out of one chunked array, however many of them share a chunk."""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.stores.fields.format.chunks import ChunkPosition, ChunkReader

Indices = tuple[range, ...]
"""What a box takes along one axis: rising ranges, one after the other."""

_Slices = tuple[slice, ...]


class Boxes:
    """`add` hands out empty arrays, and `fill` fills them all in one pass over the chunks."""

    def __init__(self, reader: ChunkReader) -> None:
        self._reader = reader
        self._pieces = defaultdict[ChunkPosition, list[tuple[NDArray[Any], _Slices, _Slices]]](list)

    def add(self, *axes: Indices, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """`out` is contiguous and of the box's size, in any shape. Without it, the box is of float32."""
        shape = [sum(map(len, axis)) for axis in axes]
        box = np.empty(shape, np.float32) if out is None else out.reshape(shape)
        numbers, targets, sources = zip(*map(_split, axes, self._reader.chunks), strict=True)
        for place, target, source in zip(
            product(*numbers), product(*targets), product(*sources), strict=True
        ):
            self._pieces[place].append((box, target, source))
        return box

    def fill(self, threads: int) -> None:
        self._reader.visit(self._pieces, self._copy, threads)

    def _copy(self, place: ChunkPosition, chunk: NDArray[Any]) -> None:
        for box, target, source in self._pieces[place]:
            box[target] = chunk[source]


def _split(axis: Indices, chunk: int) -> tuple[list[int], list[slice], list[slice]]:
    """For each piece of an axis: its chunk, where it goes in the box, and where it lies in the chunk."""
    numbers, targets, sources = [], [], []
    done = 0
    for left in axis:
        while left:
            number, start = divmod(left.start, chunk)
            count = min(len(left), len(range(start, chunk, left.step)))
            numbers.append(number)
            targets.append(slice(done, done + count))
            sources.append(slice(start, start + (count - 1) * left.step + 1, left.step))
            done, left = done + count, left[count:]
    return numbers, targets, sources
