"""`--exclude`: samples that are left out unread. They keep their places, so other shards stay as they are."""

from __future__ import annotations

from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import id_for
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.entries import change_entries
from shardwright.sources.names import Spellings
from shardwright.sources.splits.lists import read_ids
from shardwright.storage import Location

EXCLUDED = FindingKind(
    "excluded",
    Severity.NOTE,
    "`--exclude` names a sample, so it is in no shard.",
    "To have it back, take it out of the list.",
)
UNKNOWN_EXCLUSION = FindingKind(
    "unknown-exclusion",
    Severity.WARNING,
    "`--exclude` names an id that the source does not have.",
    "Mend the id if it is misspelt, or the sample that was meant stays in.",
)


def exclude(catalog: Catalog, file: Location, encoding: str | None) -> None:
    if file.info() is None:
        raise UsageError(f"--exclude {file} is not a file. Name a list with one id a line.")
    ids = dict.fromkeys(entry.id for entries in catalog.splits.values() for entry in entries)
    spellings = Spellings(ids)

    def resolve(text: str) -> str | None:
        return spellings.find(text) or spellings.find(id_for(text)) or spellings.find(text.rpartition(".")[0])

    lines, findings = read_ids(file, resolve, encoding=encoding, names=ids)
    listed = dict(lines)
    catalog.findings += findings
    catalog.findings += [
        UNKNOWN_EXCLUSION.finding(f"line {line:,}: no sample has this id", sample=name, file=file)
        for name, line in listed.items()
        if name not in ids
    ]
    change_entries(catalog, lambda entry: _excluded(entry) if entry.id in listed else entry)


def _excluded(entry: Entry) -> Entry:
    return entry._replace(stamp="", problems=(EXCLUDED.finding("--exclude names it", sample=entry.id),))
