"""What a search by shape has found, in the order in which it is listed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from shardwright import counted
from shardwright_tui.wording import abridged, shown

_KEPT_FIRST = ("test", "val|dev", "^(?!.*train)")


class Match(NamedTuple):
    id: str
    split: str
    note: str
    group: int | None = None


@dataclass(frozen=True, eq=False)
class Matches:
    title: str
    samples: Sequence[Match]


def duplicate_groups(found: pa.Table) -> Matches:
    """A group begins with the sample that `subset --unique` would keep."""
    rows = found.to_pylist()
    rows.sort(
        key=lambda row: (row["group"], [not re.search(word, row["split"].lower()) for word in _KEPT_FIRST])
    )
    samples = [
        Match(row["id"], row["split"], f"#{row['group']} {shown(row['split'])} · {row['kind']}", row["group"])
        for row in rows
    ]
    return Matches(f"Duplicates in {counted(rows[-1]['group'], 'group')}", samples)


def similar_shapes(sample_id: str, split: str, found: pa.Table) -> Matches:
    others = (
        Match(row["id"], row["split"], f"{row['distance']:.3f} {shown(row['split'])}")
        for row in found.to_pylist()
    )
    return Matches(f"Like {abridged(shown(sample_id), 32)}", [Match(sample_id, split, "this one"), *others])
