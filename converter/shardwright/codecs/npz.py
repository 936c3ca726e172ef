"""The .npz format. It is read here because `zipfile` is slow: it uses zlib and copies the data."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import deflate
from numpy.typing import NDArray

from shardwright.codecs.npy import (
    DAMAGED_ARRAY,
    MAX_HEADER_BYTES,
    Header,
    check_array_size,
    decode_npy,
    member_buffers,
    parse_header,
)
from shardwright.storage import Buffer, Reader

_END = struct.Struct("<4s8xLL2x")
_END64_LOCATOR = struct.Struct("<4s4xQ4x")
_END64 = struct.Struct("<4s36xQQ")
_DIRECTORY_ENTRY = struct.Struct("<4s4xHH4xLLLHHH8xL")
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_EXTRA_HEADER = struct.Struct("<HH")
_IN_ZIP64 = 0xFFFFFFFF
_LONGEST_COMMENT = 0xFFFF
_ENCRYPTED = 1
_BEST_DEFLATE_RATIO = 1032
_TRUSTED_SIZE = 1 << 26
"""For a larger member, the .npy header is checked before its memory is allocated."""


class _Member(NamedTuple):
    flags: int
    method: int
    crc: int
    size: int
    packed_size: int
    offset: int


class Npz:
    """The arrays of one .npz file, by name. Every method raises `DataError` for a damaged file."""

    def __init__(self, source: Buffer | Reader) -> None:
        self._read_at: Callable[[int, int], Buffer]
        if isinstance(source, Reader):
            self._size, self._read_at = source.size, source.read_at
        else:
            view = memoryview(source)
            self._size, self._read_at = len(view), lambda offset, size: view[offset : offset + size]
        try:
            self._members = _parse_directory(self._read(*self._find_directory()))
        except struct.error:
            raise DAMAGED_ARRAY.error("the .npz file's directory is damaged") from None

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def header(self, name: str) -> Header:
        """An array's shape and dtype, from its first bytes alone."""
        member = self._members[name]
        start = self._read(self._data_offset(member), min(member.packed_size, 2 * MAX_HEADER_BYTES))
        if member.method == zipfile.ZIP_DEFLATED:
            try:
                start = zlib.decompressobj(-zlib.MAX_WBITS).decompress(start, MAX_HEADER_BYTES)
            except zlib.error:
                raise DAMAGED_ARRAY.error("the compressed data is damaged") from None
        return parse_header(start, member.size)

    def array(self, name: str) -> NDArray[Any]:
        """An array, checked against its CRC. A stored one is a view of the file's bytes."""
        member = self._members[name]
        if member.size > _TRUSTED_SIZE:
            self.header(name)
        data = self._read(self._data_offset(member), member.packed_size)
        if member.method == zipfile.ZIP_DEFLATED:
            try:
                data = deflate.deflate_decompress(data, member.size)
            except (deflate.DeflateError, ValueError):
                raise DAMAGED_ARRAY.error("the compressed data is damaged") from None
        if len(data) != member.size or deflate.crc32(data) != member.crc:
            raise DAMAGED_ARRAY.error("the data does not match its CRC")
        return decode_npy(data)

    def _read(self, offset: int, size: int) -> Buffer:
        if not 0 <= offset <= self._size - size:
            raise DAMAGED_ARRAY.error("the .npz file's directory points past the end of the file")
        return self._read_at(offset, size)

    def _find_directory(self) -> tuple[int, int]:
        end = self._find_end()
        _, size, offset = _END.unpack(self._read(end, _END.size))
        if end >= _END64_LOCATOR.size + _END64.size:
            mark, end64 = _END64_LOCATOR.unpack(self._read(end - _END64_LOCATOR.size, _END64_LOCATOR.size))
            if mark == b"PK\6\7":
                _, size, offset = _END64.unpack(self._read(end64, _END64.size))
        return offset, size

    def _find_end(self) -> int:
        for span in (_END.size, _END.size + _LONGEST_COMMENT):
            start = max(0, self._size - span)
            tail = bytes(self._read(start, self._size - start))
            if (found := tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))) >= 0:
                return start + found
        raise DAMAGED_ARRAY.error(_not_npz(bytes(self._read(0, min(12, self._size)))))

    def _data_offset(self, member: _Member) -> int:
        if member.flags & _ENCRYPTED or member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DAMAGED_ARRAY.error(
                "the array is encrypted, or compressed in a way that NumPy does not write",
                remedy="Save it with `np.savez` or `np.savez_compressed`.",
            )
        if member.size > member.packed_size * (_BEST_DEFLATE_RATIO if member.method else 1):
            raise DAMAGED_ARRAY.error(
                f"the directory claims {member.size:,} bytes, more than {member.packed_size:,} bytes can hold"
            )
        check_array_size(member.size - MAX_HEADER_BYTES)
        mark, name_size, extra_size = _LOCAL_HEADER.unpack(self._read(member.offset, _LOCAL_HEADER.size))
        if mark != b"PK\3\4":
            raise DAMAGED_ARRAY.error("the array is not where the .npz file's directory says")
        return int(member.offset + _LOCAL_HEADER.size + name_size + extra_size)


def encode_npz(arrays: Mapping[str, NDArray[Any] | Buffer], *, compressed: bool = True) -> bytes:
    """An .npz file that is the same bytes for the same arrays, or .npy files."""
    output = io.BytesIO()
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with zipfile.ZipFile(output, "w", method, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                for buffer in member_buffers(array):
                    file.write(buffer)
    return output.getvalue()


def _parse_directory(directory: Buffer) -> dict[str, _Member]:
    members, at = {}, 0
    while at < len(directory):
        mark, flags, method, crc, packed_size, size, name_size, extra_size, comment_size, offset = (
            _DIRECTORY_ENTRY.unpack_from(directory, at)
        )
        if mark != b"PK\1\2":
            raise struct.error
        name_start = at + _DIRECTORY_ENTRY.size
        extra_start = name_start + name_size
        at = extra_start + extra_size + comment_size
        name = str(directory[name_start:extra_start], "utf-8", "replace").removesuffix(".npy")
        if name in members:
            raise DAMAGED_ARRAY.error(f"the .npz file holds two arrays called {name!r}")
        numbers = [size, packed_size, offset]
        if _IN_ZIP64 in numbers:
            numbers = _widen(numbers, directory[extra_start : extra_start + extra_size])
        members[name] = _Member(flags, method, crc, *numbers)
    return members


def _widen(numbers: list[int], extra: Buffer) -> list[int]:
    """Replace the numbers that overflow 32 bits by those of the Zip64 extra field."""
    at = 0
    while (field := _EXTRA_HEADER.unpack_from(extra, at))[0] != 1:
        at += _EXTRA_HEADER.size + field[1]
    wide = iter(struct.unpack_from(f"<{numbers.count(_IN_ZIP64)}Q", extra, at + _EXTRA_HEADER.size))
    return [next(wide) if number == _IN_ZIP64 else number for number in numbers]


def _not_npz(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.startswith(b"version http"):
        return "this is a Git LFS pointer, not the .npz file: run `git lfs pull`"
    return "the .npz file is cut short" if start.startswith(b"PK") else "this is not an .npz file"
