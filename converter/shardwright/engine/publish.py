"""The steps that change what readers see. A kill between any two leaves a state that a rerun finishes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import xxhash

from shardwright._version import __version__
from shardwright.engine.guards import FOREIGN_FILE
from shardwright.engine.output_state import PREVIOUS_TABLE, OutputState
from shardwright.engine.plan import Plan
from shardwright.engine.receipts import RECEIPTS, STAGED, Receipt, staged_file
from shardwright.shards.manifest import JOURNAL, MANIFEST, SCRATCH, TABLE, Journal, Manifest, ShardRecord
from shardwright.shards.shard_format import ShardFormat
from shardwright.shards.table import encode_table
from shardwright.storage import Location


class Publisher:
    def __init__(self, out: Location, shard_format: ShardFormat, output_state: OutputState) -> None:
        self._out, self._format, self._output_state = out, shard_format, output_state
        self._claimed = set(output_state.journal.shards if output_state.journal else ())
        self._was_finished = not output_state.unfinished
        self._readers_disturbed = False

    def learn(self, output_state: OutputState) -> None:
        """Go on from a later look at the folder."""
        self._output_state = output_state

    def begin(self, plan: Plan) -> None:
        """Mark the dataset unfinished, and claim the names that tasks will publish under."""
        (self._out / SCRATCH).remove_tree()
        wanted = {shard.fingerprint for shard in plan.shards}
        for name in (self._out / STAGED).children():
            if name not in wanted and f"{STAGED}/{name}" != PREVIOUS_TABLE:
                (self._out / f"{STAGED}/{name}").remove()
        claims = [] if plan.stages else [shard.path for shard in plan.unbuilt]
        self._readers_disturbed |= bool(claims)
        self._write_journal(claims, manifest_holds=plan.stages and self._output_state.manifest_holds)

    def back_out(self) -> None:
        """After a refusal, leave a dataset that was finished and has not been touched as finished."""
        if self._was_finished and not self._readers_disturbed:
            (self._out / JOURNAL).remove()
        (self._out / SCRATCH).remove_tree()

    def finish(
        self, plan: Plan, receipts: list[Receipt], table: pa.Table, fields: dict[str, Any], *, overwrite: bool
    ) -> list[str]:
        """Swap the staged shards in and write the records. Returns the paths that were removed."""
        indexes = self._format.index_files([receipt.record for receipt in receipts])
        changed_indexes = {
            path: data for path, data in indexes.items() if not self._holds(path, data, overwrite)
        }
        stale = [path for path in plan.stale if path not in indexes]
        staged = [receipt.record.path for receipt in receipts if receipt.staged]
        old = self._output_state.manifest

        def manifest_of(shards: list[ShardRecord], table_xxh3: str) -> Manifest:
            named = {"format": self._format.name, "writer": f"shardwright {__version__}", **fields}
            return Manifest(
                shards=shards, table_xxh3=table_xxh3, indexes=sorted(indexes), emptied=plan.emptied, **named
            )

        records_stand = self._output_state.recorded and all(
            r is self._output_state.recorded.get(r.record.path) for r in receipts
        )
        same = old and records_stand and old == manifest_of([r.record for r in receipts], old.table_xxh3)
        if not same or stale or changed_indexes or self._output_state.unfinished:
            self._readers_disturbed = True
            self._write_journal([*staged, *changed_indexes], manifest_holds=False)
            # All the old go before any new comes, so that the two are never seen together.
            for path in (*changed_indexes, *stale, *staged):
                (self._out / path).remove()
            shards = [self._move_in(r.record) if r.staged else r.record for r in receipts]
            for path, data in changed_indexes.items():
                self._write(path, data)
            self._write(MANIFEST, manifest_of(shards, self._write_table(table)).encode())
        self._tidy(stale)
        return stale

    def _holds(self, path: str, data: bytes, overwrite: bool) -> bool:
        if path not in self._output_state.files:
            return False
        if (self._out / path).read_bytes() == data:
            return True
        if path not in self._output_state.ours and not overwrite:
            raise FOREIGN_FILE.error("it is the index of other shards", file=self._out / path)
        return False

    def _move_in(self, record: ShardRecord) -> ShardRecord:
        final = self._out / record.path
        staged_file(self._out, record.fingerprint).move_to(final)
        info = final.info()
        return replace(record, stamp=info.stamp if info else "")

    def _write_table(self, table: pa.Table) -> str:
        data = encode_table(table)
        old, manifest = self._out / TABLE, self._output_state.manifest
        if manifest and old.info() and xxhash.xxh3_64_hexdigest(old.read_bytes()) == manifest.table_xxh3:
            old.move_to(self._out / PREVIOUS_TABLE)
        self._write(TABLE, data)
        return xxhash.xxh3_64_hexdigest(data)

    def _tidy(self, removed: Iterable[str]) -> None:
        for folder in (STAGED, RECEIPTS, SCRATCH):
            (self._out / folder).remove_tree()
        for parent in {(self._out / path).parent for path in (*removed, *self._claimed)}:
            parent.remove_if_empty()
        (self._out / JOURNAL).remove()

    def _write_journal(self, claims: Iterable[str], *, manifest_holds: bool) -> None:
        self._claimed.update(claims)
        self._write(JOURNAL, Journal(self._format.name, sorted(self._claimed), manifest_holds).encode())

    def _write(self, path: str, data: bytes) -> None:
        (self._out / path).write_bytes(data, self._out / SCRATCH)
