"""`validate --require`: a filter that every sample must meet."""

from __future__ import annotations

import json

import numpy as np
import pyarrow as pa

from shardwright.checks.base import at_rows
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.reading.expressions import Filter

REQUIREMENT_FAILED = FindingKind(
    "requirement-failed",
    Severity.ERROR,
    "A sample does not meet the filter that `--require` gives, or lacks a value that it needs.",
    "Mend the sample, or leave it out: `subset --where` takes the same filter.",
)


def unmet(requirement: Filter, table: pa.Table) -> list[Finding]:
    """An error for each row that fails, with the values that it was judged by."""
    rows = np.flatnonzero(~requirement.mask(table))
    columns = {name: column.take(rows).to_pylist() for name, column in requirement.columns(table).items()}
    causes = [
        (
            row,
            ", ".join(f"{name} is {_shown(values[place])}" for name, values in columns.items()) or "it fails",
        )
        for place, row in enumerate(rows.tolist())
    ]
    return at_rows(table, REQUIREMENT_FAILED, None, causes)


def _shown(value: object) -> str:
    if value is None:
        return "not defined"
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)[:80]
