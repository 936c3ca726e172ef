"""Unpack LZF, with which PCD files are compressed."""

from shardwright.geometry.kernels.compiler import Bytes, routine

_LONG_MATCH = 7


@routine
def main(packed: Bytes, unpacked: Bytes) -> int:
    """Return 0 if `packed` fills `unpacked` exactly."""
    at = filled = 0
    while at < len(packed):
        length, low_bits = packed[at] >> 5, packed[at] & 31
        at += 1
        if length == 0:
            size = low_bits + 1
            if at + size > len(packed) or filled + size > len(unpacked):
                return 1
            for step in range(size):
                unpacked[filled + step] = packed[at + step]
            at += size
        else:
            if at + (length == _LONG_MATCH) >= len(packed):
                return 1
            size = length + 2
            if length == _LONG_MATCH:
                size, at = size + packed[at], at + 1
            source = filled - 256 * low_bits - packed[at] - 1
            at += 1
            if source < 0 or filled + size > len(unpacked):
                return 1
            for step in range(size):  # Byte by byte, since a match may overlap its own output.
                unpacked[filled + step] = unpacked[source + step]
        filled += size
    return int(filled != len(unpacked))
