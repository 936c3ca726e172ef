"""What a run did, or with `dry_run` would do."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from shardwright.model.findings import Finding
from shardwright.model.schema import Schema
from shardwright.model.wording import counted, format_size

Action = Literal["write", "verify", "keep"]


@dataclass(frozen=True, slots=True)
class ShardSummary:
    """One shard of a `Conversion`."""

    path: str
    """Relative to the output folder."""
    split: str
    samples: int
    size: int
    action: Action
    """`verify` is a comparison with the source. In a dry run it may still end in a replacement."""


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """What a run that writes shards did, or with `dry_run` would do."""

    out: str
    source: str
    """What the source was recognised as."""
    format: str
    shards: list[ShardSummary]
    removed: list[str]
    """Stale files of ours."""
    dropped: list[str]
    """The ids that the output held before and no longer does."""
    skipped: list[Finding]
    """Why `on_error="skip"` left samples out."""
    warnings: list[Finding]
    seconds: float
    dry_run: bool = False
    sizes_estimated: bool = False
    resumed: bool = False
    """Whether an earlier run had left the dataset unfinished."""
    point_store: str | None = None
    """Where the Zarr point store is, if the dataset has one."""
    notes: list[Finding] = field(default_factory=list)
    """What is worth knowing and no fault, such as attributes that were left out."""
    steps: list[str] = field(default_factory=list)
    schema: Schema = field(default_factory=Schema)
    """The members of the samples."""
    core_seconds: float | None = None
    """In a dry run, about how long one core of this machine would take, without writing."""
    runs_functions: bool = False
    """In a dry run, whether a step is a user's function. Each core then gets a worker process."""

    @property
    def samples(self) -> int:
        return sum(shard.samples for shard in self.shards)

    @property
    def size(self) -> int:
        return sum(shard.size for shard in self.shards)

    @property
    def findings(self) -> list[Finding]:
        return [*self.skipped, *self.warnings]

    @property
    def splits(self) -> dict[str, list[ShardSummary]]:
        splits: dict[str, list[ShardSummary]] = {}
        for shard in self.shards:
            splits.setdefault(shard.split, []).append(shard)
        return splits

    def __repr__(self) -> str:
        splits = (f"{name} {sum(one.samples for one in shards):,}" for name, shards in self.splits.items())
        return (
            f"<Conversion{' (dry run)' * self.dry_run} to {self.out!r}: {counted(self.samples, 'sample')} "
            f"({', '.join(splits)}) in {counted(len(self.shards), 'shard')}, {format_size(self.size)}, "
            f"{len({one.sample for one in self.skipped}):,} skipped, "
            f"{counted(len(self.warnings), 'warning')}, {counted(len(self.notes), 'note')}>"
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": True,
            "dry_run": self.dry_run,
            "out": self.out,
            "source": self.source,
            "format": self.format,
            "samples": self.samples,
            "size": self.size,
            "sizes_estimated": self.sizes_estimated,
            "resumed": self.resumed,
            "seconds": round(self.seconds, 3),
            "core_seconds": self.core_seconds,
            "point_store": self.point_store,
            "shards": [asdict(shard) for shard in self.shards],
            "removed": self.removed,
            "dropped": self.dropped,
            "skipped": list(dict.fromkeys(finding.sample for finding in self.skipped)),
            "steps": self.steps,
            "schema": self.schema.to_json(),
            "notes": [finding.to_json() for finding in self.notes],
            "findings": [finding.to_json() for finding in self.findings],
        }
