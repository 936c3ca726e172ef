"""The point store's part in a run: gathered before the shards, and brought level with them afterwards."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
import xxhash

from shardwright.engine.context import RunContext
from shardwright.engine.lease import Lease
from shardwright.engine.plan import Plan, PlannedShard
from shardwright.engine.recipe import Recipe
from shardwright.engine.samples import Samples
from shardwright.model.findings import DataError, Finding
from shardwright.model.schema import POINTS
from shardwright.reading.discovery import find_shards
from shardwright.shards.manifest import SCRATCH
from shardwright.sources.base import Entry
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.steps.pipeline.pipeline import Pipeline
from shardwright.storage import Location
from shardwright.stores.points import clouds
from shardwright.stores.points import format as store
from shardwright.stores.points.blocks import MARKS, Block, content_digest, fill, true_marks
from shardwright.stores.points.format import BLOCK_ROWS, ROOT_FILE, StoreRecord

_MOST_SAMPLES_NAMED = 20


class PointStore:
    def __init__(self, root: Location, context: RunContext, lease: Lease) -> None:
        self.root, self._context, self._lease = root, context, lease
        self._record = store.read_record(root) or StoreRecord(False, [])
        self._splits: dict[str, pa.Table] = {}
        self._files: dict[str, bytes] = {}
        self._wrong_blocks: dict[str, list[int]] = {}
        self._points = 0

    def gather(self, plan: Plan, samples: Samples) -> dict[str, Recipe]:
        """Store the clouds of the shards that are still to be built, and have their tasks read them here.

        A finished store stays as it is until the new shards are known to be sound.
        """
        recipe, recipes = samples.recipe, {}
        if self._record.finished or (reader := clouds.apart(recipe)) is None:
            return {}
        entries = [entry for shard in plan.unbuilt for entry in shard.entries if not entry.problems]
        sound = (
            (entry.id, len(c)) for entry in entries if (c := clouds.sound_cloud(reader, entry)) is not None
        )
        model, points = next(sound, ("", 0))
        if not points:
            return {}
        self._begin(f"{shard.split}/points" for shard in plan.shards)
        blocks = []
        for split in dict.fromkeys(shard.split for shard in plan.unbuilt):
            rows, places = _assign_rows([shard for shard in plan.shards if shard.split == split])
            for path, own in places.items():
                gathered = clouds.GatheredReader(reader, self.root, split, own)
                recipes[path] = replace(recipe, reader=gathered, pipeline=Pipeline())
            self._write(store.encode_bare_split(split, len(rows), points))
            marks = true_marks(self.root, split)
            for number in sorted({row // BLOCK_ROWS for own in places.values() for row in own.values()}):
                part = rows[number * BLOCK_ROWS : (number + 1) * BLOCK_ROWS]
                source = xxhash.xxh3_128_hexdigest(json.dumps([points, [e and e[:2] for e in part]]).encode())
                if number not in marks or marks[number].source != source:
                    load = partial(clouds.from_source, reader, part, points, model, recipe.skips)
                    blocks.append(Block(split, number, len(part), load, source))
        if blocks:
            # The shard tasks will run on the same cluster.
            fill(blocks, self.root, points, samples.session(max(len(blocks), len(plan.unbuilt)), entries))
        return recipes

    def expect(self, table: pa.Table) -> None:
        """Before the shards are published: if the store is going to change, mark it unfinished."""
        self._points = _one_size(table)
        self._splits = store.by_split(table)
        files = store.encode_all_but_clouds(self._splits, self._points)
        for split, rows in self._splits.items():
            marks, checksums = true_marks(self.root, split), store.recorded_checksums(rows)
            self._wrong_blocks[split] = [
                number
                for number, start in enumerate(range(0, len(rows), BLOCK_ROWS))
                if number not in marks
                or marks[number].content != content_digest(checksums[start : start + BLOCK_ROWS])
            ]
        self._files = {path: data for path, data in files.items() if not self._holds(path, data)}
        if self._files or any(self._wrong_blocks.values()):
            self._files[ROOT_FILE] = files[ROOT_FILE]
            self._begin(_arrays_of(files[ROOT_FILE]))

    def finish(self, table: pa.Table) -> None:
        """After the shards are published: take from them whatever the store lacks."""
        if not self._context.out.contains(self.root):
            owner = store.link_to(self._context.out, self.root).encode(errors="surrogateescape")
            if not self._holds(store.OWNER, owner):
                self._write({store.OWNER: owner})
        if not self._files:
            return
        if any(self._wrong_blocks.values()):
            self._fill_from_shards(table)
        self._lease.confirm()
        root_file = self._files.pop(ROOT_FILE)
        self._write(self._files)
        self._remove_stale(_arrays_of(root_file))
        self._write({ROOT_FILE: root_file})

    def _fill_from_shards(self, table: pa.Table) -> None:
        shards = Stored(find_shards(self._context.out).shards, table)
        catalog = stored_catalog([shards], [], members=[POINTS], measures=False)
        blocks = []
        for split, numbers in self._wrong_blocks.items():
            for number in numbers:
                part = catalog.splits[split][number * BLOCK_ROWS : (number + 1) * BLOCK_ROWS]
                load = partial(clouds.from_shards, catalog.reader, part, self._points)
                blocks.append(Block(split, number, len(part), load))
        fill(blocks, self.root, self._points, self._context.session(len(blocks)))

    def _remove_stale(self, arrays: list[str]) -> None:
        for array in set(self._record.arrays) - set(arrays):
            (self.root / array).remove_tree()
        for split in self._record.splits:
            count = -(-len(self._splits.get(split, ())) // BLOCK_ROWS)
            for name in (self.root / f"{split}/points/c").children():
                if name.isdecimal() and int(name) >= count:
                    (self.root / f"{split}/points/c/{name}").remove_tree()
            kept = {mark.name for mark in true_marks(self.root, split).values()}
            for name in (self.root / MARKS / split).children().keys() - kept:
                (self.root / MARKS / split / name).remove()
            if split not in self._splits:
                (self.root / split / ROOT_FILE).remove()
                (self.root / split).remove_if_empty()
                (self.root / MARKS / split).remove_if_empty()

    def _begin(self, arrays: Iterable[str]) -> None:
        self._record = StoreRecord(False, list(dict.fromkeys([*self._record.arrays, *arrays])))
        self._write({ROOT_FILE: self._record.encode()})

    def _holds(self, path: str, data: bytes) -> bool:
        try:
            return (self.root / path).read_bytes() == data
        except FileNotFoundError:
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


def _one_size(table: pa.Table) -> int:
    sizes = table["points"].to_pylist()
    [(usual, count)] = Counter(sizes).most_common(1)
    if not usual or len(store.recorded_checksums(table)) < count:
        raise clouds.UNEVEN_CLOUDS.error("the samples have no clouds")
    odd = [
        (sample, size) for sample, size in zip(table["id"].to_pylist(), sizes, strict=True) if size != usual
    ]
    findings: list[Finding] = [
        clouds.UNEVEN_CLOUDS.finding(
            f"it has {size or 0:,} points, and {count:,} of the {len(sizes):,} samples have {usual:,}",
            sample=sample,
        )
        for sample, size in odd[:_MOST_SAMPLES_NAMED]
    ]
    if findings:
        raise DataError(findings)
    return int(usual)
