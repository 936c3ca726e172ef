"""A cloud needs four points to span a volume."""

from collections.abc import Iterator

from shardwright import Check, Finding, FindingKind, Sample, Severity

FEW_POINTS = FindingKind(
    "few-points",
    Severity.WARNING,
    "A cloud has fewer than four points.",
    "Add points, or leave the sample out.",
)


class FewPoints(Check):
    def sample(self, sample: Sample) -> Iterator[Finding]:
        count = (sample.geometry or {}).get("points")
        if count is not None and count < 4:
            yield FEW_POINTS.finding(f"it has only {count}", member="pcd.npy")
