"""Tar archives (USTAR, GNU, PAX), read strictly: `tarfile` takes a cut or a bad header for the end."""

import re
import zlib
from collections.abc import Iterator

from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.shards.archive import (
    CUT_SHARD,
    DAMAGED_SHARD,
    EMPTY_SHARD,
    SHARD_OVER_LIMIT,
    Archive,
    Entry,
)
from shardwright.shards.compression import compression_of
from shardwright.shards.content import Content, Inflated, StoredFile

BLOCK = 512
LARGEST_EXTENDED_HEADER = 1 << 20

NOT_A_TAR = FindingKind(
    "not-a-tar",
    Severity.ERROR,
    "A file with a shard's name is not a tar archive.",
    "Look at its first bytes: a failed download often leaves an error page. Fetch or write it again.",
)
DATA_AFTER_END = FindingKind(
    "data-after-end",
    Severity.ERROR,
    "A tar shard goes on after its end marker. Readers stop at the marker and miss the rest.",
    "Write or copy the shard again. To join tar files use `shardwright merge`, not `cat`.",
)
SPARSE_MEMBER = FindingKind(
    "sparse-member",
    Severity.ERROR,
    "A tar shard stores a member as a sparse file, whose bytes do not lie in one piece.",
    "Pack the shard again without tar's `--sparse` option.",
)

_ZEROS = bytes(BLOCK)
_KINDS = {
    **dict.fromkeys(b"0\x007", "file"),
    **dict.fromkeys(b"34", "device"),
    **dict(zip(b"1256", ["hardlink", "symlink", "folder", "other"], strict=True)),
}
_WITHOUT_DATA = frozenset(b"123456")
_LONG_NAME, _LONG_LINK, _SPARSE, _PAX_GLOBAL = b"LKSg"
_PAX = frozenset(b"xX")
_EXTENDED = _PAX | {_LONG_NAME, _LONG_LINK, _PAX_GLOBAL}
_OCTAL = re.compile(rb" *([0-7]*) *(?:\0|\Z)")
_PAX_RECORD = re.compile(rb"(\d{1,7}) ([^=]+)=")
_END_CHUNK = 1 << 18


def tar_content(stored: StoredFile) -> Content:
    """The archive in a file, whose first bytes and not its name say whether it is compressed."""
    start = stored.read(0, BLOCK)
    compression = compression_of(bytes(start))
    return Inflated(stored, compression) if compression and not _is_header(start) else stored


class TarArchive(Archive):
    def __init__(self, content: Content) -> None:
        self._content = content
        self._end = 0

    def read(self, offset: int, size: int) -> bytearray:
        return self._content.exactly(offset, size)

    def read_part(self, offset: int, size: int, start: int, length: int) -> bytearray:
        return self._content.exactly(offset + start, min(length, size - start))

    def entries(self) -> Iterator[Entry]:
        offset, previous = 0, None
        extended: dict[bytes, bytes] = {}
        while (header := self._header(offset, previous)) != _ZEROS:
            flag, size = header[156], _size(header, offset)
            offset += BLOCK
            if flag in _EXTENDED:
                extended |= self._extension(flag, offset, size)
            else:
                previous = _entry(header, extended, offset, size)
                size, extended = previous.size, {}
                yield previous
            offset += size + -size % BLOCK
        if extended:
            raise DAMAGED_SHARD.error(f"the extended header before byte {offset:,} has no member after it")
        self._end = offset
        second = self._content.read(offset + BLOCK, BLOCK)
        if len(second) < BLOCK:
            raise CUT_SHARD.error("it ends inside its end marker")
        if second != _ZEROS:
            raise DAMAGED_SHARD.error(f"the header at byte {offset:,} is all zeros, but data follows it")

    def check_end(self) -> None:
        offset = self._end + 2 * BLOCK
        while data := self._content.read(offset, _END_CHUNK):
            if data.count(0) < len(data):
                position = offset + len(data) - len(data.lstrip(b"\0"))
                raise DATA_AFTER_END.error(
                    f"its end marker is at byte {self._end:,}, but there is data at byte {position:,}"
                )
            offset += len(data)
        if offset % BLOCK:
            raise CUT_SHARD.error("it ends inside the padding after its end marker")

    def _header(self, offset: int, previous: Entry | None) -> bytearray:
        header = self._content.read(offset, BLOCK)
        if _is_header(header) or header == _ZEROS:
            return header
        if not offset:
            raise _bad_start(header)
        after = f" after {previous.name}" if previous else ""
        if len(header) == BLOCK:
            raise DAMAGED_SHARD.error(f"the header at byte {offset:,}{after} has a wrong checksum")
        if previous and (self._content.size or 0) < previous.offset + previous.size:
            raise CUT_SHARD.error(f"it ends inside {previous.name}, at byte {self._content.size:,}")
        raise CUT_SHARD.error(f"it ends at byte {self._content.size:,}{after}, with no end marker")

    def _extension(self, flag: int, offset: int, size: int) -> dict[bytes, bytes]:
        if size > LARGEST_EXTENDED_HEADER:
            raise SHARD_OVER_LIMIT.error(
                f"the extended header at byte {offset:,} has {size:,} bytes;"
                f" the limit is {LARGEST_EXTENDED_HEADER:,}"
            )
        data = bytes(self._content.exactly(offset, size))
        if flag == _LONG_NAME:
            return {b"path": data.partition(b"\0")[0]}
        return _pax_fields(data, offset) if flag in _PAX else {}


