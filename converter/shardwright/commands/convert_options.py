"""The options of `convert`. The command line imports this, so it loads nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from shardwright.cluster.options import ClusterLike
from shardwright.engine.options import WriteOptions
from shardwright.model.findings import UsageError
from shardwright.model.options import Kind, option
from shardwright.model.progress import Reporter
from shardwright.sources.options import SourceOptions
from shardwright.steps.options import StepOptions
from shardwright.storage import PathLike

PRESETS = Path(__file__).parents[1] / "presets"


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(WriteOptions, StepOptions, SourceOptions):
    config: PathLike | None = option(
        None,
        Kind.PATH,
        "Take options and steps from this file. Flags override it.",
        "Run",
        "FILE.toml",
        recorded=False,
    )
    preset: str | None = option(
        None,
        Kind.TEXT,
        "Prepare the data as this model's recipe does. Flags override it, and --step adds to it.",
        "Steps",
        choices=tuple(sorted(file.stem for file in PRESETS.glob("*.toml"))),
        recorded=False,
    )
    workers: int | None = None
    cluster: ClusterLike = None
    reporter: Reporter | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and self.tokenizer:
            raise UsageError("Packed tokens cannot be appended: a new file moves the cuts between samples.")
