"""Writes PNG files. Pillow tries five filters on every row, and takes longer than rendering the picture."""

import struct

import deflate
import numpy as np
from numpy.typing import NDArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGBA = 6
_MINUS_ROW_ABOVE = 2


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Given (height, width, 4) values of red, green, blue and alpha."""
    height, width, _ = pixels.shape
    rows, filtered = pixels.reshape(height, -1), np.empty((height, 1 + 4 * width), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _MINUS_ROW_ABOVE, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">2I5B", width, height, 8, _RGBA, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + deflate.zlib_compress(filtered.data, 1), b"IEND"]
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", deflate.crc32(chunk))
        for chunk in chunks
    )
