"""`--exclude`: samples that are left out unread. They keep their places, so other shards stay as they are."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial

from shardwright.codecs.meshes import EXTENSIONS
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import id_for
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.entries import MadeEntries
from shardwright.sources.named_samples import SampleFinder, splits_by_id
from shardwright.sources.names import Spellings, composed
from shardwright.sources.stored.reader import StoredReader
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
    ids = splits_by_id((split, entry.id) for split, entries in catalog.splits.items() for entry in entries)
    spellings, endings = Spellings(ids), cache(partial(ids_by_ending, ids))

    def resolve(text: str) -> str | None:
        stem, _, extension = text.rpartition(".")
        found = spellings.find(text) or spellings.find(id_for(text)) or spellings.find(stem)
        return found or endings().get(composed(stem if extension.lower() in ("npz", *EXTENSIONS) else text))

    is_source = not isinstance(catalog.reader, StoredReader)
    finder = SampleFinder(ids, resolve, catalog.inputs, is_source=is_source)
    samples, unknown, findings = finder.find(file, strict=True, encoding=encoding)
    catalog.findings += findings
    catalog.findings += [
        UNKNOWN_EXCLUSION.finding(f"{at}no sample has this id", sample=name, file=file)
        for name, at in unknown.items()
    ]
    catalog.splits = {
        split: MadeEntries(partial(_unless_named, samples, split), entries)
        for split, entries in catalog.splits.items()
    }


def ids_by_ending(ids: Iterable[str]) -> dict[str, str | None]:
    """Ids without their first folders, as a source's table may give them. None where two end alike."""
    endings: dict[str, str | None] = {}
    for name in ids:
        ending = composed(name)
        while ending := ending.partition("/")[2]:
            endings[ending] = name if endings.get(ending, name) == name else None
    return endings


def _unless_named(samples: set[tuple[str, str]], split: str, entry: Entry) -> Entry:
    if (split, entry.id) not in samples:
        return entry
    return entry._replace(stamp="", problems=(EXCLUDED.finding("--exclude names it", sample=entry.id),))
