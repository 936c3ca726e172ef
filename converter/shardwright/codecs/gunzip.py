"""Gzipped bytes, inflated up to a limit."""

import gzip
import io
import zlib

from shardwright.model.wording import format_size
from shardwright.storage import Buffer

GZIP_START = b"\x1f\x8b"

_PIECE = 4 << 20


class OverLimit(ValueError):
    """The stream may be sound, but it holds too much."""


def gunzip(data: Buffer, limit: int) -> bytes:
    """Raises `ValueError` with what is wrong."""
    if data[:2] != GZIP_START:
        raise ValueError("it is not compressed with gzip")
    inflated = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while inflated.write(stream.read(_PIECE)):
                if inflated.tell() > limit:
                    raise OverLimit(f"its {format_size(len(data))} inflate to over {format_size(limit)}")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"the gzip stream is damaged or cut short: {error}") from None
    return inflated.getvalue()
