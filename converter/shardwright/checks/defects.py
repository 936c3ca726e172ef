"""The kinds of defect that the sample table shows, and a line that sums them up."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.codecs.arrow import as_floats
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.reading.sizes import relative_sizes

SHAPE_QUALITY = FindingKind(
    "shape-quality",
    Severity.NOTE,
    "Some shapes are open, inside out, far larger or smaller than the rest, or flawed in another way.",
    "`stats` gives a filter for each kind. Mend them with `--step repair`, or leave them out with `subset`.",
)

_COUNTED = {
    "self-intersecting": "self_intersecting_faces",
    "stray vertices": "stray_vertices",
    "unused vertices": "unreferenced_vertices",
    "degenerate faces": "degenerate_faces",
    "repeated faces": "duplicate_faces",
}
_ODD_RATIO = 20.0
"""Just under the 25.4 of inches taken for millimetres."""
_ODD_SPREADS = 6.0


@dataclass(frozen=True)
class Defect:
    kind: str
    name: str
    """The kind as it reads after a count, such as `with stray vertices`."""
    rows: NDArray[np.bool_]
    where: str
    """The filter that selects these rows."""

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.rows))


def defects_in(table: pa.Table) -> list[Defect]:
    """The kinds that occur. Those that need a column of the step `quality` are left out without it."""
    return [defect for defect in (*_of_meshes(table), *_of_size(table)) if defect.count]


def quality_notes(table: pa.Table) -> list[Finding]:
    counts = ", ".join(f"{defect.count:,} {defect.name}" for defect in defects_in(table))
    return [SHAPE_QUALITY.finding(counts)] if counts else []


def _of_meshes(table: pa.Table) -> Iterator[Defect]:
    """Evaluating the filters themselves would load pandas, which takes longer than all of `stats`."""

    def values(name: str) -> NDArray[np.float64]:
        """NaN where it is not known, which fails every comparison."""
        if name not in table.column_names or table[name].type == pa.string():
            return np.full(len(table), np.nan)
        return as_floats(table[name].cast(pa.float64(), safe=False))

    is_open = (values("watertight") == 0) & (values("boundary_loops") != 0)
    yield Defect("open", "open", is_open, "not watertight and coalesce(boundary_loops, 1) > 0")
    yield Defect("non-manifold", "non-manifold", values("manifold") == 0, "not manifold")
    inverted, flipped, wheres = values("volume") < 0, values("oriented") == 0, ["volume < 0", "not oriented"]
    if {"inside_out", "flipped_faces"} <= set(table.column_names):
        inside_out = values("inside_out")
        inverted = np.where(np.isnan(inside_out), inverted, inside_out == 1)
        flipped |= (values("flipped_faces") > 0) & (inside_out != 1)
        wheres = [
            "coalesce(inside_out, volume < 0)",
            "not oriented or flipped_faces > 0 and inside_out is not true",
        ]
    yield Defect("inside out", "inside out", inverted, wheres[0])
    yield Defect("flipped faces", "with flipped faces", flipped, wheres[1])
    for kind, column in _COUNTED.items():
        name = f"with {kind}" if kind.endswith("s") else kind
        yield Defect(kind, name, values(column) > 0, f"{column} > 0")


def _of_size(table: pa.Table) -> Iterator[Defect]:
    """Where sizes vary widely anyway, it takes a larger ratio to stand out."""
    sizes = relative_sizes(table)
    if (sizes > 0).sum() < 3:
        return
    spread = min(_ODD_SPREADS * float(np.median(abs(np.log(sizes[sizes > 0])))), 600)
    limit = _rounded(max(_ODD_RATIO, math.exp(spread)))
    for word, rows, where in (
        ("large", sizes > limit, f"relative_size > {limit:g}"),
        ("small", sizes < 1 / limit, f"relative_size < 1 / {limit:g}"),
    ):
        if rows.any():
            yield Defect(f"too {word}", f"{_times(sizes[rows])}too {word}", rows, where)


def _times(sizes: NDArray[np.float64]) -> str:
    """How far off these sizes are, if they agree on it."""
    if not 0 < sizes.max() / 4 < sizes.min():
        return "far "
    ratio = _rounded(math.exp(abs(np.log(sizes).mean())))
    return f"about {ratio:,.0f} times " if ratio < 1e9 else "far "


def _rounded(number: float) -> float:
    return float(f"{number:.1g}")
