"""The options that say how a source is read. Each source names those that it takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from shardwright.model.findings import UsageError
from shardwright.model.options import Kind, Options, names, option
from shardwright.storage import PathLike

TABLE_OPTIONS = frozenset({"metadata", "columns", "join"})
"""For `Source.takes`, in a source that hands `Request.table` to `gather`."""

_SOURCE, _LABELS, _SPLITS, _TEXT = "Source", "Labels", "Splits", "Text"


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    source: str | None = option(
        None, Kind.TEXT, "Read SRC as this kind of source.", _SOURCE, "NAME", default_text="recognised"
    )
    variant: str | None = option(
        None, Kind.TEXT, "Which of a dataset's variants to read, where it has several.", _SOURCE, "NAME"
    )
    paths: str | Mapping[str, str] | None = option(
        None,
        Kind.OTHER,
        "Find files by patterns, such as pcd={split}/{id}/coord.npy.",
        _SOURCE,
        "MEMBER=PATTERN,...",
    )
    attributes: str | Sequence[str] | None = option(
        None,
        Kind.NAMES,
        "Keep what files hold beside positions: all, or such as colors,label.",
        _SOURCE,
        "NAMES",
    )
    normals: bool = option(False, Kind.SWITCH, "Add the normals at the cloud's points.", _SOURCE)
    drop_invalid_points: bool = option(
        False, Kind.SWITCH, "Leave out a cloud's NaN and infinite points, with their attributes.", _SOURCE
    )
    exclude: PathLike | None = option(None, Kind.PATH, "Leave out the ids in this list.", _SOURCE, "FILE")
    encoding: str | None = option(None, Kind.TEXT, "Of text files, tables and lists.", _SOURCE, "NAME")
    metadata: PathLike | None = option(
        None,
        Kind.PATH,
        "The table of labels: CSV, JSON, JSON Lines or Parquet, gzipped or not.",
        _LABELS,
        "FILE",
        default_text="SRC/metadata.csv",
    )
    columns: str | Sequence[str] | None = option(
        None, Kind.NAMES, "The columns of a table without a header, such as id,caption.", _LABELS, "NAMES"
    )
    join: str | None = option(
        None,
        Kind.TEXT,
        "Ignore rows without a file. inner leaves out files without a row, and left keeps them.",
        _LABELS,
        choices=("inner", "left"),
        default_text="both are errors",
    )
    splits: PathLike | None = option(
        None, Kind.PATH, "The folder of split lists.", _SPLITS, "DIR", default_text="SRC/splits/full"
    )
    split_ratio: str | Mapping[str, float] | None = option(
        None, Kind.OTHER, "Split by id, such as train=0.9,test=0.1.", _SPLITS, "NAME=SHARE,..."
    )
    tokenizer: PathLike | None = option(
        None, Kind.PATH, "Write token ids from this tokenizer.", _TEXT, "NAME_OR_FILE"
    )
    concat_tokens: int | None = option(None, Kind.WHOLE, "The tokens in each packed sample.", _TEXT, "N")
    bos_text: str | None = option(None, Kind.TEXT, "Tokenized before each file.", _TEXT, "TEXT")
    eos_text: str | None = option(None, Kind.TEXT, "Tokenized after each file.", _TEXT, "TEXT")
    no_wrap: bool = option(False, Kind.SWITCH, "Drop what is left over when a sample is full.", _TEXT)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.splits is not None and self.split_ratio is not None:
            raise UsageError("--splits and --split-ratio both say what the splits are. Give one of the two.")
        if not isinstance(self.split_ratio, str | Mapping | None):
            raise UsageError(
                f"--split-ratio takes text such as train=0.9,test=0.1, not {self.split_ratio!r}."
            )

    @property
    def wanted_attributes(self) -> Literal["all"] | tuple[str, ...] | None:
        """None where the option is not given, `all`, or the names without `.npy`."""
        if self.attributes is None:
            return None
        wanted = sorted({name.removesuffix(".npy") for name in names(self.attributes)} - {"none"})
        return "all" if "all" in wanted else tuple(wanted)
