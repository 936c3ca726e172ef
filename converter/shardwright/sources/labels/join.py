"""Which table labels a source's files, and what becomes of rows and files that lack each other."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.labels.metadata import LabelRows, Metadata, sample_json
from shardwright.sources.names import Spellings
from shardwright.storage import Location

UNMATCHED = FindingKind(
    "unmatched",
    Severity.NOTE,
    "Under `--join`, some rows of the table have no file, or some files have no row.",
    "If they should match, spell their ids alike.",
)
NEARLY_MATCHED = FindingKind(
    "nearly-matched",
    Severity.WARNING,
    "Under `--join`, a file has no row, but an unused row has nearly its id.",
    "Spell the id alike in both. Spreadsheets rewrite ids that look like numbers.",
)
NOTHING_MATCHED = FindingKind(
    "nothing-matched",
    Severity.ERROR,
    "No row of the table is for any file of the source.",
    "Check that this is the right table, and that its id column holds the files' names.",
)


class TableOptions(NamedTuple):
    file: Location | None = None
    """By default the source's own `metadata.csv`."""
    columns: tuple[str, ...] = ()
    join: str | None = None
    """`inner` keeps the files that have rows, and `left` all files. Without it, each needs the other."""
    is_wanted: bool = True
    """False where the source has read the table itself."""


class Joined(NamedTuple):
    metadata: Metadata
    """With a row for each sample that is kept, and no other."""
    left_out: set[str]


def join(metadata: Metadata, ids: Collection[str], how: str, table: Location) -> Joined:
    """`ids` are those of the source's samples, spelled as in the table where it has them."""
    unused = [name for name in metadata.rows if name not in ids]
    rowless = [name for name in ids if name not in metadata.rows]
    if ids and len(rowless) == len(ids):
        first = f"its first id is {unused[0]!r:.80}" if unused else "it has no rows"
        raise NOTHING_MATCHED.error(f"{first}, and the first file's id is {rowless[0]!r}", file=table)
    joined = Metadata(
        LabelRows({name: metadata.rows.texts[name] for name in ids if name in metadata.rows}),
        {name: problems for name, problems in metadata.problems.items() if name in ids},
        [one for one in metadata.findings if one.sample is None or one.sample in ids],
    )
    joined.findings += (one.located(file=table) for one in _findings(unused, rowless, how))
    if how == "inner":
        return Joined(joined, set(rowless))
    nulls = dict.fromkeys(_shared_labels(joined.rows.values()) if rowless else ())
    joined.rows.texts |= {name: sample_json(name, nulls) for name in rowless}
    return Joined(joined, set())


def _shared_labels(rows: Iterable[dict[str, object]]) -> list[str]:
    """The labels that every row has. An unreadable row has none, and does not count."""
    filled = filter(None, rows)
    shared = list(next(filled, ()))
    for row in filled:
        shared = [name for name in shared if name in row]
    return shared


def _findings(unused: list[str], rowless: list[str], how: str) -> Iterator[Finding]:
    if unused:
        yield UNMATCHED.finding(
            f"there is no sample for {counted(len(unused), 'row')}, such as {unused[0]!r:.80}"
        )
    if rowless:
        fate = "Those are left out" if how == "inner" else "Their labels are null"
        yield UNMATCHED.finding(
            f"there is no row for {counted(len(rowless), 'sample')}, such as {rowless[0]!r}. {fate}"
        )
    spellings = Spellings(unused)
    for name in rowless:
        if other := spellings.lookalike(name):
            yield NEARLY_MATCHED.finding(f"the table has no row for it, but one for {other!r}", sample=name)
