"""Which samples `--ids`, `--exclude`, `--where`, `--unique` and `--take` mean. They apply in that order."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.codecs.csv_writer import undefused
from shardwright.codecs.meshes import EXTENSIONS
from shardwright.codecs.text import is_file_or_pipe
from shardwright.commands.duplicates import TOLERANCE, require_tolerance
from shardwright.commands.reshaping.duplicates import duplicate_groups, one_of_each
from shardwright.commands.reshaping.inputs import column_named, table_with, tolerated
from shardwright.commands.reshaping.take import take_rows
from shardwright.engine.context import RunContext
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError, fails
from shardwright.model.options import require_whole
from shardwright.model.wording import counted
from shardwright.reading.expressions import Filter, parse_filter
from shardwright.reading.refs import ShardSet
from shardwright.sources.exclusion import UNKNOWN_EXCLUSION, ids_by_ending
from shardwright.sources.named_samples import SampleFinder, splits_by_id
from shardwright.sources.names import Spellings, composed
from shardwright.storage import Location, PathLike, locate

Ids = PathLike | Iterable[str]
"""A file of ids, the ids themselves, or a DataFrame with a column `id`."""

UNKNOWN_ID = FindingKind(
    "unknown-id",
    Severity.ERROR,
    "An id that was asked for is not in the dataset.",
    "Mend the id or take it out. With --on-error skip this is only a warning.",
    skippable=True,
)
NOTHING_SELECTED = FindingKind(
    "nothing-selected",
    Severity.ERROR,
    "No sample meets the selection.",
    "Loosen it. `shardwright stats` shows which values the dataset has.",
)
DUPLICATE_DROPPED = FindingKind(
    "duplicate-dropped",
    Severity.NOTE,
    "`--unique` left a sample out, because it keeps another of the same shape.",
    "If the two are not the same to you, lower --tolerance.",
)
FEWER_SAMPLES = FindingKind(
    "fewer-samples",
    Severity.WARNING,
    "`--take` asks for more samples than there are to choose from, so all are taken.",
    "If you expected more, check the other selectors.",
)


class KnownIds:
    """Recognises a table's samples by id or key, or by the name of a file that is named for one."""

    def __init__(self, table: pa.Table) -> None:
        self.ids: list[str] = table["id"].to_pylist()
        self._by_name = dict(zip(table["key"].to_pylist(), self.ids, strict=True))
        self._by_name |= zip(self.ids, self.ids, strict=True)
        self._spellings = Spellings(self._by_name)

    def resolve(self, text: str) -> str | None:
        found = self._spellings.find(text)
        if found is None:
            found = self._spellings.find(text := undefused(text))
        stem, _, extension = text.rpartition(".")
        if found is None and extension.lower() in ("npz", *EXTENSIONS):
            found = self._spellings.find(text := stem) or self._spellings.find(stem.rpartition("/")[2])
        return self._by_ending.get(composed(text)) if found is None else self._by_name[found]

    @cached_property
    def _by_ending(self) -> dict[str, str | None]:
        return ids_by_ending(self.ids)

    def missing(self, text: str) -> str:
        """The cause to report for an id that is not known."""
        other = self._spellings.lookalike(text)
        return "no sample has this id" + (f", but one has {other!r}" if other else "")


