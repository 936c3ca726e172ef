"""Which shards of an earlier version may hold a result that has since been corrected.

Such a shard is made again once, without being written or opened, and replaced only if its checksum differs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from shardwright.checks.shared.labels import label_findings
from shardwright.checks.shared.precision import were_coarse
from shardwright.engine.receipts import Receipt
from shardwright.model.findings import FINDING_KINDS, Finding
from shardwright.shards.manifest import ShardRecord
from shardwright.shards.table import label_names

REVISION = 1
"""Raise it with each correction, and add that correction's rule to `may_be_wrong`."""
_LABELS_ONCE_KEPT = 255


def may_be_wrong(receipt: Receipt, settings: Mapping[str, Any]) -> bool:
    if receipt.record.revision >= REVISION:
        return False
    # Mesh files: glTF skins and morphs, and control bytes in text, which only reading a file shows.
    if "surface_points" in settings:
        return True
    # The table kept only so many of a sample's labels.
    if len(label_names(receipt.rows)) >= _LABELS_ONCE_KEPT:
        return True
    # Normalizing: shapes far from the origin, and vertices that no face uses.
    return "normalize" in settings and (
        not receipt.record.measured
        or any(receipt.rows["unreferenced_vertices"].to_pylist())
        or were_coarse(receipt.rows)
    )


def skipped_wrongly(record: ShardRecord) -> bool:
    """Whether a sample was skipped for what said nothing about it, or for a file that may now be read."""
    kinds = (FINDING_KINDS.get(finding.code) for finding in record.skipped if finding.is_error)
    return record.revision < REVISION and any(
        kind is None or not kind.skippable or kind.name.endswith("-mesh") for kind in kinds
    )


def recorded_findings(receipt: Receipt) -> Sequence[Finding]:
    """Records of the first revision hold none, but their rows show which labels disagree."""
    return receipt.record.findings if receipt.record.revision else label_findings(receipt.rows)
