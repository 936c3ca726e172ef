"""Where most clouds have one size, all should."""

from __future__ import annotations

from collections import Counter

import pyarrow as pa

from shardwright.checks.base import Check, at_rows
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.schema import POINTS
from shardwright.model.wording import counted

ODD_CLOUD_SIZE = FindingKind(
    "odd-cloud-size",
    Severity.WARNING,
    "A point cloud has another number of points than most have, so that batches cannot be stacked.",
    "Sample the cloud again, or convert with --points N to give every cloud one size.",
)


class CloudSizes(Check):
    def table(self, table: pa.Table) -> list[Finding]:
        sizes = table["points"].to_pylist()
        counts = Counter(size for size in sizes if size is not None)
        if len(counts) < 2:
            return []
        [(usual, count)] = counts.most_common(1)
        causes = [
            (row, f"the cloud has {counted(size, 'point')}, where most have {usual:,} points")
            for row, size in enumerate(sizes)
            if size not in (None, usual)
        ]
        return at_rows(table, ODD_CLOUD_SIZE, POINTS, causes) if 2 * count > counts.total() else []


CHECK = CloudSizes