@dataclass(frozen=True)
class Selection:
    where: str | None = None
    ids: Ids | None = None
    take: int | None = None
    stratify: str | None = None
    exclude: Ids | None = None
    unique: bool = False
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        if self.take is not None:
            require_whole("take", self.take, least=1)
        elif self.stratify is not None:
            raise UsageError("--stratify says how --take chooses. Add --take N.")
        for option, ids in {"--ids": self.ids, "--exclude": self.exclude}.items():
            if (file := _file_of(ids)) and not is_file_or_pipe(file):
                raise UsageError(f"{option} {file} is not a file. Name a list with one id a line.")
        require_tolerance(self.tolerance)
        _ = self._filter  # A mistake in it should show before any work.

    @property
    def ids_file(self) -> Location | None:
        return _file_of(self.ids)

    @cached_property
    def _filter(self) -> Filter | None:
        return None if self.where is None else parse_filter(self.where)

    def rows(
        self, found: ShardSet, context: RunContext, *, seed: int, skips: bool
    ) -> tuple[pa.Table, list[Finding]]:
        """The chosen rows in stored order, and warnings. Raises `DataError`."""
        columns, labels = self._filter.names if self._filter else (), list(filter(None, [self.stratify]))
        table, findings = table_with(found, context, columns=columns, labels=labels)
        total, is_chosen = len(table), np.ones(len(table), bool)
        if self.ids is not None or self.exclude is not None:
            unknown = list[Finding]()
            if self.ids is not None:
                is_chosen &= _listed(self.ids, found, table, UNKNOWN_ID, unknown)
            if self.exclude is not None:
                is_chosen &= ~_listed(self.exclude, found, table, UNKNOWN_EXCLUSION, unknown)
            chosen = {
                name for column in ("id", "key") for name in table[column].filter(is_chosen).to_pylist()
            }
            findings = [*unknown, *(finding for finding in findings if finding.sample in chosen)]
        # A sample that cannot be judged is an error.
        if fails(findings := tolerated(findings, skips)):
            raise DataError(findings)
        table = table.filter(is_chosen & self._filter.mask(table) if self._filter else is_chosen)
        if not len(table):
            cause = f"none of its {counted(total, 'sample')} is selected"
            raise DataError([NOTHING_SELECTED.finding(cause, file=found.root), *findings])
        if self.unique:
            table = self._without_duplicates(found, table, context, findings)
        if self.take is not None:
            if self.take > len(table):
                cause = f"--take asks for {self.take:,}, and the choice is of {counted(len(table), 'sample')}"
                findings.append(FEWER_SAMPLES.finding(cause))
            strata = self.stratify and column_named(table, self.stratify, "--stratify")
            table = table.take(take_rows(table, int(self.take), strata, seed))
        return table, findings

    def _without_duplicates(
        self, found: ShardSet, table: pa.Table, context: RunContext, findings: list[Finding]
    ) -> pa.Table:
        groups, left_out = duplicate_groups(found, table, context, self.tolerance)
        is_kept, ids, splits = one_of_each(table, groups), table["id"].to_pylist(), table["split"].to_pylist()
        chosen, kept = set(ids), {groups[row]: row for row in np.flatnonzero(is_kept).tolist()}
        findings += [finding for finding in left_out if finding.sample in chosen]
        for row in np.flatnonzero(~is_kept).tolist():
            other = kept[groups[row]]
            findings.append(
                DUPLICATE_DROPPED.finding(f"{ids[other]} in {splits[other]} is kept", sample=ids[row])
            )
        return table.filter(is_kept)


def _file_of(ids: Ids | None) -> Location | None:
    return locate(ids) if isinstance(ids, str | os.PathLike | Location) else None


def _listed(
    ids: Ids, found: ShardSet, table: pa.Table, unknown: FindingKind, findings: list[Finding]
) -> NDArray[np.bool_]:
    """Which samples are named. Each name that is none of theirs is added to `findings`."""
    known, file = KnownIds(table), _file_of(ids)
    samples = list(zip(table["split"].to_pylist(), known.ids, strict=True))
    finder = SampleFinder(
        splits_by_id(samples),
        known.resolve,
        [found.root, *(shard.location for shard in found.shards)],
        {shard.name: shard.split for shard in found.shards},
        is_part=found.selection,
    )
    # A sample that is left out by mistake is not there to be noticed.
    named = finder.find(file or cast("Iterable[str]", ids), strict=unknown is UNKNOWN_EXCLUSION)
    findings += named.findings
    findings += [
        unknown.finding(at + known.missing(name), sample=name, file=file)
        for name, at in named.unknown.items()
    ]
    return np.array([sample in named.samples for sample in samples], bool)
