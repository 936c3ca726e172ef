"""Text files as pieces of tokens: counted on Dask for the plan, and made again where they are written."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from shardwright.cluster import connect
from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.codecs.text import UNDECODABLE_TEXT, encoding_of
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.progress import Amount, Reporter
from shardwright.sources.sample_files import File
from shardwright.sources.text.tokenizer import TokenizerSource
from shardwright.storage import Location, PathLike, Reader, io_finding

if TYPE_CHECKING:
    from shardwright.cluster import ClusterLike

PIECE_CHARACTERS = 1_000_000
"""LLM Foundry tokenizes this much at a time, and where a piece ends shows in the tokens."""

UNTOKENIZABLE = FindingKind(
    "untokenizable",
    Severity.ERROR,
    "The tokenizer refuses a text, or gave another count of tokens when the run was planned.",
    "If the file was edited during the run, run the same command again. Otherwise check the tokenizer.",
    skippable=True,
)

_COUNTS_VERSION = 1
_BYTES_A_TASK = 4_000_000
_FILES_A_TASK = 500
_READ_WHOLE_BELOW = 1 << 20


class Piece(NamedTuple):
    file: File
    position: int
    """As `TextIO.tell` gives it, with the decoder's state."""
    tokens: int


Counts = dict[File, list[Piece] | Finding]


@dataclass(frozen=True)
class Corpus:
    root: Location
    encoding: str | None
    tokenizer: TokenizerSource

    @classmethod
    def open(cls, root: Location, encoding: str | None, tokenizer: PathLike) -> Corpus:
        return cls(root, encoding, TokenizerSource.find(tokenizer))

    @property
    def inputs(self) -> list[Location]:
        place = self.tokenizer.place
        return [self.root] if isinstance(place, str) else [self.root, place]

    def tokens(self, piece: Piece) -> list[int]:
        with self._opened(piece.file) as stream:
            stream.seek(piece.position)
            text = stream.read(PIECE_CHARACTERS)
        tokens = self._tokenize(piece.file, piece.position, text)
        if len(tokens) != piece.tokens:
            cause = f"it gives {len(tokens):,} tokens where {piece.tokens:,} were counted"
            raise UNTOKENIZABLE.error(cause, file=self.root / piece.file.path)
        return tokens

    def count(
        self,
        files: Sequence[File],
        record: Location | None,
        *,
        cluster: ClusterLike,
        workers: int | None,
        reporter: Reporter,
    ) -> Counts:
        """Each file's pieces, or why it has none. Files that `record` knows are not read."""
        counts = self._recall(record, files) if record else {}
        new = [file for file in files if file not in counts]
        tasks = list(_tasks(new))
        total = Amount(len(tasks), len(new), sum(file.size for file in new))
        if len(tasks) == 1 and total.bytes <= _BYTES_A_TASK and self.root.is_local:
            counts |= _count_files(self, new)
        elif tasks:
            with connect(
                cluster, workers=workers, tasks=len(tasks), reporter=reporter, reads=self.inputs
            ) as on:
                for _, result in on.run(partial(_count_files, self), tasks, stage="count", total=total):
                    counts |= result
        if record and new and not self.root.contains(record):
            self._remember(record, counts)
        return {file: counts[file] for file in files}

    def pieces(self, meter: TaskMeter, file: File) -> list[Piece] | Finding:
        def count(item: tuple[int, str]) -> Piece:
            meter.advance()
            return Piece(file, item[0], len(self._tokenize(file, *item)))

        meter.working_on(file.path)
        try:
            with self._opened(file) as stream, closing(prefetch_map(count, _read_pieces(stream))) as counted:
                return list(counted)
        except DataError as error:
            return error.findings[0]
        finally:
            meter.advance(samples=1, bytes=file.size)

    def _tokenize(self, file: File, position: int, text: str) -> list[int]:
        tokenizer = self.tokenizer.load()
        try:
            tokens = tokenizer.encode(text)
        except MemoryError:
            raise
        except Exception as error:  # The library raises plain `Exception`s.
            raise UNTOKENIZABLE.error(f"the tokenizer fails: {error}", file=self.root / file.path) from None
        return tokens[1:] if position and tokens[:1] == [tokenizer.bos_id] else tokens

    @contextmanager
    def _opened(self, file: File) -> Iterator[TextIO]:
        """The file as Python's text mode reads it, with every line ending in a line feed."""
        place, encoding = self.root / file.path, self.encoding
        try:
            with io.BytesIO(place.read_bytes()) if file.size < _READ_WHOLE_BELOW else _seekable(place) as raw:
                encoding = encoding_of(raw.read(1024), encoding, place)
                raw.seek(0)
                yield io.TextIOWrapper(raw, encoding)
        except UnicodeError as error:
            cause = f"the file is not {str(encoding).removesuffix('-sig')}: {getattr(error, 'reason', error)}"
            raise UNDECODABLE_TEXT.error(cause, file=place) from None
        except OSError as error:
            raise DataError([io_finding(error, place)]) from None

    def _settings(self) -> dict[str, Any]:
        return {"version": _COUNTS_VERSION, "tokenizer": self.tokenizer.digest, "encoding": self.encoding}

    def _remember(self, record: Location, counts: Counts) -> None:
        rows = [
            [*file, [piece[1:] for piece in pieces]]
            for file, pieces in counts.items()
            if isinstance(pieces, list)
        ]
        with suppress(OSError):  # It only saves time. If OUT cannot be written, the run will say so.
            record.write_bytes(json.dumps({"settings": self._settings(), "files": rows}).encode())

    def _recall(self, record: Location, files: Sequence[File]) -> Counts:
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            saved = json.loads(record.read_bytes())
            if saved["settings"] == self._settings():
                known = {File(*row[:3]): row[3] for row in saved["files"]}
                return {f: [Piece(f, int(at), int(n)) for at, n in known[f]] for f in files if f in known}
        return {}


def _count_files(corpus: Corpus, files: Sequence[File]) -> Counts:
    corpus.tokenizer.load()  # A worker without it fails the run, rather than each of these files.
    counting = prefetch_map(
        partial(corpus.pieces, TaskMeter()), files, waits_on_network=not corpus.root.is_local
    )
    with closing(counting):
        return dict(zip(files, counting, strict=True))


def _read_pieces(stream: TextIO) -> Iterator[tuple[int, str]]:
    position = 0
    while text := stream.read(PIECE_CHARACTERS):
        yield position, text
        position = stream.tell()


def _tasks(files: Sequence[File]) -> Iterator[list[File]]:
    task, size = list[File](), 0
    for file in files:
        if task and (size + file.size > _BYTES_A_TASK or len(task) == _FILES_A_TASK):
            yield task
            task, size = [], 0
        task.append(file)
        size += file.size
    if task:
        yield task


def _seekable(file: Location) -> io.BufferedReader:
    return io.BufferedReader(_RandomAccess(file.open()), _READ_WHOLE_BELOW)


class _RandomAccess(io.RawIOBase):
    def __init__(self, reader: Reader) -> None:
        self._reader, self._at = reader, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._reader.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        count = self._reader.read_into(self._at, memoryview(buffer))
        self._at += count
        return count

    def close(self) -> None:
        self._reader.close()
        super().close()
