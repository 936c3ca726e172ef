"""The arrays of one HDF5 file."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import deflate
import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.npy import check_array_size
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError
from shardwright.sources.layout.parts import positions_among
from shardwright.storage import LocalLocation, Location

if TYPE_CHECKING:
    import h5py

DAMAGED_HDF5 = FindingKind(
    "damaged-hdf5",
    Severity.ERROR,
    "An HDF5 file is cut short or damaged, or needs a compression filter that is not installed.",
    "Download or copy the file again.",
    skippable=True,
)

_BLOCK_BYTES = 2 << 20
_GZIP = 1
_LARGEST_LABEL = 1 << 16


class Hdf5File:
    """Links, and arrays whose values lie in other files, are never followed."""

    def __init__(self, file: Location) -> None:
        try:
            import h5py
        except ImportError:
            raise UsageError(f"{file} needs h5py, which is not installed. Run: pip install h5py") from None
        self._file, self._open = file, ExitStack()
        self.arrays: dict[str, h5py.Dataset] = {}
        self._scalars: dict[str, h5py.Dataset] = {}
        self.others: list[str] = []
        """The names of all else at its top."""
        with self._blaming(), ExitStack() as stack:
            # Many cluster file systems refuse locks.
            is_plain = isinstance(file, LocalLocation)
            place = file.address if is_plain else stack.enter_context(file.stream())
            top = stack.enter_context(h5py.File(place, "r", **{"locking": False} if is_plain else {}))
            for name in top:
                item = top[name] if isinstance(top.get(name, getlink=True), h5py.HardLink) else None
                if not isinstance(item, h5py.Dataset) or item.is_virtual or item.external:
                    self.others.append(f"the group {name}" if isinstance(item, h5py.Group) else name)
                elif item.shape:
                    self.arrays[name] = item
                elif item.shape == () and _can_be_label(item):
                    self._scalars[name] = item
                else:
                    self.others.append(name)
            self._top = top
            self.shapes = {name: array.shape for name, array in self.arrays.items()}
            self._open = stack.pop_all()
        self.positions = positions_among(self.shapes, 3)
        self.is_one_sample = self.positions is None
        self.positions = self.positions or positions_among(self.shapes, 2)

    @property
    def count(self) -> int:
        return 0 if self.positions is None else 1 if self.is_one_sample else self.shapes[self.positions][0]

    def close(self) -> None:
        self._open.close()

    def scalars(self) -> dict[str, NDArray[Any]]:
        """The single numbers and texts at its top."""
        with self._blaming():
            return {name: np.asarray(item[()]) for name, item in self._scalars.items()}

    def attributes(self) -> list[str]:
        """The names of what HDF5 calls attributes, on the file and on its arrays."""
        with self._blaming():
            return [
                *(f"the file attribute {name}" for name in self._top.attrs),
                *(
                    f"the attribute {name} of {own}"
                    for own, item in self.arrays.items()
                    for name in item.attrs
                ),
            ]

    def block_height(self, name: str) -> int:
        """How many rows to read at once. A compressed chunk often spans a hundred, and is inflated whole."""
        array = self.arrays[name]
        chunk = array.chunks[0] if array.chunks else 1
        row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
        return int(chunk * max(1, _BLOCK_BYTES // (chunk * row_bytes or 1)))

    def read(self, name: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """`start` is the first row of a chunk."""
        array = self.arrays[name]
        shape = (min(stop or len(array), len(array)) - start, *array.shape[1:])
        check_array_size(math.prod(shape) * array.dtype.itemsize)
        with self._blaming():
            if _is_plain_gzip(array):
                return _inflated(array, start, shape)
            values: NDArray[Any] = array[start:stop]
        is_text = values.dtype.hasobject and all(isinstance(value, bytes) for value in values.flat)
        return values.astype("S") if is_text else values

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except DataError:
            raise
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, deflate.DeflateError) as error:
            # A failure of the disk has a number. One that HDF5 finds in the bytes has none.
            if isinstance(error, OSError) and error.errno:
                raise
            raise DAMAGED_HDF5.error(f"it cannot be read as HDF5: {error!s:.200}", file=self._file) from None


def _can_be_label(item: h5py.Dataset) -> bool:
    from h5py import check_string_dtype

    is_plain = item.dtype.kind in "biuf" or check_string_dtype(item.dtype)
    return bool(is_plain and item.dtype.itemsize <= _LARGEST_LABEL)


def _is_plain_gzip(array: h5py.Dataset) -> bool:
    """Whether each chunk is there, and is gzipped numbers with no other filter."""
    if array.compression != "gzip" or array.dtype.kind not in "iuf":
        return False
    from h5py import h5t

    chunks = math.prod(-(-length // side) for length, side in zip(array.shape, array.chunks, strict=True))
    return bool(
        array.id.get_create_plist().get_nfilters() == 1
        and array.id.get_type() == h5t.py_create(array.dtype)
        and array.id.get_num_chunks() == chunks
    )


def _inflated(array: h5py.Dataset, start: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """h5py inflates under a lock that all threads share. libdeflate needs none, and is faster too."""
    from h5py._objects import phil as h5py_lock

    values, sides, dtype = np.empty(shape, array.dtype), array.chunks, array.dtype
    check_array_size(size := math.prod(sides) * dtype.itemsize)
    for corner in itertools.product(*(range(0, end, side) for end, side in zip(shape, sides, strict=True))):
        # HDF5 is not thread-safe, and h5py does not take its lock for this one call.
        with h5py_lock:
            skipped_filters, data = array.id.read_direct_chunk((start + corner[0], *corner[1:]))
        data = data if skipped_filters & _GZIP else deflate.zlib_decompress(data, size)
        target = values[tuple(slice(at, at + side) for at, side in zip(corner, sides, strict=True))]
        target[...] = np.frombuffer(data, dtype).reshape(sides)[tuple(map(slice, target.shape))]
    return values
