"""Places for a shard's bytes other than a new file."""

from collections.abc import Callable, Sequence

from shardwright.storage import Buffer, Location, Sink

_COPY_SIZE = 1 << 22


class NoSink(Sink):
    """Takes the bytes of a shard that is only checked."""

    def write(self, buffers: Sequence[Buffer]) -> None:
        pass

    def commit(self) -> None:
        pass

    def discard(self) -> None:
        pass


class ShardDiffers(Exception):
    """An existing file is not what the source gives, and may not be replaced."""


class ComparingSink(Sink):
    """Writes nothing while the bytes equal those of an existing file.

    At the first difference it starts the replacement with the part that matched.
    """

    def __init__(self, existing: Location, replacement: Callable[[], Sink] | None) -> None:
        self._existing, self._start_replacement = existing, replacement
        self._stream = existing.stream()
        self._matched = 0
        self._replacement: Sink | None = None

    @property
    def differs(self) -> bool:
        return self._replacement is not None

    def write(self, buffers: Sequence[Buffer]) -> None:
        if self._replacement is None and self._continues_with(buffers):
            return
        (self._replacement or self._diverge()).write(buffers)

    def commit(self) -> None:
        if self._replacement or self._stream.read(1):
            (self._replacement or self._diverge()).commit()

    def discard(self) -> None:
        self._stream.close()
        if self._replacement:
            self._replacement.discard()

    def _continues_with(self, buffers: Sequence[Buffer]) -> bool:
        theirs, position = self._stream.read(sum(map(len, buffers))), 0
        for buffer in buffers:
            if not theirs.startswith(buffer, position):
                return False
            position += len(buffer)
        self._matched += position
        return True

    def _diverge(self) -> Sink:
        if self._start_replacement is None:
            raise ShardDiffers
        self._replacement = self._start_replacement()
        with self._existing.open() as reader:
            for offset in range(0, self._matched, _COPY_SIZE):
                size = min(_COPY_SIZE, self._matched - offset)
                if len(part := reader.read_at(offset, size)) < size:
                    raise OSError(f"{self._existing} was cut while it was being read")
                self._replacement.write([part])
        return self._replacement
