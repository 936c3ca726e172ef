"""Which arrays a split of the point store has, and which samples lie in each of their files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from shardwright.codecs.npy import header_for
from shardwright.model.schema import POINTS

BLOCK_CLOUDS = 256
"""The clouds in one file, where all have one size. Inside it each is a chunk of its own."""
BLOCK_POINTS = 1 << 20
CHUNK_POINTS = 1 << 14
"""The least points in one file, and those in one chunk, where the clouds lie end to end."""


class PointArray(NamedTuple):
    """A member of the samples that has a row for each point."""

    member: str
    name: str
    """In the store."""
    dtype: str
    row: tuple[int, ...]
    """The shape of one point's values."""


CLOUDS = PointArray(POINTS, "points", "float32", (3,))


class Cut(NamedTuple):
    """How a split's arrays are cut. A row is a whole cloud if all have one size, and otherwise a point."""

    points: int | None
    """The size of every cloud, or None if they differ."""
    block_rows: int

    @property
    def inner(self) -> tuple[int, ...]:
        return () if self.points is None else (self.points,)

    @property
    def separator(self) -> Literal[".", "/"]:
        """The two ways name their files apart, so that neither takes the other's for its own."""
        return "." if self.points is None else "/"

    def file(self, array: PointArray, block: int) -> str:
        """Relative to the split's folder."""
        key = ["c", str(block), *["0"] * len(self.inner + array.row)]
        return f"{array.name}/{self.separator.join(key)}"


class Span(NamedTuple):
    """The samples in one file. The first and the last may go on in the neighbouring files."""

    number: int
    samples: slice
    skipped: int
    """The rows of the first sample that lie in earlier files."""
    rows: int


@dataclass(frozen=True, eq=False)
class Layout:
    cut: Cut
    sizes: NDArray[np.int64]
    """The points of each sample."""
    offsets: NDArray[np.int64]
    """Each sample's first row, and then the count of rows."""

    @classmethod
    def of(cls, sizes: Sequence[int], *, is_even: bool) -> Layout:
        counts = np.array(sizes, np.int64)
        if is_even:
            return cls(Cut(sizes[0], BLOCK_CLOUDS), counts, np.arange(len(sizes) + 1))
        # A file is as long as the largest cloud, so that filling the store reads no sample more than twice.
        block_rows = max(BLOCK_POINTS, 1 << max(sizes).bit_length())
        return cls(Cut(None, block_rows), counts, np.concatenate([[0], counts.cumsum()]))

    @property
    def rows(self) -> int:
        return int(self.offsets[-1])

    def spans(self) -> Iterator[Span]:
        for number, start in enumerate(range(0, self.rows, self.cut.block_rows)):
            end = min(start + self.cut.block_rows, self.rows)
            first = int(np.searchsorted(self.offsets, start, side="right")) - 1
            samples = slice(first, int(np.searchsorted(self.offsets, end)))
            yield Span(number, samples, start - int(self.offsets[first]), end - start)

    def digest(self, span: Span, checksums: Sequence[int]) -> str:
        """Of what a file must hold, given the checksums of one member of all the split's samples."""
        place = [] if self.cut.points else [self.cut.block_rows, span.skipped, span.rows]
        return content_digest([*place, *checksums[span.samples]])


def content_digest(checksums: Sequence[int]) -> str:
    return xxhash.xxh3_64_hexdigest(np.array(checksums, "<u8").tobytes())


def member_checksum(array: NDArray[Any]) -> int:
    """What the sample table holds for this array as a member."""
    digest = xxhash.xxh3_64(header_for(array.shape, array.dtype))
    digest.update(array.ravel().view(np.uint8).data)
    return digest.intdigest()


def recorded_checksums(rows: pa.Table, suffix: str) -> list[int]:
    """Those of one member, from each of these rows of the sample table that has it."""
    members = rows["members"].combine_chunks().flatten()
    return list(members.field("xxh3").filter(pc.equal(members.field("suffix"), suffix)).to_pylist())
