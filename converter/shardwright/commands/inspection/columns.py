"""The sample table of all shards, and the columns that are worked out from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.checks.defects import defects_in
from shardwright.codecs.arrow import plain_array
from shardwright.model.findings import Finding


class JoinedRows:
    """The shards' rows as one table, kept for as long as none of them changes."""

    def __init__(self, parts: Sequence[pa.Table], whole: pa.Table) -> None:
        self._parts = parts
        self.table, self.members = whole.drop_columns("members"), whole["members"]

    def is_of(self, parts: Sequence[pa.Table]) -> bool:
        return list(map(id, parts)) == list(map(id, self._parts))

    @cached_property
    def with_sizes(self) -> pa.Table:
        return _with_sizes(self.table, self.members)

    @cached_property
    def defects(self) -> dict[str, NDArray[np.bool_]]:
        return {defect.kind: defect.rows for defect in defects_in(self.with_sizes)}

    @cached_property
    def with_defects(self) -> pa.Table:
        """Adds the names of each sample's defects as text, which is null where there are none."""
        bits = np.zeros(len(self.table), np.int64)
        for place, mask in enumerate(self.defects.values()):
            bits[mask] |= 1 << place
        texts = [
            ", ".join(name for place, name in enumerate(self.defects) if code >> place & 1) or None
            for code in range(bits.max(initial=0) + 1)
        ]
        return _with_column(self.with_sizes, "defects", plain_array(texts, pa.string()).take(_integers(bits)))

    @cached_property
    def names(self) -> pa.ChunkedArray:
        ids, splits = self.table["id"], self.table["split"]
        if len(pc.unique(splits)) < 2 or len(pc.unique(ids)) == len(ids):
            return ids
        samples = list(zip(splits.to_pylist(), ids.to_pylist(), strict=True))
        counts = Counter(name for _, name in set(samples))
        names = [f"{split}/{name}" if counts[name] > 1 else name for split, name in samples]
        return pa.chunked_array([plain_array(names, pa.string())])

    @cached_property
    def full_names(self) -> pa.ChunkedArray:
        """`SPLIT/ID`, unless the row has no split or that is another sample's id."""
        ids, splits = self.table["id"], self.table["split"]
        slash, nothing = plain_array(["/", ""], pa.string())
        full = pc.binary_join_element_wise(splits, ids, slash)
        return pc.if_else(pc.or_(pc.equal(splits, nothing), pc.is_in(full, ids)), ids, full)

    @cached_property
    def suffixes(self) -> list[str]:
        return list(pc.unique(pc.struct_field(pc.list_flatten(self.members), "suffix")).to_pylist())


def _with_sizes(table: pa.Table, members: pa.ChunkedArray) -> pa.Table:
    """Adds the longest side of the bounding box, and the size and the count of each sample's members."""
    mesh, cloud = (
        pc.max_element_wise(
            *(pc.subtract(table[f"{prefix}max_{axis}"], table[f"{prefix}min_{axis}"]) for axis in "xyz")
        )
        for prefix in ("", "points_")
    )
    added = {
        "extent": pc.coalesce(mesh, cloud),
        "bytes": pa.chunked_array(list(map(_bytes, members.chunks)), pa.int64()),
        "members": pc.list_value_length(members).cast(pa.int64()),
    }
    for name, column in added.items():
        table = _with_column(table, name, column)
    return table


def with_findings(table: pa.Table, by_row: Mapping[int, Sequence[Finding]]) -> pa.Table:
    """Adds the codes of each sample's findings as text, which is null where there are none."""
    texts = [None, *(" ".join(dict.fromkeys(f.code for f in findings)) for findings in by_row.values())]
    choice = np.zeros(len(table), np.int64)
    choice[list(by_row)] = np.arange(1, len(texts))
    return _with_column(table, "findings", plain_array(texts, pa.string()).take(_integers(choice)))


def _with_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    """A column that a step has added under the same name is kept."""
    return table if name in table.column_names else table.append_column(name, column)


def _bytes(members: pa.ListArray) -> pa.Array:
    sizes, offsets = np.from_dlpack(members.flatten().field("size")), np.from_dlpack(members.offsets)
    totals = np.concatenate([[0], np.cumsum(sizes)])
    return _integers(np.diff(totals[offsets - offsets[0]]))


def _integers(values: NDArray[Any]) -> pa.Array:
    """`pa.array` would import pandas, which delays the first rows."""
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values.astype(np.int64))])
