"""A Zarr store over a `Location`, so that chunks are read and published like every other file."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from shardwright.storage.base import Location


def zarr_store(root: Location, *, read_only: bool = True, scratch: Location | None = None) -> Store:
    """What `zarr.open_group` and its kin take. It can be pickled.

    A written chunk is durable, and whole under its name. Until then local bytes lie in `scratch`.
    """
    return _LocationStore(root, read_only, scratch)


class _LocationStore(Store):
    supports_writes = True
    supports_deletes = True
    supports_listing = True

    def __init__(self, root: Location, read_only: bool, scratch: Location | None) -> None:
        super().__init__(read_only=read_only)
        self._root, self._scratch = root, scratch

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LocationStore) and self._root == other._root

    def __repr__(self) -> str:
        return str(self._root)

    def with_read_only(self, read_only: bool = False) -> Store:
        return _LocationStore(self._root, read_only, self._scratch)

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        try:
            return prototype.buffer.from_bytes(await asyncio.to_thread(_read, self._root / key, byte_range))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, part) for key, part in key_ranges))

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread((self._root / key).info) is not None

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()
        await asyncio.to_thread((self._root / key).write_bytes, value.as_numpy_array().data, self._scratch)

    async def delete(self, key: str) -> None:
        self._check_writable()
        await asyncio.to_thread((self._root / key).remove)

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        folder = prefix.strip("/")
        for name in await asyncio.to_thread(lambda: sorted(dict(self._folder(folder).walk()))):
            yield f"{folder}/{name}" if folder else name

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name, file in (await asyncio.to_thread(self._folder(prefix.strip("/")).children)).items():
            # Zarr warns of every folder that is no array or group, such as that of our own records.
            if file is not None or not name.startswith("."):
                yield name

    def _folder(self, relative: str) -> Location:
        return self._root / relative if relative else self._root


def _read(file: Location, part: ByteRequest | None) -> bytes:
    if part is None:
        return file.read_bytes()
    with file.open() as reader:
        if isinstance(part, RangeByteRequest):
            return reader.read_at(part.start, part.end - part.start)
        start = part.offset if isinstance(part, OffsetByteRequest) else max(0, reader.size - part.suffix)
        return reader.read_at(start, reader.size - start)
