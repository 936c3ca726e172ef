"""Gzipped bytes, inflated up to a limit."""

import gzip
import io
import zlib

from shardwright.model.wording import format_size
from shardwright.storage import Buffer

GZIP_START = b"\x1f\x8b"

_PIECE = 1 << 20


def gunzip(data: Buffer, limit: int) -> bytearray:
    """Raises `ValueError` with what is wrong."""
    if data[:2] != GZIP_START:
        raise ValueError("it is not compressed with gzip")
    inflated = bytearray()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while piece := stream.read(_PIECE):
                inflated += piece
                if len(inflated) > limit:
                    raise ValueError(f"it inflates to more than the limit of {format_size(limit)}")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"its gzip stream is cut short or damaged ({error})") from None
    return inflated
