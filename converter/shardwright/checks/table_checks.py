"""Checks on the sample table, which `convert` and `validate` share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from shardwright.codecs.arrow import as_floats
from shardwright.geometry.checks import FAR
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.sample import LABELS, NORMALIZATION, POINTS
from shardwright.model.wording import counted
from shardwright.shards.table import LABEL_PREFIX, nested_value

MEASURED_LABELS = ("genus", "components")

LABEL_DISAGREES = FindingKind(
    "label-disagrees",
    Severity.WARNING,
    "A sample's `genus` or `components` label is not what its mesh has.",
    "Correct the label, or check that the mesh is the right one for this id.",
)
ODD_CLOUD_SIZE = FindingKind(
    "odd-cloud-size",
    Severity.WARNING,
    "A point cloud has another number of points than most have, so that batches cannot be stacked.",
    "Sample the cloud again, or convert with --points N to give every cloud one size.",
)
COARSE_COORDINATES = FindingKind(
    "coarse-coordinates",
    Severity.WARNING,
    "A shape lies so far from the origin, as on a map's grid, that float32 loses its detail.",
    "Subtract an offset from the positions in float64, and export the shape again.",
)

_THOUSANDS = re.compile(r"\d{4}\.")
_FINEST_STEP = 1e-4
"""Of a shape's size."""


def label_disagreement(name: str, label: object, measured: int | None) -> str | None:
    """How a label differs from the mesh. Nothing is said of a label that is no number, or not defined."""
    if measured is None or isinstance(label, bool) or not isinstance(label, int | float | str):
        return None
    try:
        # A column of mixed types holds its numbers as text.
        agrees = (float(label) if isinstance(label, str) else label) == measured
    except ValueError:
        return None
    is_missing = str(label).lower() == "nan"
    return None if agrees or is_missing else f"the {name} label is {label}, but the mesh gives {measured}"


def label_findings(table: pa.Table) -> list[Finding]:
    """A warning for each label that disagrees with the measured column of the same name."""
    odd_rows = []
    for name in MEASURED_LABELS:
        if LABEL_PREFIX + name not in table.column_names:
            continue
        pairs = zip(table[LABEL_PREFIX + name].to_pylist(), table[name].to_pylist(), strict=True)
        for row, (label, measured) in enumerate(pairs):
            if label != measured and (cause := label_disagreement(name, label, measured)):
                odd_rows.append((row, cause))
    return _at_rows(table, LABEL_DISAGREES, LABELS, sorted(odd_rows))


def cloud_size_findings(table: pa.Table) -> list[Finding]:
    """A warning for each cloud of another size than the rest."""
    return _at_rows(table, ODD_CLOUD_SIZE, POINTS, odd_cloud_sizes(table["points"].to_pylist()))


def odd_cloud_sizes(sizes: Sequence[int | None]) -> list[tuple[int, str]]:
    """The position of each cloud that differs from a size which more than half share, and how."""
    counts = Counter(size for size in sizes if size is not None)
    if len(counts) < 2:
        return []
    usual, count = counts.most_common(1)[0]
    if 2 * count <= counts.total():
        return []
    return [
        (row, f"the cloud has {counted(size, 'point')}, where most have {usual:,} points")
        for row, size in enumerate(sizes)
        if size is not None and size != usual
    ]


def precision_findings(table: pa.Table) -> list[Finding]:
    """A warning for each shape on which float32 leaves a coarse grid. It needs the measured bounds."""
    causes = {}
    for row, reach, size in (*_far_shapes(table, ""), *_far_shapes(table, "points_"), *_were_far(table)):
        if (step := float(np.spacing(np.float32(reach)))) > _FINEST_STEP * size:
            causes[row] = f"it is {size:.3g} across, and at {reach:,.0f} float32 has steps of {step:.2g}"
    return _at_rows(table, COARSE_COORDINATES, None, sorted(causes.items()))


def _far_shapes(table: pa.Table, prefix: str) -> Iterator[tuple[int, float, float]]:
    """The row, the largest coordinate and the size of each."""
    names = [f"{prefix}{end}_{axis}" for end in ("min", "max") for axis in "xyz"]
    bounds = np.array([as_floats(table[name]) for name in names])
    reach, size = np.abs(bounds).max(axis=0), (bounds[3:] - bounds[:3]).max(axis=0)
    return ((row, reach[row], size[row]) for row in np.flatnonzero(reach >= FAR).tolist())


def _were_far(table: pa.Table) -> Iterator[tuple[int, float, float]]:
    """The same before `--normalize`, which comes after the cast."""
    if LABEL_PREFIX + NORMALIZATION in table.column_names:
        for row, text in enumerate(table[LABEL_PREFIX + NORMALIZATION].to_pylist()):
            if isinstance(text, str) and _THOUSANDS.search(text):
                # Other people's labels of this name may hold anything.
                with suppress(LookupError, TypeError, ValueError, ArithmeticError):
                    moved = nested_value(text)
                    if (reach := max(map(abs, moved["center"]))) >= FAR:
                        yield row, reach, 2 / moved["scale"]


def _at_rows(
    table: pa.Table, code: FindingKind, member: str | None, causes: list[tuple[int, str]]
) -> list[Finding]:
    if not causes:
        return []
    ids, shards = table["id"].to_pylist(), table["shard"].to_pylist()
    return [code.finding(cause, sample=ids[row], file=shards[row], member=member) for row, cause in causes]
