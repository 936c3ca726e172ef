"""The .npy format: headers read without trusting them, and arrays written without copying them."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import FindingKind, Severity
from shardwright.model.sample import Member, MemberSize
from shardwright.model.wording import format_size
from shardwright.storage import Buffer

MAX_ARRAY_BYTES = 4_000_000_000
MAX_HEADER_BYTES = 10_240
"""This much of a file's start is always enough for `parse_header`."""

DAMAGED_ARRAY = FindingKind(
    "damaged-array",
    Severity.ERROR,
    "An .npy or .npz file is cut short, corrupt or of another format.",
    "Copy or export the file again.",
    skippable=True,
)
PICKLED_ARRAY = FindingKind(
    "pickled-array",
    Severity.ERROR,
    "An array holds pickled Python objects. Loading them could run any code, so they are never loaded.",
    "Save it as a plain numeric array, such as `np.asarray(values, dtype=np.float32)`.",
    skippable=True,
)
ARRAY_TOO_LARGE = FindingKind(
    "array-too-large",
    Severity.ERROR,
    f"One array is larger than the limit of {format_size(MAX_ARRAY_BYTES)}.",
    "Split the shape into parts, or store it with a smaller dtype.",
    skippable=True,
)

_MAGIC = b"\x93NUMPY"
_ALIGNMENT = 64
_ROOM_TO_GROW = 21
_MAX_DIMENSIONS = 32
_USUAL_HEADER = re.compile(
    rb"\{'descr': '([<>|][biufc]\d\d?)', 'fortran_order': (False|True), "
    rb"'shape': \(((?:\d{1,19}, )*\d{1,19},?|)\), \} *\n"
)


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool
    offset: int
    """Where the values start."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def parse_header(buffer: Buffer, file_size: int | None = None) -> Header:
    """The header of an .npy file, checked against the file's size. Raises `DataError`.

    Give `file_size` where `buffer` is only the start of the file.
    """
    size = len(buffer) if file_size is None else file_size
    start = bytes(buffer[:12])
    if not start.startswith(_MAGIC) or len(start) < 12:
        raise DAMAGED_ARRAY.error(_not_npy(start))
    if start[6] not in (1, 2, 3) or start[7]:
        raise DAMAGED_ARRAY.error(f"the .npy version {start[6]}.{start[7]} is unknown")
    text_start = 10 if start[6] == 1 else 12
    offset = text_start + int.from_bytes(start[8:text_start], "little")
    if offset > MAX_HEADER_BYTES:
        raise DAMAGED_ARRAY.error(
            f"the .npy header claims {offset:,} bytes; the limit is {MAX_HEADER_BYTES:,}"
        )
    if offset > len(buffer):
        raise DAMAGED_ARRAY.error("the file ends inside its .npy header")
    header = Header(*_parse_fields(bytes(buffer[text_start:offset]), start[6]), offset)
    claimed, held = header.nbytes, size - offset
    if claimed != held:
        raise DAMAGED_ARRAY.error(
            f"the shape {header.shape} of {header.dtype} needs {claimed:,} bytes, but {held:,} follow"
        )
    check_array_size(claimed)
    return header


def check_array_size(size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise ARRAY_TOO_LARGE.error(
            f"an array of {size:,} bytes is over the limit of {format_size(MAX_ARRAY_BYTES)}"
        )


def decode_npy(buffer: Buffer) -> NDArray[Any]:
    """The array of an .npy file, as a view of `buffer`: read-only if that is, and perhaps unaligned."""
    shape, dtype, fortran_order, offset = parse_header(buffer)
    return np.ndarray(shape, dtype, buffer, offset, order="F" if fortran_order else "C")


def npy_header(array: NDArray[Any]) -> bytes:
    """What `np.save` writes before this array's values, in C order."""
    return header_for(array.shape, array.dtype)


