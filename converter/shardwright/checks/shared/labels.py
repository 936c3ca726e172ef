"""Labels that speak of the mesh must agree with it."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from shardwright.checks.base import Check, at_rows
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.sample import Sample
from shardwright.model.schema import LABELS
from shardwright.shards.table import LABEL_PREFIX

MEASURED_LABELS = ("genus", "components")

LABEL_DISAGREES = FindingKind(
    "label-disagrees",
    Severity.WARNING,
    "A sample's `genus` or `components` label is not what its mesh has.",
    "Correct the label, or check that the mesh is the right one for this id.",
)


class Labels(Check):
    def sample(self, sample: Sample) -> Iterator[Finding]:
        for name in MEASURED_LABELS:
            label, measured = sample.labels.get(name), (sample.geometry or {}).get(name)
            if label != measured and (cause := label_disagreement(name, label, measured)):
                yield LABEL_DISAGREES.finding(cause, member=LABELS)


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
    return at_rows(table, LABEL_DISAGREES, LABELS, sorted(odd_rows))


CHECK = Labels
