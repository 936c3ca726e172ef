"""How long work tells its caller what is going on."""

from collections.abc import Sequence
from dataclasses import dataclass

from shardwright.model.findings import Finding


@dataclass(frozen=True, slots=True)
class Amount:
    """Work done or to do. In a total, zero means not known."""

    shards: int = 0
    samples: int = 0
    bytes: int = 0
    files: int = 0
    """Counted while a source is listed."""

    def fraction_of(self, total: "Amount") -> float:
        """By the finest measure that the total has."""
        pairs = (self.samples, total.samples), (self.bytes, total.bytes), (self.shards, total.shards)
        return next((min(part / whole, 1.0) for part, whole in pairs if whole), 0.0)

    def seconds_left(self, total: "Amount", seconds: float) -> float | None:
        """At the pace so far, where there is one."""
        fraction = self.fraction_of(total)
        return seconds * (1 - fraction) / fraction if 0 < fraction < 1 else None


class Reporter:
    """Hears of a run as it goes, possibly from another thread. This one stays silent; subclass it."""

    def note(self, text: str) -> None:
        """Something worth a line, such as the dashboard's address."""

    def progress(self, stage: str, done: Amount, total: Amount) -> None:
        """How far a stage has come. The first call for a stage has nothing done."""

    def found(self, findings: Sequence[Finding]) -> None:
        """Findings as soon as they are known. The run's result holds them all again."""