@lru_cache(maxsize=4096)
def header_for(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """The same header, for an array that is not at hand."""
    if dtype.hasobject:
        raise PICKLED_ARRAY.error("an array of Python objects cannot be stored without pickling it")
    descr = dtype.str if dtype.names is None else dtype.descr
    text = f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {shape!r}, }}"
    if shape:
        text += " " * (_ROOM_TO_GROW - len(str(shape[0])))
    try:
        version, length_size, fields = b"\1\0", 2, text.encode("latin-1")
    except UnicodeEncodeError:
        version, length_size, fields = b"\3\0", 4, text.encode()
    used = len(_MAGIC) + len(version) + length_size + len(fields) + 1
    if used + _ALIGNMENT > MAX_HEADER_BYTES:
        raise ARRAY_TOO_LARGE.error(f"the dtype needs a header over the limit of {MAX_HEADER_BYTES:,} bytes")
    fields += b" " * (_ALIGNMENT - used % _ALIGNMENT) + b"\n"
    return _MAGIC + version + len(fields).to_bytes(length_size, "little") + fields


def member_buffers(member: Member) -> list[Buffer]:
    """A member's file as flat runs of bytes: for an array, its header and a view of its values."""
    if isinstance(member, np.ndarray):
        header = npy_header(member)
        return [header, member.ravel().view(np.uint8).data if member.nbytes else b""]
    return [member.cast("B") if isinstance(member, memoryview) and member.nbytes else member]


def member_size(member: Member) -> int:
    if isinstance(member, np.ndarray):
        return len(npy_header(member)) + member.nbytes
    return member.nbytes if isinstance(member, memoryview) else len(member)


def member_sizes(members: Mapping[str, Member]) -> dict[str, MemberSize]:
    return {
        suffix: MemberSize(member_size(member), member.shape, member.dtype.name)
        if isinstance(member, np.ndarray)
        else MemberSize(member_size(member))
        for suffix, member in members.items()
    }


def _not_npy(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.startswith(b"PK"):
        return "this is a zip or .npz archive, not an .npy file"
    if start.startswith(b"version http"):
        return "this is a Git LFS pointer, not the array: run `git lfs pull`"
    return (
        "the file ends inside its .npy header" if _MAGIC.startswith(start[:6]) else "this is not an .npy file"
    )


@lru_cache(maxsize=4096)
def _parse_fields(text: bytes, version: int) -> tuple[tuple[int, ...], np.dtype[Any], bool]:
    try:
        if usual := _USUAL_HEADER.fullmatch(text):
            shape = tuple(map(int, usual[3].replace(b",", b" ").split()))
            dtype, fortran_order = np.dtype(usual[1].decode()), usual[2] == b"True"
        else:
            shape, dtype, fortran_order = _parse_unusual(text.decode("utf-8" if version == 3 else "latin-1"))
    except Exception:  # Python's parser and NumPy's share no error class.
        raise DAMAGED_ARRAY.error("the .npy header cannot be read") from None
    if dtype.hasobject:
        raise PICKLED_ARRAY.error("the array holds pickled Python objects, not numbers")
    # The file's size does not limit the other dimensions of an empty array.
    if len(shape) > _MAX_DIMENSIONS or math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
        raise DAMAGED_ARRAY.error("the header's shape is larger than any file")
    return shape, dtype, fortran_order


def _parse_unusual(text: str) -> tuple[tuple[int, ...], np.dtype[Any], bool]:
    """Parses unusual headers: other spacing, Python 2's `3L`, text and record dtypes. No code is run."""
    with warnings.catch_warnings(action="ignore"):
        fields = ast.literal_eval(re.sub(r"(?<=\d)L(?=\s*[,)])", "", text).strip())
        dtype = np.lib.format.descr_to_dtype(fields["descr"])
    shape, fortran_order = fields["shape"], fields["fortran_order"]
    sound_shape = isinstance(shape, tuple) and all(type(length) is int and length >= 0 for length in shape)
    sound_dtype = dtype.itemsize > 0 and not dtype.shape
    if len(fields) != 3 or not (sound_shape and sound_dtype and isinstance(fortran_order, bool)):
        raise ValueError(text)
    return shape, dtype, fortran_order
