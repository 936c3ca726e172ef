"""Which samples a report shows, and their pictures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.checks.defects import Defect
from shardwright.commands.duplicates.search import Duplicate, Search
from shardwright.commands.report.charts import number
from shardwright.geometry.thumbnail import thumbnail
from shardwright.reading.refs import ShardSet
from shardwright.reading.shapes import shapes_at
from shardwright.reading.sizes import extents

_SAMPLED, _OF_A_DEFECT, _PAIRS = 24, 6, 12
_EXTREMES = ("extent", "faces", "points", "components", "genus", "flatness")
_MOST_SPLITS_SAMPLED = 8


class Card(NamedTuple):
    id: str
    split: str
    picture: str | None
    caption: str = ""


class Pair(NamedTuple):
    one: Card
    other: Card
    match: Duplicate
    group_size: int
    leaks: bool


class Galleries:
    def __init__(self, found: ShardSet, table: pa.Table) -> None:
        self._found, self._table = found, table

    def sampled(self) -> list[Card]:
        """Evenly spread over each split."""
        splits = pc.unique(self._table["split"])[:_MOST_SPLITS_SAMPLED]
        each = [np.flatnonzero(pc.equal(self._table["split"], split)) for split in splits]
        cards = self._cards([row for rows in each for row in _spread(rows, _SAMPLED // len(each))])
        return [card for card in cards if card.picture]

    def with_defect(self, defect: Defect) -> list[Card]:
        return self._cards(_spread(np.flatnonzero(defect.rows), _OF_A_DEFECT), defects=True)

    def extremes(self) -> list[Card]:
        captions = dict(self._extremes())
        cards = zip(self._cards(list(captions)), captions.values(), strict=True)
        return [card._replace(caption=caption) for card, caption in cards]

    def pairs(self, search: Search) -> list[Pair]:
        """A match of each of the first groups. For a leak, it is one across splits."""
        chosen = []
        for group in search.groups[:_PAIRS]:
            by_id = {one.id: one for one in group}
            match = max(group, key=lambda one: (one.split != by_id[one.match].split, one.distance))
            other = by_id[match.match]
            if other.split == match.split:
                other = next((one for one in group if one.split != match.split), other)
            chosen.append((match, other, len(group)))
        cards = iter(self._cards([self._row(one) for *two, _ in chosen for one in two], posed=True))
        return [Pair(next(cards), next(cards), a, size, a.split != b.split) for a, b, size in chosen]

    def _row(self, one: Duplicate) -> int:
        is_it = pc.and_(pc.equal(self._table["id"], one.id), pc.equal(self._table["split"], one.split))
        return int(pc.index(is_it, True).as_py())

    def _extremes(self) -> Iterator[tuple[int, str]]:
        table = self._table.select([name for name in _EXTREMES[1:] if name in self._table.column_names])
        table = table.append_column("extent", pa.array(extents(self._table), from_pandas=True))
        for name in table.column_names:
            column = table[name]
            if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
                usual = pc.approximate_median(column).as_py()
                for word, value in zip(("lowest", "highest"), pc.min_max(column).values(), strict=True):
                    if value.as_py() != usual and (
                        word == "highest" or name in ("extent", "faces", "points")
                    ):
                        yield pc.index(column, value).as_py(), f"{word} {name}: {number(value.as_py())}"

    def _cards(self, rows: Sequence[int], **style: bool) -> list[Card]:
        table = self._table.take(pa.array(rows, pa.int64()))
        shapes = shapes_at(self._found.shards, table)
        pictures = {place: shape and thumbnail(shape, **style) for place, shape in shapes}
        names = zip(table["id"].to_pylist(), table["split"].to_pylist(), strict=True)
        return [Card(name, split, pictures.get(place)) for place, (name, split) in enumerate(names)]


def _spread(rows: np.typing.NDArray[np.intp], most: int) -> list[int]:
    return list(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)].tolist())
