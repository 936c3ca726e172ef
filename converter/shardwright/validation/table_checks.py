"""Checks on the sample table, which `convert` and `validate` share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shardwright.findings import Code, Finding, Severity
from shardwright.formats.sample import LABELS, POINTS
from shardwright.formats.table import LABEL_PREFIX
from shardwright.text import counted

if TYPE_CHECKING:
    import pyarrow as pa

MEASURED_LABELS = ("genus", "components")

LABEL_DISAGREES = Code(
    "label-disagrees",
    Severity.WARNING,
    "A sample's `genus` or `components` label is not what its mesh has.",
    "Correct the label, or check that the mesh is the right one for this id.",
)
ODD_CLOUD_SIZE = Code(
    "odd-cloud-size",
    Severity.WARNING,
    "A point cloud has another number of points than most have, so that batches cannot be stacked.",
    "Sample the cloud again, or convert with --points N to give every cloud one size.",
)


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


def _at_rows(table: pa.Table, code: Code, member: str, causes: list[tuple[int, str]]) -> list[Finding]:
    if not causes:
        return []
    ids, shards = table["id"].to_pylist(), table["shard"].to_pylist()
    return [code.finding(cause, sample=ids[row], file=shards[row], member=member) for row, cause in causes]
