"""How the chunks of a Zarr array are encoded, for the common codecs.

zarr-python's pipeline costs many times what it takes to decode a small chunk, and fetches a shard's index
again for each read. A batch touches thousands of chunks, so these codecs are called directly.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numcodecs
import numpy as np
import zarr
import zstandard
from numpy.typing import NDArray

ABSENT = 2**64 - 1
"""In a shard's index, the offset and length of a chunk that is not there."""

_BLOSC_HEADER = struct.Struct("<4xI4xI")
_INDEX_ENTRY_BYTES = 16
_CHECKSUM_BYTES = 4
_V3_CODECS = ("blosc", "crc32c", "gzip", "zstd")


@dataclass(frozen=True)
class Encoding:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    codecs: tuple[Any, ...]
    """Of numcodecs, in the order of decoding."""
    order: Literal["C", "F"] = "C"

    def decode(self, data: Any, spare: NDArray[np.uint8] | None = None) -> NDArray[Any]:
        """The result may lie in `spare`, which has a chunk's size. Fresh memory costs more than decoding."""
        for codec in self.codecs:
            size = _decoded_size(codec.codec_id, data)
            fits = spare is not None and size == len(spare) and codec is self.codecs[-1]
            data = codec.decode(data, spare if fits else None)
        return np.frombuffer(data, self.dtype).reshape(self.shape, order=self.order)


@dataclass(frozen=True)
class ShardIndex:
    """The table of a shard's chunks: an offset and a length for each."""

    encoding: Encoding
    at_start: bool

    @property
    def size(self) -> int:
        chunks = math.prod(self.encoding.shape[:-1])
        return chunks * _INDEX_ENTRY_BYTES + _CHECKSUM_BYTES * len(self.encoding.codecs)


def encoding_of(array: zarr.Array[Any]) -> tuple[Encoding, ShardIndex | None] | None:
    """None if the array has a codec that only zarr-python knows."""
    if array.metadata.zarr_format == 2:
        codecs = (*array.compressors, *reversed(array.filters))
        return Encoding(array.chunks, array.dtype, codecs, array.order), None
    chain: Any = array.metadata.to_dict()["codecs"]
    if [codec["name"] for codec in chain] != ["sharding_indexed"] or array.shards is None:
        plain = _from_chain(chain, array.chunks, array.dtype)
        return (plain, None) if plain else None
    sharding = chain[0]["configuration"]
    counts = tuple(shard // chunk for shard, chunk in zip(array.shards, array.chunks, strict=True))
    inner = _from_chain(sharding["codecs"], array.chunks, array.dtype)
    index = _from_chain(sharding["index_codecs"], (*counts, 2), np.dtype(np.uint64))
    return (inner, ShardIndex(index, sharding["index_location"] == "start")) if inner and index else None


def _from_chain(chain: Sequence[Any], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Encoding | None:
    first, *rest = chain
    if first["name"] != "bytes" or any(codec["name"] not in _V3_CODECS for codec in rest):
        return None
    is_big = first.get("configuration", {}).get("endian") == "big"
    codecs = (numcodecs.get_codec({"id": codec["name"]}) for codec in reversed(rest))
    return Encoding(shape, dtype.newbyteorder(">" if is_big else "<"), tuple(codecs))


def _decoded_size(codec: str, data: Any) -> int | None:
    if codec == "zstd":
        return zstandard.frame_content_size(data)
    if codec != "blosc":
        return None
    decoded, encoded = _BLOSC_HEADER.unpack_from(data)
    # Blosc trusts its header, and would read past the end of a chunk that was cut short.
    if encoded > len(data):
        raise ValueError(f"it has {len(data):,} bytes of {encoded:,}")
    return int(decoded)
