"""What `extract` did, or with `dry_run` would do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from shardwright.model.findings import Finding
from shardwright.model.wording import counted


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """What `extract` did, or with `dry_run` would do."""

    out: str
    to: str
    """`layout`, `obj`, `ply` or `files`."""
    samples: int
    files: int
    written: int
    """The files that were not already right. In a dry run, those that are not there."""
    removed: list[str]
    """Files of an earlier extraction that are no part of this one."""
    skipped: list[Finding]
    warnings: list[Finding]
    convert_options: dict[str, Any]
    """For the layout: the arguments with which `convert` arranges the samples as they were."""
    seconds: float
    dry_run: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [*self.skipped, *self.warnings]

    def __repr__(self) -> str:
        return (
            f"<Extraction{' (dry run)' * self.dry_run} to {self.out!r}: {counted(self.samples, 'sample')} "
            f"in {counted(self.files, 'file')}, {self.written:,} written, "
            f"{counted(len(self.findings), 'finding')}>"
        )

    def to_json(self) -> dict[str, Any]:
        plain = ("dry_run", "out", "to", "samples", "files", "written", "removed", "convert_options")
        return {
            "ok": True,
            **{name: getattr(self, name) for name in plain},
            "seconds": round(self.seconds, 3),
            "skipped": list(dict.fromkeys(finding.sample for finding in self.skipped)),
            "findings": [finding.to_json() for finding in self.findings],
        }