def _is_header(block: bytearray) -> bool:
    if len(block) < BLOCK or (stated := _number(block[148:156])) is None:
        return False
    # The low half of Adler-32 is 1 + the sum of the bytes, exact for 256 of them, and far faster than `sum`.
    total = (zlib.adler32(block[:256]) & 0xFFFF) + (zlib.adler32(block[256:]) & 0xFFFF) - 2
    total += 8 * ord(" ") - sum(block[148:156])
    # Some old writers summed signed bytes.
    return stated == total or stated == total - 256 * sum(byte > 127 for byte in block)


def _number(field: bytearray) -> int | None:
    if field[0] == 0x80:
        return int.from_bytes(field[1:], "big")
    match = _OCTAL.match(field)
    return int(match[1] or b"0", 8) if match else None


def _size(header: bytearray, offset: int) -> int:
    size = _number(header[124:136])
    if size is None:
        raise DAMAGED_SHARD.error(f"the header at byte {offset:,} gives no valid size")
    return size


def _entry(header: bytearray, extended: dict[bytes, bytes], offset: int, size: int) -> Entry:
    stored = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        stored = header[345:500].partition(b"\0")[0] + b"/" + stored
    name = (extended.get(b"path") or stored).decode(errors="surrogateescape")
    flag = header[156]
    if flag == _SPARSE or b"sparse" in extended:
        raise SPARSE_MEMBER.error(f"{name} is stored as a sparse file")
    if stated := extended.get(b"size"):
        if not stated.isdigit() or len(stated) > 19:
            raise DAMAGED_SHARD.error(f"the PAX header of {name} gives no valid size")
        size = int(stated)
    kind = _KINDS.get(flag, "other")
    if kind == "file" and name.endswith("/"):
        kind = "folder"
    return Entry(name, kind, offset, 0 if flag in _WITHOUT_DATA else size)


def _pax_fields(data: bytes, offset: int) -> dict[bytes, bytes]:
    """The records that matter here. Each is `<length> <name>=<value>\\n`, its length counting all of it."""
    fields, position = {}, 0
    while position < len(data) and data[position]:
        match = _PAX_RECORD.match(data, position)
        end = position + int(match[1]) if match else 0
        if not match or end <= match.end() or data[end - 1 : end] != b"\n":
            raise DAMAGED_SHARD.error(f"the PAX header at byte {offset:,} is malformed")
        if match[2] in (b"path", b"size"):
            fields[match[2]] = data[match.end() : end - 1]
        elif match[2].startswith(b"GNU.sparse."):
            fields[b"sparse"] = b""
        position = end
    return fields


def _bad_start(start: bytearray) -> DataError:
    if not start:
        return EMPTY_SHARD.error("the file is empty")
    if start[257:262] == b"ustar" and len(start) == BLOCK:
        return DAMAGED_SHARD.error("its first header has a wrong checksum")
    if len(start) < BLOCK and (start[257:262] == b"ustar" or start.endswith(b"\0")):
        return CUT_SHARD.error(f"it ends at byte {len(start)}, inside its first header")
    return NOT_A_TAR.error(f"it is not a tar archive: it begins with {bytes(start[:40])!r}")
