"""The quick check of a tar shard of ours: its headers must be the very bytes that the records imply."""

from __future__ import annotations

import re
from itertools import pairwise, repeat

import numpy as np
import pyarrow as pa

from shardwright.checks.facts import SampleFacts
from shardwright.codecs.arrow import as_numpy
from shardwright.reading.refs import ShardRef
from shardwright.reading.rows import id_of
from shardwright.shards.formats import WEBDATASET
from shardwright.shards.tar.writer import BLOCK, member_header

_PLAIN_KEY = re.compile(r"(?!__)[\w%-]+")
_PLAIN_SUFFIX = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_LONGEST_END = 1 << 16


def framed_samples(shard: ShardRef, rows: pa.Table) -> list[SampleFacts] | None:
    """The samples, if a scan would find exactly these and nothing wrong. Otherwise None."""
    if not (len(rows) and shard.format == WEBDATASET and shard.matches_record and shard.location.is_local):
        return None
    keys, members = rows["key"].to_pylist(), rows["members"].combine_chunks()
    suffixes, offsets, sizes, _ = members.flatten().flatten()
    suffixes, offsets, sizes = (
        suffixes.to_pylist(),
        *(as_numpy(pa.chunked_array([one])) for one in (offsets, sizes)),
    )
    starts, kinds = members.offsets.to_pylist(), dict[tuple[str, ...], tuple[str, ...]]()
    runs = (tuple(suffixes[a - starts[0] : b - starts[0]]) for a, b in pairwise(starts))
    layouts = [kinds.setdefault(run, run) for run in runs]
    ids = list(map(id_of, keys))
    has_plain_names = (
        len(set(ids)) == len(ids)
        and all(map(_PLAIN_KEY.fullmatch, keys))
        and all(
            kind and len(set(kind)) == len(kind) and all(map(_PLAIN_SUFFIX.fullmatch, kind)) for kind in kinds
        )
    )
    ends = np.cumsum(BLOCK + sizes + -sizes % BLOCK)
    if not has_plain_names or sizes.min() < 0 or not np.array_equal(offsets, np.append(0, ends[:-1]) + BLOCK):
        return None
    names = [f"{key}.{suffix}" for key, layout in zip(keys, layouts, strict=True) for suffix in layout]
    with shard.location.open() as file:
        rest = file.size - int(ends[-1])
        if (
            not 2 * BLOCK <= rest <= _LONGEST_END
            or rest % BLOCK
            or file.read_at(file.size - rest, rest) != bytes(rest)
        ):
            return None
        stored = map(file.read_at, (offsets - BLOCK).tolist(), repeat(BLOCK))
        if not all(map(bytes.__eq__, stored, map(member_header, names, sizes.tolist()))):
            return None
    return list(map(SampleFacts, ids, layouts))
