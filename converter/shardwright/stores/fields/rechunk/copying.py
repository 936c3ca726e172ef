"""One array's way into the new store. A task copies a block of it with dask.array."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.delayed import delayed
from numpy.typing import NDArray

from shardwright.cluster.task import TaskMeter
from shardwright.shards.manifest import SCRATCH
from shardwright.storage import Location
from shardwright.storage.zarr_store import zarr_store
from shardwright.stores.fields.format.boxes import Boxes
from shardwright.stores.fields.format.chunks import ChunkReader
from shardwright.stores.fields.format.missing import attributes_in_v3
from shardwright.stores.fields.format.problems import reading
from shardwright.stores.fields.format.shard_writer import COMPRESSORS, encode_shard
from shardwright.stores.fields.rechunk.shapes import Region, Shapes, tiles

# Even a file of zeros is written, since a rerun takes a missing file for unfinished work.
_EVERY_CHUNK: Any = {"write_empty_chunks": True}


@dataclass(frozen=True)
class ArrayCopy:
    source: ChunkReader
    out: Location
    path: str
    shapes: Shapes

    def create(self) -> None:
        """Write the new array's metadata, and none of its parents'."""
        old, shapes = self.source.array, self.shapes
        names: Any = getattr(old.metadata, "dimension_names", None) or old.attrs.get("_ARRAY_DIMENSIONS")
        zarr.create_array(
            self._store(),
            shape=shapes.array,
            dtype=old.dtype.newbyteorder("=") if self._is_numeric else old.metadata.dtype,
            chunks=shapes.chunk,
            shards=shapes.file if shapes.is_sharded else None,
            compressors=COMPRESSORS,
            fill_value=old.fill_value,
            attributes=attributes_in_v3(old),
            dimension_names=names,
            zarr_format=3,
        )

    def blocks_left(self) -> list[Region]:
        written = {name for name, _ in (self.out / self.path).walk()}
        return [
            block
            for block in self.shapes.blocks()
            if any(self._name(file) not in written for file in tiles(block, self.shapes.file))
        ]

    def size(self, block: Region) -> int:
        return math.prod(part.stop - part.start for part in block) * self.source.array.dtype.itemsize

    @property
    def memory(self) -> int:
        """The most that a task holds: its block, and a source chunk and a file, each also encoded."""
        block = math.prod(map(min, self.shapes.block, self.shapes.array))
        values = block + 2 * math.prod(self.source.chunks) + 2 * math.prod(self.shapes.file)
        return values * self.source.array.dtype.itemsize

    def copy(self, block: Region) -> None:
        meter = TaskMeter()

        def read() -> NDArray[Any]:
            with meter.timing("reading"):
                return self._read(block)

        shape, dtype = [part.stop - part.start for part in block], self.source.array.dtype
        whole = da.from_delayed(delayed(read, pure=False)(), shape, dtype)
        files = whole.rechunk(self.shapes.file, method="tasks")
        # The cluster already gives each thread a block, so a block's files are written one by one.
        files.store(_Target(self, meter), regions=block or None, lock=False, scheduler="synchronous")

    def write(self, region: Region, values: NDArray[Any]) -> None:
        """Publish the one file that holds this region."""
        if not self.shapes.is_sharded:
            zarr.open_array(self._store(), mode="r+").with_config(_EVERY_CHUNK)[region] = values
            return
        with (self.out / self.path / self._name(region)).create(self.out / SCRATCH) as sink:
            sink.write(list(encode_shard(values, self.shapes.file, self.shapes.chunk)))
            sink.commit()

    def _name(self, region: Region) -> str:
        numbers = (part.start // side for part, side in zip(region, self.shapes.file, strict=True))
        return "/".join(["c", *map(str, numbers)])

    @property
    def _is_numeric(self) -> bool:
        return self.source.array.dtype.kind in "fiu"

    def _store(self) -> Any:
        return zarr_store(self.out / self.path, read_only=False, scratch=self.out / SCRATCH)

    def _read(self, block: Region) -> NDArray[Any]:
        array = self.source.array
        if not self._is_numeric or not block:
            with reading(array.store_path):
                return np.asarray(array[block])
        values = np.empty([part.stop - part.start for part in block], array.dtype.newbyteorder("="))
        boxes = Boxes(self.source)
        boxes.add(*((range(part.start, part.stop),) for part in block), out=values)
        boxes.fill(threads=1)
        return values


@dataclass(frozen=True)
class _Target:
    """The target of `dask.array.store`."""

    array: ArrayCopy
    meter: TaskMeter

    def __setitem__(self, region: Region, values: NDArray[Any]) -> None:
        with self.meter.timing("writing"):
            self.array.write(region, values)
        self.meter.advance(bytes=values.nbytes)
