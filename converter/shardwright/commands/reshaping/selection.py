"""Which samples `--ids`, `--where` and `--take` mean. They apply in that order."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardwright.codecs.csv_writer import undefused
from shardwright.codecs.meshes import EXTENSIONS
from shardwright.codecs.text import is_file_or_pipe
from shardwright.commands.reshaping.inputs import index_input, tolerated
from shardwright.commands.reshaping.take import take_rows
from shardwright.engine.context import RunContext
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError, fails
from shardwright.model.options import require_whole
from shardwright.model.wording import counted
from shardwright.reading.expressions import Filter, parse_filter
from shardwright.reading.index import Detail
from shardwright.reading.refs import ShardSet
from shardwright.reading.rows import holds_geometry
from shardwright.shards.table import GEOMETRY_TYPES, LABEL_PREFIX, label_names
from shardwright.sources.names import Spellings, composed
from shardwright.sources.splits.lists import read_ids
from shardwright.storage import Location, PathLike, locate

Ids = PathLike | Iterable[str]
"""A file of ids, or the ids themselves."""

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
FEWER_SAMPLES = FindingKind(
    "fewer-samples",
    Severity.WARNING,
    "`--take` asks for more samples than there are to choose from, so all are taken.",
    "If you expected more, check the other selectors.",
)

_FROM_HEADERS = {"id", "key", "split", "shard"}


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
        """Ids without their first folders, as a source's table may give them. None where two end alike."""
        endings: dict[str, str | None] = {}
        for name in self.ids:
            ending = composed(name)
            while ending := ending.partition("/")[2]:
                endings[ending] = name if endings.get(ending, name) == name else None
        return endings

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

    def __post_init__(self) -> None:
        if self.take is not None:
            require_whole("take", self.take, least=1)
        elif self.stratify is not None:
            raise UsageError("--stratify says how --take chooses. Add --take N.")
        if self.ids_file and not is_file_or_pipe(self.ids_file):
            raise UsageError(f"--ids {self.ids_file} is not a file. Name a list with one id a line.")
        _ = self._filter  # A mistake in it should show before any work.

    @property
    def ids_file(self) -> Location | None:
        return locate(self.ids) if isinstance(self.ids, str | os.PathLike | Location) else None

    @cached_property
    def _filter(self) -> Filter | None:
        return None if self.where is None else parse_filter(self.where)

    def rows(
        self, found: ShardSet, context: RunContext, *, seed: int, skips: bool
    ) -> tuple[pa.Table, list[Finding]]:
        """The chosen rows in stored order, and warnings. Raises `DataError`."""
        table, findings = self._table(found, context)
        total = len(table)
        if self.ids is not None:
            table, unknown = self._listed(table)
            chosen = {*table["id"].to_pylist(), *table["key"].to_pylist()}
            findings = [*unknown, *(finding for finding in findings if finding.sample in chosen)]
        findings = tolerated(findings, skips)
        if fails(findings):
            raise DataError(findings)
        if self._filter:
            table = table.filter(self._filter.mask(table))
        if not len(table):
            cause = f"none of its {counted(total, 'sample')} is selected"
            raise DataError([NOTHING_SELECTED.finding(cause, file=found.root), *findings])
        if self.take is not None:
            if self.take > len(table):
                cause = f"--take asks for {self.take:,}, and the choice is of {counted(len(table), 'sample')}"
                findings.append(FEWER_SAMPLES.finding(cause))
            table = table.take(take_rows(table, int(self.take), self._strata(table), seed))
        return table, findings

    def _table(self, found: ShardSet, context: RunContext) -> tuple[pa.Table, list[Finding]]:
        """As little is read as the selection needs. A sample that cannot be judged is an error."""
        names = set(self._filter.names if self._filter else ()) - _FROM_HEADERS
        if names & GEOMETRY_TYPES.keys():
            return index_input(found, Detail.GEOMETRY, context)
        if not names and self.stratify is None:
            return index_input(found, Detail.OFFSETS, context).table, []
        table, unreadable = index_input(found, Detail.LABELS, context)
        if self.stratify in GEOMETRY_TYPES and self.stratify not in label_names(table):
            return index_input(found, Detail.GEOMETRY, context)
        # A cached index may have findings about arrays too, which do not bear on this selection.
        return table, [finding for finding in unreadable if not holds_geometry(finding.member or "")]

    def _listed(self, table: pa.Table) -> tuple[pa.Table, list[Finding]]:
        known, file = KnownIds(table), self.ids_file
        findings: list[Finding] = []
        if file:
            lines, findings = read_ids(file, known.resolve, names=known.ids)
            asked = {name: f"line {line:,}: " for name, line in lines}
        else:
            assert isinstance(self.ids, Iterable)
            asked = {known.resolve(name) or name: "" for name in map(str, self.ids)}
        held = set(known.ids)
        findings += [
            UNKNOWN_ID.finding(line + known.missing(name), sample=name, file=file)
            for name, line in asked.items()
            if name not in held
        ]
        return table.filter(np.array([name in asked for name in known.ids], bool)), findings

    def _strata(self, table: pa.Table) -> str | None:
        if self.stratify is None:
            return None
        for column in (LABEL_PREFIX + self.stratify, self.stratify):
            if column in table.column_names and column != "members":
                return column
        labels = ", ".join(label_names(table)[:20]) or "none"
        raise UsageError(
            f"--stratify: there is no label or column {self.stratify!r}. The labels are: {labels}."
        )
