"""Encodes a Zarr v3 shard of numbers. With small chunks, zarr-python takes several times as long."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numcodecs
import numpy as np
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec

from shardwright.stores.fields.format.encoding import ABSENT

COMPRESSORS = (BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec())
"""What the array's metadata must name. The rest of it is Zarr's default: little-endian, the index last."""

_BLOSC = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)
_CHECKSUM = numcodecs.get_codec({"id": "crc32c"})


def encode_shard(
    values: NDArray[Any], shard: tuple[int, ...], chunk: tuple[int, ...]
) -> Iterator[memoryview]:
    """The file's bytes, in pieces. At the array's edge, `values` is smaller than `shard`."""
    counts = [whole // side for whole, side in zip(shard, chunk, strict=True)]
    index, offset = np.full((*counts, 2), ABSENT, "<u8"), 0
    padded = np.empty(chunk, values.dtype.newbyteorder("<"))
    for place in np.ndindex(*(-(-length // side) for length, side in zip(values.shape, chunk, strict=True))):
        part = values[tuple(slice(at * side, (at + 1) * side) for at, side in zip(place, chunk, strict=True))]
        if part.shape != chunk:
            padded.fill(0)
        padded[tuple(map(slice, part.shape))] = part
        encoded = memoryview(_CHECKSUM.encode(_BLOSC.encode(padded)))
        index[place] = offset, len(encoded)
        offset += len(encoded)
        yield encoded
    yield memoryview(_CHECKSUM.encode(index))
