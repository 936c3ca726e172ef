"""Compressed shards as a run of chunks, none larger than a few hundred kilobytes whatever the ratio."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import zstandard

from shardwright.shards.archive import CUT_SHARD, DAMAGED_SHARD

_CHUNK = 1 << 18
_MAGIC = {
    "gz": re.compile(rb"\x1f\x8b\x08"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}

_ZSTD_FRAME = b"\x28\xb5\x2f\xfd"
_ZSTD_LARGEST_WINDOW = 1 << 31
_ZSTD_REPEATED_BYTE = 1
_SNAPPY_BEST_RATIO = 32


def compression_of(start: bytes) -> str | None:
    """The compression that a file's first bytes announce."""
    return next((name for name, magic in _MAGIC.items() if magic.match(start)), None)


def inflate(file: BinaryIO, compression: str) -> Iterator[bytes]:
    """The file's chunks. Its own failures must not be `OSError`s, which here mean damaged data."""
    try:
        yield from _CHUNKERS[compression](file)
    except EOFError:
        raise CUT_SHARD.error(f"its {compression} stream ends early") from None
    except (OSError, ValueError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
        raise DAMAGED_SHARD.error(f"its {compression} stream is damaged ({error})") from None


def _chunks(file: gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile) -> Iterator[bytes]:
    with file:
        # Unlike `read`, this hands over what came before the damage.
        while chunk := file.read1(_CHUNK):
            yield chunk


def _zstd_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Decodes block by block. The library's reader would miss a cut, and would not limit its output."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_LARGEST_WINDOW)
    while magic := file.read(4):
        if magic == _ZSTD_FRAME:
            yield from _zstd_frame(file, decompressor)
        elif _MAGIC["zstd"].match(magic):
            skipped = int.from_bytes(_exactly(file, 4), "little")
            while skipped:
                skipped -= len(_exactly(file, min(skipped, _CHUNK)))
        else:
            raise ValueError("no frame begins where one should")


def _zstd_frame(file: BinaryIO, decompressor: zstandard.ZstdDecompressor) -> Iterator[bytes]:
    header = _ZSTD_FRAME + _exactly(file, 1)
    header += _exactly(file, zstandard.frame_header_size(header) - len(header))
    frame = decompressor.decompressobj()
    frame.decompress(header)
    last = False
    while not last:
        block = _exactly(file, 3)
        fields = int.from_bytes(block, "little")
        last, kind, size = bool(fields & 1), fields >> 1 & 3, fields >> 3
        yield frame.decompress(block + _exactly(file, 1 if kind == _ZSTD_REPEATED_BYTE else size))
    if zstandard.get_frame_parameters(header).has_checksum:
        yield frame.decompress(_exactly(file, 4))


def _brotli_chunks(file: BinaryIO) -> Iterator[bytes]:
    import pyarrow as pa

    with pa.CompressedInputStream(pa.PythonFile(file, "r"), "brotli") as stream:
        while chunk := stream.read(_CHUNK):
            yield chunk


def _snappy_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Bare Snappy has no frames, so it alone is inflated in one piece."""
    import pyarrow as pa

    data, size = file.read(), 0
    for position, byte in enumerate(data[:5]):
        size |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            break
    if size > _SNAPPY_BEST_RATIO * len(data):
        raise ValueError(f"{len(data):,} bytes cannot hold {size:,}")
    yield pa.Codec("snappy").decompress(data, size, asbytes=True)


def _exactly(file: BinaryIO, size: int) -> bytes:
    data = file.read(size)
    if len(data) < size:
        raise EOFError
    return data


_CHUNKERS = {
    "gz": lambda file: _chunks(gzip.GzipFile(fileobj=file, mode="rb")),
    "bz2": lambda file: _chunks(bz2.BZ2File(file)),
    "xz": lambda file: _chunks(lzma.LZMAFile(file)),  # noqa: SIM115
    "zstd": _zstd_chunks,
    "br": _brotli_chunks,
    "snappy": _snappy_chunks,
}
