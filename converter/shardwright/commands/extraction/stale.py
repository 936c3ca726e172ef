"""Files of earlier extractions that are no part of this one. They may put a sample into two splits."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import NamedTuple

from shardwright.commands.extraction.paths import folders_of
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.storage import Location

STALE_FILES = FindingKind(
    "stale-extracted-files",
    Severity.WARNING,
    "OUT holds files of an earlier extraction that are no part of this one, so a sample that has gone may "
    "still be there, or one that has moved may be in two splits.",
    "Add --overwrite, which removes those that `extract` wrote and nobody has edited. Move the others away.",
)

_NAMED_FILES = 5


class Stale(NamedTuple):
    removed: list[str]
    kept: list[str]

    def warnings(self, out: Location) -> list[Finding]:
        if not self.kept:
            return []
        names = ", ".join(self.kept[:_NAMED_FILES]) + (", ..." if len(self.kept) > _NAMED_FILES else "")
        return [STALE_FILES.finding(f"it keeps {counted(len(self.kept), 'stale file')}: {names}", file=out)]

    def remove(self, out: Location) -> None:
        for path in self.removed:
            (out / path).remove()
        for folder in sorted(folders_of(self.removed), reverse=True):
            (out / folder).remove_if_empty()


def find_stale(
    out: Location, known: Iterable[str], wanted: Container[str], removable: Container[str]
) -> Stale:
    stale = Stale([], [])
    for path in known:
        if path not in wanted:
            (stale.removed if path in removable and out.contains(out / path) else stale.kept).append(path)
    return stale
