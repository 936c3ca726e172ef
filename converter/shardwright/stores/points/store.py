"""The point store's part in a run: it is filled before the shards if it can be, and completed after."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath

import pyarrow as pa
import xxhash

from shardwright.engine.context import RunContext
from shardwright.engine.lease import Lease
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.recipe import Recipe
from shardwright.engine.samples import Samples
from shardwright.model.findings import Finding
from shardwright.reading.discovery import find_shards
from shardwright.shards.manifest import SCRATCH, ShardRecord
from shardwright.sources.base import Entry
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.reader import StoredReader
from shardwright.steps.pipeline.pipeline import Pipeline
from shardwright.storage import Location
from shardwright.stores.points import clouds
from shardwright.stores.points import format as store
from shardwright.stores.points.blocks import MARKS, Block, fill, true_marks
from shardwright.stores.points.contents import SplitContents, contents_of, with_attributes
from shardwright.stores.points.format import ROOT_FILE, StoreRecord
from shardwright.stores.points.layout import CLOUDS, Layout, PointArray, Span, recorded_checksums


class PointStore:
    def __init__(self, root: Location, context: RunContext, lease: Lease) -> None:
        self.root, self._context, self._lease = root, context, lease
        self._record = store.read_record(root) or StoreRecord(False, [])
        self._splits: dict[str, SplitContents] = {}
        self._files: dict[str, bytes] = {}
        self._small_files: set[str] = set()
        self._wrong_blocks: list[tuple[str, PointArray, Span, str]] = []

    def gather(self, plan: Plan, samples: Samples) -> dict[str, Recipe]:
        """Store the clouds of the shards that are still to be built, and have their tasks read them here.

        A finished store stays as it is until the new shards are known to be sound.
        """
        recipe, recipes = samples.recipe, {}
        if self._record.finished or (reader := clouds.apart(recipe)) is None:
            return {}
        entries = [entry for shard in plan.unbuilt for entry in shard.entries if not entry.problems]
        sound = (clouds.sound_cloud(reader, entry) for entry in entries)
        points = next((len(cloud) for cloud in sound if cloud is not None), 0)
        if not points:
            return {}
        self._begin(f"{shard.split}/points" for shard in plan.shards)
        blocks, cut = [], Layout.of([points], is_even=True).cut
        for split in dict.fromkeys(shard.split for shard in plan.unbuilt):
            rows, places = _assign_rows([shard for shard in plan.shards if shard.split == split])
            for path, own in places.items():
                gathered = clouds.GatheredReader(reader, self.root, split, own)
                recipes[path] = replace(recipe, reader=gathered, pipeline=Pipeline())
            self._write(store.encode_bare_split(split, len(rows), cut))
            marks = true_marks(self.root, split, CLOUDS, cut)
            for number in sorted({row // cut.block_rows for own in places.values() for row in own.values()}):
                part = rows[number * cut.block_rows : (number + 1) * cut.block_rows]
                source = xxhash.xxh3_128_hexdigest(json.dumps([points, [e and e[:2] for e in part]]).encode())
                if number not in marks or marks[number].source != source:
                    load = partial(clouds.from_source, reader, part, points)
                    blocks.append(Block(split, CLOUDS, cut, number, len(part), load, source))
        if blocks:
            # The shard tasks will run on the same cluster.
            fill(blocks, self.root, samples.session(max(len(blocks), len(plan.unbuilt)), entries))
        return recipes

    def expect(self, table: pa.Table, shards: Sequence[ShardRecord]) -> list[Finding]:
        """Before the shards are published: if the store is going to change, mark it unfinished."""
        notes = []
        for split, bare in contents_of(table).items():
            contents, left_out = with_attributes(bare, split, shards)
            self._splits[split], layout = contents, contents.layout
            notes += left_out
            for array in contents.arrays:
                marks = true_marks(self.root, split, array, layout.cut)
                checksums = recorded_checksums(contents.rows, array.member)
                for span in layout.spans():
                    digest = layout.digest(span, checksums)
                    if span.number not in marks or marks[span.number].content != digest:
                        self._wrong_blocks.append((split, array, span, digest))
        files = store.encode_all_but_blocks(self._splits)
        self._files = {path: data for path, data in files.items() if not self._holds(path, data)}
        if self._files or self._wrong_blocks:
            self._files[ROOT_FILE], self._small_files = files[ROOT_FILE], set(files)
            self._begin(_arrays_of(files[ROOT_FILE]))
        return notes

    def finish(self, table: pa.Table) -> None:
        """After the shards are published: take from them whatever the store lacks."""
        if not self._context.out.contains(self.root):
            owner = store.link_to(self._context.out, self.root).encode(errors="surrogateescape")
            if not self._holds(store.OWNER, owner):
                self._write({store.OWNER: owner})
        if not self._files:
            return
        self._lease.confirm()
        self._remove_stale_files()
        if self._wrong_blocks:
            self._fill_from_shards(table)
        self._lease.confirm()
        root_file = self._files.pop(ROOT_FILE)
        self._write(self._files)
        self._remove_stale_records()
        self._write({ROOT_FILE: root_file})

    def _fill_from_shards(self, table: pa.Table) -> None:
        shards = Stored(find_shards(self._context.out).shards, table)
        catalog = stored_catalog([shards], [], measures=False)
        assert isinstance(catalog.reader, StoredReader)
        blocks = []
        for split, array, span, digest in self._wrong_blocks:
            layout, reader = self._splits[split].layout, replace(catalog.reader, members=(array.member,))
            entries, sizes = catalog.splits[split][span.samples], layout.sizes[span.samples].tolist()
            load = partial(clouds.from_shards, reader, entries, sizes, array, layout.cut, span)
            blocks.append(Block(split, array, layout.cut, span.number, span.rows, load, content=digest))
        fill(blocks, self.root, self._context.session(len(blocks)))

    def _remove_stale_files(self) -> None:
        """This comes before the writing, since an old file may stand where a new folder belongs."""
        needed = set(self._small_files)
        for split, contents in self._splits.items():
            numbers = [span.number for span in contents.layout.spans()]
            needed |= {f"{split}/{contents.layout.cut.file(a, n)}" for a in contents.arrays for n in numbers}
        folders = {str(folder) for path in needed for folder in PurePosixPath(path).parents}
        for array in self._record.arrays:
            if array not in folders:
                (self.root / array).remove_tree()
                continue
            for path in {f"{array}/{path}" for path, _ in (self.root / array).walk()} - needed:
                (self.root / path).remove()
                for folder in takewhile(
                    lambda one: one not in folders, map(str, PurePosixPath(path).parents)
                ):
                    (self.root / folder).remove_if_empty()

    def _remove_stale_records(self) -> None:
        for split in self._record.splits:
            kept = set[str]()
            if contents := self._splits.get(split):
                marks = (
                    true_marks(self.root, split, array, contents.layout.cut) for array in contents.arrays
                )
                kept = {mark.name for own in marks for mark in own.values()}
            for name in (self.root / MARKS / split).children().keys() - kept:
                (self.root / MARKS / split / name).remove()
            if not contents:
                (self.root / split / ROOT_FILE).remove()
                (self.root / split).remove_if_empty()
                (self.root / MARKS / split).remove_if_empty()

    def _begin(self, arrays: Iterable[str]) -> None:
        self._record = StoreRecord(False, list(dict.fromkeys([*self._record.arrays, *arrays])))
        self._write({ROOT_FILE: self._record.encode()})

    def _holds(self, path: str, data: bytes) -> bool:
        try:
            return (self.root / path).read_bytes() == data
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return False

    def _write(self, files: Mapping[str, bytes]) -> None:
        for path, data in files.items():
            (self.root / path).write_bytes(data, self.root / SCRATCH)


def _assign_rows(shards: list[PlannedShard]) -> tuple[list[Entry | None], dict[str, dict[str, int]]]:
    """A split's entries by row, and for each unbuilt shard the rows of its samples."""
    rows, places = list[Entry | None](), {}
    for shard in shards:
        entries = {entry.id: entry for entry in shard.entries if not entry.problems}
        if shard.receipt:
            rows += map(entries.get, shard.receipt.ids)
        else:
            places[shard.path] = {sample: row for row, sample in enumerate(entries, len(rows))}
            rows += entries.values()
    return rows, places


def _arrays_of(root_file: bytes) -> list[str]:
    return list(json.loads(root_file)["attributes"]["shardwright"]["arrays"])
