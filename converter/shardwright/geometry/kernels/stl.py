"""Welds the corners of a binary STL file as it reads them, so that they are never all in memory."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Indices, routine

_RECORD, _FIRST_CORNER = 50, 12
_MINUS_ZERO = 0x80000000
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@routine
def main(records: Bytes, buckets: Indices, chain: Indices, vertices: Indices, faces: Indices) -> int:
    """Fill `faces`, and `vertices` with the bits of each new position. Returns how many those are.

    `buckets` starts as zeros and has a power of two of items. It and `chain` hold vertex numbers from 1.
    """
    count = np.int64(0)
    for corner in range(len(faces)):
        at = corner // 3 * _RECORD + _FIRST_CORNER + corner % 3 * 12
        x, y, z = _bits(records, at), _bits(records, at + 4), _bits(records, at + 8)
        key, mixed = (_value(x), _value(y), _value(z)), np.uint64(0)
        for part in key:
            mixed = (mixed ^ mixed >> np.uint64(32) ^ np.uint64(part)) * _SCRAMBLE
        bucket = mixed >> np.uint64(32) & np.uint64(len(buckets) - 1)
        found = np.int64(buckets[bucket])
        while found and key != (
            _value(vertices[3 * found - 3]),
            _value(vertices[3 * found - 2]),
            _value(vertices[3 * found - 1]),
        ):
            found = np.int64(chain[found - 1])
        if not found:
            vertices[3 * count], vertices[3 * count + 1], vertices[3 * count + 2] = x, y, z
            chain[count] = buckets[bucket]
            buckets[bucket] = found = count = count + 1
        faces[corner] = found - 1
    return int(count)


@routine
def _bits(data: Bytes, at: int) -> int:
    bits = np.int64(0)
    for byte in range(4):
        bits |= np.int64(data[np.uint64(at + byte)]) << 8 * byte
    return int(bits)


@routine
def _value(bits: int) -> int:
    """Equal for equal numbers."""
    return 0 if bits == _MINUS_ZERO else int(np.int64(bits))
