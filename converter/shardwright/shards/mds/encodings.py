"""How the value in an MDS column reads as a member: its suffix, and its bytes as a file.

A value that its encoding cannot explain raises `ValueError`.
"""

from __future__ import annotations

import math
import struct
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from shardwright.codecs.npy import header_for, member_buffers

KEY_COLUMN = "__key__"
"""A `str` column with the sample's key, where the id in its JSON does not give it."""
ABSENT_COLUMN = "__absent__"
"""A `json` column that lists the columns in which a sample has only a placeholder."""

DTYPE_CODES = {
    np.dtype(f"<{kind}{size}"): 8 * size + "uif".index(kind)
    for kind, sizes in {"u": (1, 2, 4, 8), "i": (1, 2, 4, 8), "f": (2, 4, 8)}.items()
    for size in sizes
}
LONGEST_PREFIX = 2 + 8 * 63

_DTYPES_BY_CODE = {code: dtype for dtype, code in DTYPE_CODES.items()}
_DTYPES_BY_NAME = {dtype.name: dtype for dtype in DTYPE_CODES}
_LISTS = ("list[jpeg]", "list[png]", "list[pil]", "jpeg_array", "jpegarray")
_EXTENSIONS = {
    **dict.fromkeys(["ndarray", "pil", *_DTYPES_BY_NAME], ("npy",)),
    **dict.fromkeys(["str", "str_float", "str_decimal"], ("txt", "text")),
    **dict.fromkeys(["int", "str_int"], ("cls", "cls2")),
    **dict.fromkeys(_LISTS, ("mp",)),
    "json": ("json",),
    "jpeg": ("jpg", "jpeg"),
    "png": ("png",),
    "pkl": ("pkl", "pickle"),
}
READ_ONLY = frozenset({"pil", "pkl", "str_float", "str_decimal", *_LISTS})
"""The encodings whose members are written again in one that decodes to another type."""
_MAX_DIMENSIONS = 32
_PIL_HEADER = struct.Struct("<III")


def extensions_of(encoding: str) -> tuple[str, ...]:
    return _EXTENSIONS.get(encoding.partition(":")[0], ())


def suffix_for(column: str, encoding: str) -> str:
    """The column's name, and the extension of its encoding unless the name already ends in one."""
    name, extensions = column.replace("/", "%2F") or "_", extensions_of(encoding)
    return name if not extensions or name.rpartition(".")[2] in extensions else f"{name}.{extensions[0]}"


def shape_prefix(shape: tuple[int, ...]) -> bytes:
    """The number of dimensions and their width in one byte, then the dimensions."""
    width = sum(max(shape) >= 1 << bits for bits in (8, 16, 32))
    return struct.pack(f"<B{len(shape)}{'BHIQ'[width]}", len(shape) * 4 + width, *shape)


def is_array(encoding: str) -> bool:
    return encoding in _DTYPES_BY_NAME or encoding.partition(":")[0] == "ndarray"


def is_rewritten(encoding: str) -> bool:
    """Whether the member's size is known only from the whole value."""
    return encoding in ("int", "pil", *_LISTS)


def array_header(encoding: str, start: bytearray, size: int) -> tuple[bytes, int]:
    """For a value of `size` bytes, the .npy header and the count of leading bytes that it replaces."""
    dtype, shape = _declared(encoding)
    used = 0
    try:
        if dtype is None:
            dtype, used = _DTYPES_BY_CODE[start[0]], 1
        if shape is None:
            layout = f"<{start[used] >> 2}{'BHIQ'[start[used] & 3]}"
            shape, used = struct.unpack_from(layout, start, used + 1), used + 1 + struct.calcsize(layout)
    except (LookupError, struct.error):
        raise ValueError("its array has no valid dtype and shape") from None
    if len(shape) > _MAX_DIMENSIONS or math.prod(shape) * dtype.itemsize != size - used:
        raise ValueError(f"an array of {dtype} with shape {shape} cannot have {size - used:,} bytes")
    return header_for(shape, dtype), used


def as_member(encoding: str, value: bytearray) -> bytearray:
    """The member's file. It may be `value` itself, changed."""
    if is_array(encoding):
        header, used = array_header(encoding, value, len(value))
        try:
            value[:used] = header
        except BufferError:  # Dask's profiler can hold on to the frame that had a view of it.
            return bytearray(header) + value[used:]
        return value
    if encoding == "int":
        if len(value) != 8:
            raise ValueError(f"an integer cannot have {len(value):,} bytes")
        return bytearray(b"%d" % int.from_bytes(value, "little", signed=True))
    if encoding == "pil":
        return _pixels(value)
    return _file_list(encoding, value) if encoding in _LISTS else value


@lru_cache(maxsize=256)
def _declared(encoding: str) -> tuple[np.dtype[Any] | None, tuple[int, ...] | None]:
    """What `float32`, `ndarray`, `ndarray:float32` or `ndarray:float32:8,3` says of dtype and shape."""
    if encoding in _DTYPES_BY_NAME:
        return _DTYPES_BY_NAME[encoding], ()
    _, dtype, dimensions = [*encoding.split(":"), "", ""][:3]
    shape = tuple(map(int, dimensions.split(","))) if dimensions else None
    if (dtype and dtype not in _DTYPES_BY_NAME) or min(shape or [0]) < 0:
        raise ValueError(f"{encoding!r} is not an encoding of arrays")
    return _DTYPES_BY_NAME.get(dtype), shape


def _pixels(value: bytearray) -> bytearray:
    from PIL import Image

    if len(value) < _PIL_HEADER.size:
        raise ValueError("its image has no header")
    width, height, mode_size = _PIL_HEADER.unpack_from(value)
    mode, pixels = value[_PIL_HEADER.size :][:mode_size], value[_PIL_HEADER.size + mode_size :]
    if not 0 < width * height <= 8 * len(pixels):
        raise ValueError(f"an image of {width:,} by {height:,} cannot have {len(pixels):,} bytes")
    image = Image.frombytes(mode.decode(), (width, height), bytes(pixels))
    return bytearray().join(member_buffers(np.asarray(image)))


def _file_list(encoding: str, value: bytearray) -> bytearray:
    """A msgpack list of the images' files."""
    import msgpack

    start = 4 if encoding.startswith("list") else 0
    count = int.from_bytes(value[start : start + 4], "little")
    first = start + 4 + 4 * count
    if first > len(value):
        raise ValueError(f"a list of {count:,} images cannot have {len(value):,} bytes")
    ends = list(accumulate(struct.unpack_from(f"<{count}I", value, start + 4), initial=first))
    if ends[-1] != len(value):
        raise ValueError("the sizes of its images do not add up")
    files = [value[begin:end] for begin, end in pairwise(ends)]
    return bytearray(msgpack.packb(list(map(_pixels, files)) if encoding == "list[pil]" else files))
