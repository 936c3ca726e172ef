"""A sample from a row of each array. Rows are read in blocks, which their neighbours share."""

from __future__ import annotations

import tempfile
import threading
from collections import OrderedDict
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import common_name
from shardwright.sources.hdf5.files import Hdf5File
from shardwright.sources.layout.parts import Parts
from shardwright.sources.layout.reader import LayoutReader
from shardwright.storage import Location

_FILES_KEPT = 16
_BLOCKS_KEPT = 2
"""Of each array in each file."""


class _Rows:
    def __init__(self, file: Location) -> None:
        self.file, self._lock = Hdf5File(file), threading.Lock()
        names = row_arrays(self.file)
        self.names, self._heights = names, {name: self.file.block_height(name) for name in names}
        self._recent = {name: OrderedDict[int, NDArray[Any]]() for name in names}
        self._seen: set[tuple[str, int]] = set()
        self._on_disk: dict[tuple[str, int], NDArray[Any]] = {}

    def row(self, name: str, row: int) -> NDArray[Any]:
        number, within = divmod(row, self._heights[name])
        with self._lock:
            # A copy, or a waiting sample would keep its whole block in memory.
            return np.array(self._block(name, number)[within])

    def _block(self, name: str, number: int) -> NDArray[Any]:
        key, recent, height = (name, number), self._recent[name], self._heights[name]
        if (block := recent.get(number, self._on_disk.get(key))) is not None:
            return block
        block = self.file.read(name, number * height, (number + 1) * height)
        if (
            key in self._seen
            and self.file.arrays[name].compression
            and block.nbytes
            and block.dtype != object
        ):
            # The rows are being read out of order. No block is inflated a third time.
            with tempfile.TemporaryFile(prefix="shardwright-") as file:
                block.tofile(file)
                self._on_disk[key] = np.memmap(file, block.dtype, "r", shape=block.shape)
        self._seen.add(key)
        recent[number] = block
        if len(recent) > _BLOCKS_KEPT:
            recent.popitem(last=False)
        return block


@dataclass
class Hdf5Reader(LayoutReader):
    """Its open files and blocks last as long as it does: for one task on a worker."""

    def __post_init__(self) -> None:
        self._lock, self._files = threading.Lock(), OrderedDict[str, _Rows]()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def take_all(self, parts: Parts, files: list[tuple[str, str]], row: int | None) -> None:
        place = self.root / files[0][1]
        if row is None:
            with closing(Hdf5File(place)) as file:
                labels = label_arrays(file)
                parts.add_cloud({name: file.read(name) for name in file.arrays if name not in labels}, place)
            return
        rows = self._rows(files[0][1])
        for name in rows.names:
            if name == rows.file.positions:
                parts.positions = rows.row(name, row)
            elif self.options.wants(common_name(name)):
                parts.add_array(name, rows.row(name, row), place)
            else:
                parts.left_out.append(common_name(name))

    def _rows(self, path: str) -> _Rows:
        with self._lock:
            self._files[path] = rows = self._files.pop(path, None) or _Rows(self.root / path)
            if len(self._files) > _FILES_KEPT:
                self._files.popitem(last=False)
            return rows


def label_arrays(file: Hdf5File) -> list[str]:
    """Those that hold one value, in a file of one cloud."""
    if file.positions is None or file.shapes[file.positions][0] == 1:
        return []
    return [name for name, array in file.arrays.items() if array.size == 1 and array.dtype.kind in "biuf"]


def row_arrays(file: Hdf5File) -> list[str]:
    """Those that have more than one value for each sample."""
    return [name for name, shape in file.shapes.items() if shape[0] == file.count and np.prod(shape[1:]) != 1]
