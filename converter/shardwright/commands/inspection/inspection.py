"""A dataset that is open for looking at."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from shardwright.commands.inspection import defects
from shardwright.commands.inspection.known_dataset import KnownDataset
from shardwright.commands.inspection.known_shard import KnownShard
from shardwright.commands.inspection.likeness import run_search
from shardwright.commands.inspection.loose_files import LooseFiles
from shardwright.commands.inspection.marks import Marks
from shardwright.commands.inspection.snapshot import Snapshot
from shardwright.commands.inspection.sweep import Advance, Sweep
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.progress import Reporter
from shardwright.reading import cache
from shardwright.reading.discovery import NO_SHARDS, Paths, find_shards, lone_folder, path_list
from shardwright.reading.index import Detail, ShardIndex, cached_index, remember, scan_index
from shardwright.reading.refs import ShardSet
from shardwright.reading.shards import ShardReader, scan_shard
from shardwright.shards.table import Row, shard_table
from shardwright.storage import PathLike, locate
from shardwright.stores.objects.stats import object_store_at

if TYPE_CHECKING:
    import pyarrow as pa

_FIRST_ROWS = 64


class Inspection:
    """Opens whatever `validate` opens, or mesh and cloud files. It reads no shard until asked to.

    `load` and `validate` take long. Run them in threads, and look at `snapshot()` whenever `revision` has
    grown. Damage is never raised: it is in the snapshot's findings.
    """

    def __init__(self, path: Paths) -> None:
        self._paths = path_list(path)
        if store := object_store_at(self._paths):
            raise UsageError(
                f"{store} is an object store, and holds no shards. See it with `shardwright stats`."
            )
        self._files, found = _find(self._paths)
        self.name = str(found.root)
        self.is_local = found.root.is_local
        self.holds_shards = self._files is None
        """False for mesh and cloud files."""
        self._dataset = KnownDataset(found, lambda ref: self._files or ShardReader(ref))
        self._preferred: str | None = None

    @property
    def paths(self) -> list[str]:
        """What was opened, as it was named."""
        return [str(path) for path in self._paths]

    @cached_property
    def marks(self) -> Marks:
        return Marks(self._dataset.found.root)

    @property
    def revision(self) -> int:
        """A number that grows whenever a new snapshot would differ from the last."""
        return self._dataset.revision

    def snapshot(self) -> Snapshot:
        return self._dataset.snapshot()

    def refresh(self) -> bool:
        """Look for shards that have come, gone or changed. If there are any, `load` has more to do."""
        return self.holds_shards and self._dataset.update(find_shards(self._paths))

    def prefer(self, shard: str | None) -> None:
        """Have a running scan, search or validation take this shard next."""
        self._preferred = shard

    def load_records(self) -> None:
        """The first step of `load`: list the samples that the manifest has. No shard is opened."""
        self._dataset.read_records()

    def load(
        self,
        *,
        measure: bool = False,
        reporter: Reporter | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        """List the samples with their labels, from the manifest or by a scan. Then `measure` their geometry.

        The shards of an unfinished dataset are not measured, since its manifest will bring their geometry.
        """
        self.load_records()
        stages = {"listing": Detail.LABELS}
        if measure and not self._dataset.found.journal:
            stages["measuring"] = Detail.GEOMETRY
        for stage, detail in stages.items():
            shards = [known for known in self._dataset.shards.values() if known.lacks(detail)]
            Sweep(stage, shards, reporter, cancel, lambda: self._preferred).run(partial(self._scan, detail))
        for known in list(self._dataset.shards.values()):
            if not known.is_searched and (stored := cache.load(known.ref, defects.CACHE_KIND)):
                with self._dataset.changing():
                    known.take_search(stored[0])

    def search_defects(
        self, *, reporter: Reporter | None = None, cancel: threading.Event | None = None
    ) -> None:
        """Read every shape, and add the columns that show flipped faces, crossings and stray vertices.

        What is found in a shard is cached, and `load` brings it back.
        """
        self.load_records()
        shards = [s for s in self._dataset.shards.values() if not (s.is_searched or s.ref.missing)]
        Sweep("searching", shards, reporter, cancel, lambda: self._preferred).run(self._search)

    def duplicates(
        self, *, reporter: Reporter | None = None, cancel: threading.Event | None = None
    ) -> pa.Table | None:
        """The rows of `shardwright.duplicates`, found in this process. None if it is cancelled."""
        from shardwright.commands.duplicates.search import find_duplicates

        return run_search(lambda jobs: find_duplicates([self._shard_set], jobs).table(), reporter, cancel)

    def similar(
        self,
        id: str,
        *,
        split: str | None = None,
        count: int = 50,
        reporter: Reporter | None = None,
        cancel: threading.Event | None = None,
    ) -> pa.Table | None:
        """The rows of `shardwright.similar`, found in this process. None if it is cancelled.

        `split` says which sample is meant, if several splits have the id.
        """
        from shardwright.commands.duplicates.search import find_similar

        return run_search(partial(find_similar, self._shard_set, id, count, split=split), reporter, cancel)

    def validate(
        self,
        shards: Collection[str] | None = None,
        *,
        reporter: Reporter | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Finding]:
        """Check the shards with these paths, or all, in this process. Returns the findings about them.

        Their samples are compared with those of every shard that has been validated so far.
        """
        from shardwright.checks.across import findings_across
        from shardwright.checks.names import numbering_findings

        dataset = self._dataset
        dataset.read_records()
        known = dataset.shards
        if unknown := [path for path in shards or () if path not in known]:
            raise UsageError(f"{self.name} has no shard {unknown[0]!r}.")
        chosen = [
            known[path] for path in (known if shards is None else shards) if not known[path].ref.missing
        ]
        Sweep("validating", chosen, reporter, cancel, lambda: self._preferred).run(self._check)
        across = findings_across([each.check for each in dataset.shards.values() if each.check])
        found = dataset.found
        if not found.journal and self.holds_shards:
            across += numbering_findings(found)
        is_whole = shards is None and not (found.selection or found.journal or (cancel and cancel.is_set()))
        if is_whole and found.manifest and found.manifest.points:
            from shardwright.stores.points.checks import check_point_store  # Zarr is slow to import.

            across += check_point_store(found.root, found.manifest, quick=False)
        with dataset.changing():
            dataset.across = across
        paths = set(shards or ())
        findings = dataset.snapshot(with_last_run=False).findings
        return [finding for finding in findings if shards is None or finding.file in paths]

    def close(self) -> None:
        self._dataset.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _shard_set(self) -> ShardSet:
        if not self.holds_shards:
            raise UsageError("Only shards can be searched by shape. Make them with `shardwright convert`.")
        return self._dataset.found

    def _search(self, known: KnownShard, advance: Advance) -> None:
        from shardwright.reading.shapes import may_hold_shape

        def in_shard() -> Iterator[tuple[Row, dict[str, bytearray]]]:
            # Damage is for a validation to report. The samples before it are still searched.
            with suppress(DataError):
                for sample in scan_shard(known.ref, read=may_hold_shape):
                    yield Row(sample.key, sample.key, sample.members, {}, {}), sample.data

        def samples() -> Iterator[tuple[str, dict[str, bytearray]]]:
            for row, files in self._files.samples(known.ref) if self._files else in_shard():
                advance(row)
                yield row.key, files

        self._scan(Detail.GEOMETRY, known, lambda row: advance(row._replace(members=())))
        found = defects.search(samples(), known.ref)
        cache.store(known.ref, defects.CACHE_KIND, found)
        with self._dataset.changing():
            known.take_search(found)

    def _scan(self, detail: Detail, known: KnownShard, advance: Advance) -> None:
        ref = known.ref

        def take_first(rows: Sequence[Row]) -> None:
            advance(rows[-1])
            # Show the first rows early. Each table is four times the last, so the cost stays linear.
            if known.detail is None and len(rows) >= max(_FIRST_ROWS, 4 * len(known.rows or ())):
                table = shard_table(rows, ref.split, ref.name)
                with self._dataset.changing():
                    known.rows = table if known.detail is None else known.rows

        if known.lacks(detail):
            if self._files:
                index = self._files.scan(ref, detail, advance)
            else:
                index = cached_index(ref, detail) or remember(scan_index(ref, detail, on_rows=take_first))
            with self._dataset.changing():
                known.take_scan(index)

    def _check(self, known: KnownShard, advance: Advance) -> None:
        from shardwright.checks.recorded import RecordedRows
        from shardwright.checks.shard_check import ShardOrder, check_shard

        if self._files:
            # Measuring a file reads all of it, so there is nothing else to check.
            self._scan(Detail.GEOMETRY, known, advance)
            with self._dataset.changing():
                known.found, known.is_checked = list(known.noticed), True
            return
        ref, measure = known.ref, known.lacks(Detail.GEOMETRY)
        rows: list[Row] = []
        found: list[Finding] = []

        def take_row(row: Row) -> None:
            advance(row)
            if measure:
                rows.append(row)

        def take_findings(findings: Sequence[Finding]) -> None:
            with self._dataset.changing():
                found.extend(findings)
                # Keep showing the last validation's findings until this one has found as many.
                known.found = max(known.found, found, key=len)

        recorded = (
            None if known.recorded is None else RecordedRows.of(known.recorded.select(["key", "members"]))
        )
        order = ShardOrder(ref, recorded)
        check = check_shard(order, measure=measure, on_sample=take_row, on_findings=take_findings)
        index = ShardIndex(ref, Detail.GEOMETRY, shard_table(rows, ref.split, ref.name))
        with self._dataset.changing():
            known.found, known.check, known.is_checked = found, check, True
            known.take_scan(index)


def _find(paths: list[PathLike]) -> tuple[LooseFiles | None, ShardSet]:
    if files := LooseFiles.named([locate(path) for path in paths]):
        return files, files.found
    found = find_shards(paths)
    if all(finding.code != NO_SHARDS.name for finding in found.findings):
        return None, found
    if (folder := lone_folder(paths)) and (loose := LooseFiles.in_folder(folder)).found.shards:
        return loose, loose.found
    raise DataError(found.findings)
