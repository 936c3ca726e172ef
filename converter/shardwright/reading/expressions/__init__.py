"""Filters such as `genus >= 3 and not watertight`: parsed here, never run as Python.

See docs/expressions.md.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shardwright.reading.expressions.evaluation import Evaluator
from shardwright.reading.expressions.syntax import Node, Parser

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

__all__ = ["Filter", "parse_filter"]


@dataclass(frozen=True)
class Filter:
    """A condition on the rows of a sample table."""

    text: str
    names: frozenset[str]
    """The columns that it mentions, as they are written."""
    _root: Node = field(repr=False)

    def mask(self, table: pa.Table) -> NDArray[np.bool_]:
        """Which rows meet the condition. A row for which it is unknown does not.

        Raises `UsageError` for a column that the table lacks, or for values of the wrong kind.
        """
        return Evaluator(self.text, table).mask(self._root)

    def columns(self, table: pa.Table) -> dict[str, pa.ChunkedArray]:
        """The values behind each of its names."""
        return {name: Evaluator(self.text, table).column(name) for name in sorted(self.names)}


def parse_filter(text: str) -> Filter:
    """Read a filter, or raise a `UsageError` that points at the mistake."""
    parser = Parser(text)
    root = parser.parse()
    return Filter(text, frozenset(parser.names), root)
