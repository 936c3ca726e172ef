"""A `Reader` as a file object, for libraries that want one."""

import errno
import io
import os
from typing import Any, BinaryIO

from shardwright.storage.base import Reader


def stream_of(reader: Reader, buffer_size: int) -> BinaryIO:
    """Closing it closes the reader."""
    return io.BufferedReader(_Stream(reader), buffer_size)


class _Stream(io.RawIOBase):
    def __init__(self, reader: Reader) -> None:
        self._reader, self._position = reader, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._reader.size)[whence]) < 0:
            raise OSError(errno.EINVAL, "a seek to before the start of the file")
        self._position = position
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = self._reader.read_into(self._position, memoryview(buffer))
        self._position += count
        return count

    def readall(self) -> bytes:
        data = self._reader.read_at(self._position, self._reader.size)
        self._position += len(data)
        return data

    def close(self) -> None:
        self._reader.close()
        super().close()
