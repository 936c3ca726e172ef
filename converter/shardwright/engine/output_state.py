"""What OUT holds before a run: its files, and what our records say of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from shardwright.engine.receipts import STAGED, Receipt, read_receipts
from shardwright.model.findings import DataError
from shardwright.shards.manifest import (
    DAMAGED_RECORD,
    JOURNAL,
    TABLE,
    Journal,
    Manifest,
    read_journal,
    read_manifest,
)
from shardwright.shards.table import read_table
from shardwright.storage import BROKEN, FileInfo, Location

PREVIOUS_TABLE = f"{STAGED}/previous.parquet"
"""Where the old table lies between the writing of a new table and of its manifest."""

_Record = TypeVar("_Record")


@dataclass(frozen=True)
class OutputState:
    manifest: Manifest | None
    journal: Journal | None
    unfinished: bool
    recorded: dict[str, Receipt]
    """The manifest's shards with their rows, by path. Empty if the table is lost."""
    receipts: dict[str, Receipt]
    """What unfinished runs built, by fingerprint."""
    files: dict[str, FileInfo]
    """The files in the split folders and the staging folder, by path."""

    @cached_property
    def ours(self) -> set[str]:
        """The paths that we may replace or delete."""
        paths = {receipt.record.path for receipt in self.receipts.values() if not receipt.staged}
        return paths | _recorded_paths(self.manifest, self.journal)

    @property
    def manifest_holds(self) -> bool:
        """Whether readers can still trust the manifest."""
        return self.manifest is not None and (
            self.journal.manifest_holds if self.journal else not self.unfinished
        )

    @cached_property
    def published(self) -> list[Receipt]:
        """The shards that lie under final names."""
        receipts = (*self.recorded.values(), *self.receipts.values())
        return [one for one in receipts if not one.staged and one.record.path in self.files]

    def built(self, path: str, fingerprint: str) -> list[Receipt]:
        """The receipts for this very shard whose file has not been touched since."""
        found = []
        for receipt in filter(None, [self.recorded.get(path), self.receipts.get(fingerprint)]):
            record = receipt.record
            info = self.files.get(f"{STAGED}/{fingerprint}" if receipt.staged else path)
            if (
                (record.path, record.fingerprint) == (path, fingerprint)
                and info
                and info.stamp == record.stamp
            ):
                found.append(receipt)
        return found


def survey(out: Location, splits: Iterable[str]) -> OutputState:
    manifest, journal = unless_damaged(read_manifest, out), unless_damaged(read_journal, out)
    receipts = {receipt.record.fingerprint: receipt for receipt in read_receipts(out)}
    paths = _recorded_paths(manifest, journal) | {receipt.record.path for receipt in receipts.values()}
    folders = {STAGED, *splits, *(path.rpartition("/")[0] for path in paths if "/" in path)}
    files = {
        f"{folder}/{name}": info
        for folder in folders
        for name, info in (out / folder).children().items()
        if info and info != BROKEN
    }
    recorded = _with_rows(out, manifest) if manifest else {}
    return OutputState(manifest, journal, (out / JOURNAL).info() is not None, recorded, receipts, files)


def _recorded_paths(manifest: Manifest | None, journal: Journal | None) -> set[str]:
    paths = set(journal.shards if journal else ())
    if manifest:
        paths.update(manifest.indexes, (shard.path for shard in manifest.shards))
    return paths


def unless_damaged(read: Callable[[Location], _Record | None], out: Location) -> _Record | None:
    """A damaged record counts as lost: the shards are then verified against the source."""
    try:
        return read(out)
    except DataError as error:
        if error.findings[0].code != DAMAGED_RECORD.name:
            raise
        return None


def _with_rows(out: Location, manifest: Manifest) -> dict[str, Receipt]:
    for name in (TABLE, PREVIOUS_TABLE):
        with suppress(DataError):
            table = read_table(out, manifest, name=name, in_pieces=True)
            if len(table) == manifest.samples:
                recorded, start = {}, 0
                for shard in manifest.shards:
                    # In one piece, as a task gives them, so that they are written as the same bytes.
                    recorded[shard.path] = Receipt(shard, table.slice(start, shard.samples).combine_chunks())
                    start += shard.samples
                return recorded
    return {}
