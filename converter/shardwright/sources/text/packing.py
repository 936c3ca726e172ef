"""Sequences of a fixed number of tokens, cut from one stream of all the files as LLM Foundry cuts them.

The cuts follow from the counts alone, so they are planned once and do not depend on the workers.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from shardwright.codecs.npy import MAX_ARRAY_BYTES, header_for
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.progress import Reporter
from shardwright.model.sample import MemberSize, Sample
from shardwright.model.schema import UNDESCRIBED, Schema
from shardwright.model.wording import counted
from shardwright.sources.base import Catalog, Entry, SampleReader
from shardwright.sources.splits.lists import ONLY_SPLIT
from shardwright.sources.text.tokens import Corpus, Counts, Piece

TOKENS = "tokens.npy"

TOO_FEW_TOKENS = FindingKind(
    "too-few-tokens",
    Severity.ERROR,
    "All the text together does not fill one sequence.",
    "Lower --concat-tokens, or add text.",
)

_DTYPE = np.dtype(np.int32)
_PIECES_KEPT = 128


@dataclass(frozen=True)
class Packing:
    length: int
    bos_text: str = ""
    eos_text: str = ""
    no_wrap: bool = False

    def __post_init__(self) -> None:
        most = MAX_ARRAY_BYTES // _DTYPE.itemsize
        if type(self.length) is not int or not 1 <= self.length <= most:
            raise UsageError(
                f"--concat-tokens must be a whole number from 1 to {most:,}, not {self.length!r}."
            )


class Span(NamedTuple):
    source: Piece | tuple[int, ...]
    """A piece of a file, or the tokens that go before or after each file."""
    start: int
    stop: int


def packed_catalog(corpus: Corpus, counts: Counts, packing: Packing, reporter: Reporter) -> Catalog:
    tokenizer = corpus.tokenizer.load()
    bos, eos = (tuple(tokenizer.encode(text, special=False)) for text in (packing.bos_text, packing.eos_text))
    files = [pieces for pieces in counts.values() if isinstance(pieces, list)]
    entries = [
        Entry(f"{number:010d}", xxhash.xxh3_128_hexdigest(ascii(spans).encode()), spans)
        for number, spans in enumerate(_sequences(files, bos, eos, packing))
    ]
    total = sum(len(bos) + sum(piece.tokens for piece in pieces) + len(eos) for pieces in files)
    findings = []
    if not entries:
        cause = f"the files hold {counted(total, 'token')}, and a sequence takes {packing.length:,}"
        findings.append(TOO_FEW_TOKENS.finding(cause, file=corpus.root))
    elif left := total - len(entries) * packing.length:
        reporter.note(f"Leaving out {left:,} of {counted(total, 'token')}, to keep only whole sequences")
    entries += [
        Entry(file.path, file.stamp, (), (problem.located(sample=file.path),))
        for file, problem in counts.items()
        if isinstance(problem, Finding)
    ]
    return Catalog(
        description=f"text files, packed into sequences of {counted(packing.length, 'token')}",
        splits={ONLY_SPLIT: entries},
        reader=_SequenceReader(corpus, packing.length),
        inputs=corpus.inputs,
        schema=Schema({TOKENS: UNDESCRIBED}),
        options={
            "encoding": corpus.encoding or "utf-8",
            "tokenizer": corpus.tokenizer.name,
            "tokenizer_xxh3": corpus.tokenizer.digest,
            "concat_tokens": packing.length,
            "bos_text": packing.bos_text,
            "eos_text": packing.eos_text,
            "no_wrap": packing.no_wrap,
        },
        findings=findings,
    )


def _sequences(
    files: list[list[Piece]], bos: tuple[int, ...], eos: tuple[int, ...], packing: Packing
) -> Iterator[tuple[Span, ...]]:
    waiting = _Waiting(packing)
    for pieces in files:
        waiting.add(bos, len(bos))
        for piece in pieces:
            waiting.add(piece, piece.tokens)
            yield from waiting.cut()
        waiting.add(eos, len(eos))
    yield from waiting.cut()


class _Waiting:
    """The tokens that are in no sequence yet."""

    def __init__(self, packing: Packing) -> None:
        self._packing, self._spans, self._count = packing, deque[Span](), 0

    def add(self, source: Piece | tuple[int, ...], count: int) -> None:
        if count:
            self._spans.append(Span(source, 0, count))
            self._count += count

    def cut(self) -> Iterator[tuple[Span, ...]]:
        while self._count >= self._packing.length:
            yield tuple(self._take(self._packing.length))
            if self._packing.no_wrap:
                self._spans.clear()
                self._count = 0

    def _take(self, count: int) -> Iterator[Span]:
        self._count -= count
        while count:
            source, start, stop = self._spans.popleft()
            end = min(stop, start + count)
            if end < stop:
                self._spans.appendleft(Span(source, end, stop))
            count -= end - start
            yield Span(source, start, end)


class _SequenceReader(SampleReader):
    knows_sizes = True

    def __init__(self, corpus: Corpus, length: int) -> None:
        self._corpus, self._length = corpus, length
        self.waits_on_network = not corpus.root.is_local

    def read(self, entry: Entry) -> Sample:
        tokens = np.concatenate([self._tokens(span) for span in entry.address])
        return Sample(entry.id, self.key(entry), {TOKENS: tokens})

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        shape = (self._length,)
        size = len(header_for(shape, _DTYPE)) + self._length * _DTYPE.itemsize
        return {TOKENS: MemberSize(size, shape, _DTYPE.name)}

    def _tokens(self, span: Span) -> NDArray[np.int32]:
        source, start, stop = span
        if not isinstance(source, Piece):
            return np.array(source[start:stop], _DTYPE)
        # A piece that no other sequence needs stays out of the cache, so that small files don't flush it.
        keeper = _SharedPiece if stop - start == source.tokens else _shared_piece
        return keeper(self._corpus, source).tokens()[start:stop]


class _SharedPiece:
    """Tokenized once, however many threads ask at the same moment."""

    def __init__(self, corpus: Corpus, piece: Piece) -> None:
        self._corpus, self._piece, self._lock = corpus, piece, threading.Lock()
        self._tokens: NDArray[np.int32] | None = None

    def tokens(self) -> NDArray[np.int32]:
        with self._lock:
            if self._tokens is None:
                self._tokens = np.array(self._corpus.tokens(self._piece), _DTYPE)
            return self._tokens


_shared_piece = lru_cache(maxsize=_PIECES_KEPT)(_SharedPiece)
