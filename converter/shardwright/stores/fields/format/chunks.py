"""Fetches and decodes given chunks of a Zarr array, each once."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import zarr
from numpy.typing import NDArray

from shardwright.storage import Location, Reader
from shardwright.stores.fields.format.encoding import ABSENT, Encoding, ShardIndex, encoding_of
from shardwright.stores.fields.format.problems import DAMAGED_FIELD_STORE, reading

ChunkPosition = tuple[int, ...]
"""A position in an array's grid of chunks."""
Use = Callable[[ChunkPosition, NDArray[Any]], None]

_Item = TypeVar("_Item")

_OPEN_SHARDS = 64
_BYTES_A_REQUEST = 4_000_000
_BYTES_IN_FLIGHT = 2_500_000_000


class _Stored(NamedTuple):
    start: int
    stop: int
    place: ChunkPosition


class _Request(NamedTuple):
    """Chunks that lie back to back in a shard."""

    file: Location
    reader: Reader
    chunks: list[_Stored]


class _Spare(threading.local):
    """Memory that one thread uses again for each chunk."""

    def __init__(self, size: int) -> None:
        self.encoded, self.decoded = np.empty(0, np.uint8), np.empty(size, np.uint8)

    def read(self, file: Location) -> memoryview:
        if not file.is_local:
            return memoryview(file.read_bytes())
        with file.open() as reader:
            if reader.size > len(self.encoded):
                self.encoded = np.empty(reader.size * 5 // 4, np.uint8)
            buffer = self.encoded.data[: reader.size]
            return buffer[: reader.read_into(0, buffer)]


class ChunkReader:
    """`root` is the store's folder, if it has one. If `is_dense`, an absent chunk is a lost one.

    The number `missing` is given as NaN.
    """

    def __init__(
        self,
        array: zarr.Array[Any],
        root: Location | None,
        *,
        is_dense: bool = False,
        missing: float | None = None,
    ) -> None:
        self.array, self._is_dense, self._missing = array, is_dense, missing
        self.shape: tuple[int, ...] = array.shape
        self.chunks: tuple[int, ...] = array.chunks
        self._folder = root and root / array.path
        self._encoding = encoding_of(array) if root else None

    def visit(self, places: Collection[ChunkPosition], use: Use, threads: int) -> None:
        """Call `use` with each of these chunks, in any order and thread. It must copy what it keeps."""
        if self._missing is not None:
            use = partial(_with_nan, self._missing, use)
        size = math.prod(self.chunks) * self.array.dtype.itemsize
        threads = min(threads, max(1, _BYTES_IN_FLIGHT // size))
        encoding, index = self._encoding or (None, None)
        if encoding is None:
            for_each(lambda place: use(place, self._through_zarr(place)), places, threads)
        elif index is None:
            spare = _Spare(size)
            for_each(lambda place: use(place, self._from_file(place, encoding, spare)), places, threads)
        else:
            by_shard: dict[ChunkPosition, list[ChunkPosition]] = {}
            for place in places:
                shard = tuple(at // count for at, count in zip(place, index.encoding.shape, strict=False))
                by_shard.setdefault(shard, []).append(place)
            shards = list(by_shard.items())
            for first in range(0, len(shards), _OPEN_SHARDS):
                self._visit_shards(dict(shards[first : first + _OPEN_SHARDS]), encoding, index, use, threads)
        # An absent chunk holds the fill value, but on a disk that has dropped out every chunk is absent.
        if self._folder and self._folder.is_local and not self._folder.exists():
            raise DAMAGED_FIELD_STORE.error(
                "it disappeared while it was read",
                file=self._folder,
                remedy="Check that its disk is still mounted, and run the command again.",
            )

    def _through_zarr(self, place: ChunkPosition) -> NDArray[Any]:
        region = tuple(slice(at * n, (at + 1) * n) for at, n in zip(place, self.chunks, strict=True))
        with reading(f"{self._folder or self.array.path}, chunk {place}"):
            return np.asarray(self.array[region])

    def _from_file(self, place: ChunkPosition, encoding: Encoding, spare: _Spare) -> NDArray[Any]:
        file = self._file(place)
        with reading(file):
            try:
                return encoding.decode(spare.read(file), spare.decoded)
            except FileNotFoundError:
                return self._absent(file)

    def _visit_shards(
        self,
        shards: dict[ChunkPosition, list[ChunkPosition]],
        encoding: Encoding,
        index: ShardIndex,
        use: Use,
        threads: int,
    ) -> None:
        requests: list[_Request] = []

        def look_up(shard: ChunkPosition) -> None:
            file = self._file(shard)
            with reading(file):
                try:
                    reader = readers.enter_context(file.open())
                    stored = _look_up(reader, index, shards[shard])
                except FileNotFoundError:
                    stored = []
            for place in set(shards[shard]).difference(chunk.place for chunk in stored):
                use(place, self._absent(file))
            requests.extend([_Request(file, reader, run) for run in _back_to_back(stored)])

        def fetch(request: _Request) -> None:
            start, stop = request.chunks[0].start, request.chunks[-1].stop
            with reading(request.file):
                data = memoryview(request.reader.read_at(start, stop - start))
                for chunk in request.chunks:
                    use(chunk.place, encoding.decode(data[chunk.start - start : chunk.stop - start]))

        with ExitStack() as readers:
            for_each(look_up, shards, threads)
            for_each(fetch, requests, threads)

    def _file(self, place: ChunkPosition) -> Location:
        assert self._folder is not None
        return self._folder / self.array.metadata.encode_chunk_key(place)

    def _absent(self, file: Location) -> NDArray[Any]:
        if self._is_dense:
            raise DAMAGED_FIELD_STORE.error("it is missing, or lacks a chunk", file=file)
        return np.broadcast_to(self.array.fill_value or 0, self.chunks)


def _with_nan(missing: float, use: Use, place: ChunkPosition, chunk: NDArray[Any]) -> None:
    use(place, np.where(chunk == missing, np.nan, chunk))


def for_each(function: Callable[[_Item], object], items: Collection[_Item], threads: int) -> None:
    """The threads end with the call, so a process may fork between calls."""
    left = list(items)[::-1]

    def work() -> None:
        try:
            while True:
                try:
                    item = left.pop()
                except IndexError:
                    return
                function(item)
        finally:
            left.clear()

    with ThreadPoolExecutor(threads, "shardwright-fields") as pool:
        helpers = [pool.submit(work) for _ in range(min(threads, len(left)) - 1)]
        work()
    for helper in helpers:
        helper.result()


def _look_up(reader: Reader, index: ShardIndex, places: list[ChunkPosition]) -> list[_Stored]:
    if reader.size < index.size:
        raise ValueError("it is too short to be a shard")
    start = 0 if index.at_start else reader.size - index.size
    table = index.encoding.decode(reader.read_at(start, index.size))
    entries = table[tuple((np.array(places) % table.shape[:-1]).T)].tolist()
    return sorted(
        _Stored(offset, offset + length, place)
        for (offset, length), place in zip(entries, places, strict=True)
        if offset != ABSENT
    )


def _back_to_back(chunks: list[_Stored]) -> Iterator[list[_Stored]]:
    run: list[_Stored] = []
    for chunk in chunks:
        if run and (chunk.start != run[-1].stop or chunk.stop - run[0].start > _BYTES_A_REQUEST):
            yield run
            run = []
        run.append(chunk)
    if run:
        yield run
