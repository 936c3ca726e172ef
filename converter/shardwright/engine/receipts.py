"""A task's proof that its shard is done, kept on disk so that a broken-off run goes on from there."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import xxhash

from shardwright.model.sample import SOURCE_ID
from shardwright.shards.manifest import MANIFEST_VERSION, RECORDS, SCRATCH, ShardRecord
from shardwright.storage import Location

RECEIPTS = f"{RECORDS}/receipts"
STAGED = f"{RECORDS}/staged"

_DIGEST_SIZE = 8


class Receipt(NamedTuple):
    record: ShardRecord
    rows: pa.Table
    staged: bool = False
    """Whether the shard waits in the staging folder rather than under its final name."""

    @property
    def ids(self) -> list[str]:
        ids: list[str] = self.rows["id"].to_pylist()
        return ids

    @property
    def source_ids(self) -> list[str]:
        """For each sample, the one that it is a part of, or else itself."""
        if SOURCE_ID not in self.rows.column_names:
            return self.ids
        return [whole or own for whole, own in zip(self.rows[SOURCE_ID].to_pylist(), self.ids, strict=True)]


def staged_file(out: Location, fingerprint: str) -> Location:
    return out / f"{STAGED}/{fingerprint}"


def write_receipt(out: Location, receipt: Receipt) -> None:
    head = {"version": MANIFEST_VERSION, "record": receipt.record.to_json(), "staged": receipt.staged}
    rows = receipt.rows.replace_schema_metadata({"receipt": json.dumps(head)})
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, rows.schema) as writer:
        writer.write_table(rows)
    body = stream.getvalue().to_pybytes()
    (out / f"{RECEIPTS}/{receipt.record.fingerprint}").write_bytes(
        xxhash.xxh3_64_digest(body) + body, out / SCRATCH
    )


def read_receipts(out: Location) -> Iterator[Receipt]:
    """Those that are sound and of a version that we know. Passing one over only costs a look at its shard."""
    for name, info in (out / RECEIPTS).children().items():
        data = (out / f"{RECEIPTS}/{name}").read_bytes() if info else b""
        digest, body = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
        if xxhash.xxh3_64_digest(body) != digest:
            continue
        rows = pa.ipc.open_stream(body).read_all()
        head = json.loads(rows.schema.metadata[b"receipt"])
        if head["version"] <= MANIFEST_VERSION:
            yield Receipt(
                ShardRecord.from_json(head["record"]), rows.replace_schema_metadata(), head["staged"]
            )
