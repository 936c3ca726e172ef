"""Which members some samples hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.commands.inspection.members import InspectedMember

_MOST_MEMBERS = 200
_MOST_READ = 12


@dataclass(frozen=True, slots=True)
class MemberSummary:
    suffix: str
    samples: int
    """How many samples hold it."""
    size: int
    """Its bytes in all of them."""
    dtype: str = ""
    """For a member that is no array, its kind, such as `json`."""
    shape: tuple[int | None, ...] = ()
    """None for a length that differs between samples."""


def summarise(
    records: pa.ChunkedArray, read: Callable[[int], Sequence[InspectedMember]]
) -> list[MemberSummary]:
    """Each member's type is taken from its smallest and its largest file, whose samples `read` gives."""
    members, owners = pc.list_flatten(records), pc.list_parent_indices(records)
    suffixes, sizes = pc.struct_field(members, "suffix"), pc.struct_field(members, "size")
    read_once, summaries = cache(read), []
    for suffix in pc.unique(suffixes)[:_MOST_MEMBERS].to_pylist():
        is_it = pc.equal(suffixes, suffix)
        own_sizes, samples = sizes.filter(is_it), owners.filter(is_it)
        ends = [samples[own_sizes.index(end).as_py()].as_py() for end in pc.min_max(own_sizes).values()]
        may_read = read_once.cache_info().currsize < _MOST_READ
        seen = [m for end in ends if may_read for m in read_once(end) if m.suffix == suffix and m.kind]
        dtype = " or ".join(dict.fromkeys(member.dtype or member.kind for member in seen))
        lengths = zip(*(member.shape or () for member in seen), strict=False)
        shape = tuple(axis[0] if len(set(axis)) == 1 else None for axis in lengths)
        summaries.append(MemberSummary(suffix, len(samples), pc.sum(own_sizes).as_py(), dtype, shape))
    return summaries
