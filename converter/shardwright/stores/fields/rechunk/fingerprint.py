"""A digest that tells a rerun of `fields rechunk` from a run on other input."""

from __future__ import annotations

from collections.abc import Iterable

from xxhash import xxh3_128_hexdigest, xxh3_128_intdigest

from shardwright.reading.folder import can_list
from shardwright.storage import FileInfo, Location
from shardwright.stores.fields.format.store import FieldStore
from shardwright.stores.fields.rechunk.copying import ArrayCopy


def fingerprint(root: Location, source: FieldStore, copies: list[ArrayCopy]) -> str:
    """A digest of the source's files and the new shapes."""
    stamps = 0
    for copy in copies:
        for name, info in _files(root, copy):
            stamps ^= xxh3_128_intdigest(ascii((copy.path, name, info and info.stamp)).encode())
    arrays = [(copy.path, copy.shapes[:3], str(copy.source.array.dtype)) for copy in copies]
    described = stamps, arrays, dict(source.group.attrs), source.grid.describe_times()
    return xxh3_128_hexdigest(ascii(described).encode())


def _files(root: Location, copy: ArrayCopy) -> Iterable[tuple[str, FileInfo | None]]:
    """A web server cannot be listed, so only an array's first and last file are looked at."""
    if can_list(root):
        return (root / copy.path).walk()
    array = copy.source.array
    last = tuple(
        max(size - 1, 0) // side for size, side in zip(array.shape, array.shards or array.chunks, strict=True)
    )
    files = {root / copy.path / array.metadata.encode_chunk_key(place) for place in ((0,) * len(last), last)}
    return [(str(file), file.info()) for file in files]
