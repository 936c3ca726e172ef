"""How the chunks of a Zarr array are encoded, for the common codecs.

zarr-python's pipeline costs many times what it takes to decode a small chunk, and fetches a shard's index
again for each read. A batch touches thousands of chunks, so these codecs are called directly.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numcodecs
import numpy as np
import zarr
from numpy.typing import NDArray

_BLOSC_HEADER = struct.Struct("<12xI")
_INDEX_ENTRY_BYTES = 16
_CHECKSUM_BYTES = 4
_V3_CODECS = ("blosc", "crc32c", "gzip", "zstd")

_Step = Callable[[Any], Any]


@dataclass(frozen=True)
class Encoding:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    steps: tuple[_Step, ...]
    order: Literal["C", "F"] = "C"

    def decode(self, data: Any) -> NDArray[Any]:
        for step in self.steps:
            data = step(data)
        return np.frombuffer(data, self.dtype).reshape(self.shape, order=self.order)


@dataclass(frozen=True)
class ShardIndex:
    """The table of a shard's chunks: an offset and a length for each."""

    encoding: Encoding
    at_start: bool

    @property
    def size(self) -> int:
        chunks = math.prod(self.encoding.shape[:-1])
        return chunks * _INDEX_ENTRY_BYTES + _CHECKSUM_BYTES * len(self.encoding.steps)


def encoding_of(array: zarr.Array[Any]) -> tuple[Encoding, ShardIndex | None] | None:
    """None if the array has a codec that only zarr-python knows."""
    if array.metadata.zarr_format == 2:
        codecs = (*array.compressors, *reversed(array.filters))
        return Encoding(array.chunks, array.dtype, tuple(map(_step, codecs)), array.order), None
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
    steps = (_step(numcodecs.get_codec({"id": codec["name"]})) for codec in reversed(rest))
    return Encoding(shape, dtype.newbyteorder(">" if is_big else "<"), tuple(steps))


def _step(codec: Any) -> _Step:
    step: _Step = _unblosc if codec.codec_id == "blosc" else codec.decode
    return step


def _unblosc(data: Any) -> Any:
    # Blosc trusts its header, and would read past the end of a chunk that was cut short.
    (expected,) = _BLOSC_HEADER.unpack_from(data)
    if expected > len(data):
        raise ValueError(f"it has {len(data):,} bytes of {expected:,}")
    return numcodecs.blosc.decompress(data)
