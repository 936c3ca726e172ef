"""A shard against what the manifest says of it, down to the member that a flipped bit lies in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple, Self

import pyarrow as pa
from xxhash import xxh3_64_intdigest

from shardwright.checks.member_sets import EXTRA_MEMBER, MISSING_MEMBER
from shardwright.cluster.task import TaskMeter
from shardwright.codecs.arrow import valid_utf8
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.sample import MemberRecord
from shardwright.reading.refs import ShardRef
from shardwright.reading.rows import id_of
from shardwright.reading.shards import ShardReader, ShardSample
from shardwright.shards.archive import DAMAGED_SHARD
from shardwright.shards.content import StoredFile
from shardwright.shards.formats import WEBDATASET
from shardwright.shards.tar.writer import BLOCK, member_header

CHECKSUM_MISMATCH = FindingKind(
    "checksum-mismatch",
    Severity.ERROR,
    "A member or a shard does not have the bytes that the manifest or the MDS index recorded.",
    "Copy the shard again, or run the conversion again, which rebuilds only the damaged shards.",
)
MISSING_SAMPLE = FindingKind(
    "missing-sample",
    Severity.ERROR,
    "A sample that the manifest puts in a shard is not there.",
    CHECKSUM_MISMATCH.remedy,
)
UNLISTED_SAMPLE = FindingKind(
    "unlisted-sample",
    Severity.ERROR,
    "A shard holds a sample that the manifest does not put there.",
    CHECKSUM_MISMATCH.remedy,
)

RecordedMembers = dict[str, dict[str, MemberRecord]]
"""A shard's members by key and suffix, in stored order."""

_CHANGED = "its bytes do not match the checksum in the manifest"
_END_BYTES = 1 << 16
_FEW_CHANGES = 8


class RecordedRows(NamedTuple):
    """One shard's keys and members, packed to travel: a pickled slice would take the whole table along."""

    packed: bytes

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        output = pa.BufferOutputStream()
        with pa.ipc.new_stream(output, rows.schema) as writer:
            writer.write_table(rows)
        return cls(output.getvalue().to_pybytes())

    def table(self) -> pa.Table:
        return pa.ipc.open_stream(self.packed).read_all()

    def members(self) -> RecordedMembers:
        rows = self.table()
        return {
            key: {member["suffix"]: MemberRecord(**member) for member in members}
            for key, members in zip(rows["key"].to_pylist(), rows["members"].to_pylist(), strict=True)
        }


class Comparison:
    """Ticks off a shard's members as a scan meets them."""

    def __init__(self, recorded: RecordedMembers) -> None:
        self.recorded = recorded
        self._unseen = {key: set(members) for key, members in recorded.items()}
        self.moved = False
        """Whether a member lies elsewhere than recorded."""

    def sample(self, sample: ShardSample) -> Iterator[Finding]:
        key = valid_utf8(sample.key).decode()
        if key not in self.recorded:
            yield UNLISTED_SAMPLE.finding("the manifest does not put it in this shard")
            return
        for member in sample.members:
            record = self.recorded[key].get(valid_utf8(member.suffix).decode())
            if record is None:
                yield EXTRA_MEMBER.finding("the manifest does not list it", member=member.suffix)
                continue
            self._unseen[key].discard(record.suffix)
            self.moved |= member.offset != record.offset
            if member.size != record.size:
                cause = f"it has {member.size:,} bytes, and the manifest says {record.size:,}"
                yield CHECKSUM_MISMATCH.finding(cause, member=member.suffix)
            elif None not in (member.xxh3, record.xxh3) and member.xxh3 != record.xxh3:
                yield CHECKSUM_MISMATCH.finding(_CHANGED, member=member.suffix)

    def unseen(self) -> Iterator[Finding]:
        for key, suffixes in self._unseen.items():
            if len(suffixes) == len(self.recorded[key]):
                yield MISSING_SAMPLE.finding("the manifest lists it, but it was not found", sample=id_of(key))
                continue
            for suffix in sorted(suffixes):
                cause = "it is missing, though the manifest lists it"
                yield MISSING_MEMBER.finding(cause, sample=id_of(key), member=suffix)


def trace_damage(shard: ShardRef, recorded: RecordedMembers, *, quick: bool) -> list[Finding]:
    """Visit every recorded place of a shard that has the recorded size. No damaged header stops this.

    Nothing is returned if most places differ: then the shard was written anew, and places say nothing.
    """
    try:
        findings = list(_tar_framing(shard, recorded)) if shard.format == WEBDATASET else []
        findings += [] if quick else _changed_members(shard, recorded)
    except DataError:
        return []
    places = {(finding.sample, finding.member) for finding in findings}
    return findings if len(places) <= max(_FEW_CHANGES, sum(map(len, recorded.values())) // 2) else []


def _changed_members(shard: ShardRef, recorded: RecordedMembers) -> Iterator[Finding]:
    meter = TaskMeter()
    with ShardReader(shard) as reader:
        for key, members in recorded.items():
            meter.advance()
            for record in sorted(members.values(), key=lambda record: record.offset):
                try:
                    file = reader.read(key, [record], verify=False)[record.suffix]
                except DataError:  # The scan has told why an MDS sample cannot be taken apart.
                    continue
                if record.xxh3 not in (None, xxh3_64_intdigest(file)):
                    yield CHECKSUM_MISMATCH.finding(_CHANGED, sample=id_of(key), member=record.suffix)


def _tar_framing(shard: ShardRef, recorded: RecordedMembers) -> Iterator[Finding]:
    """Headers, padding and the end: all of them follow from the members' names and sizes."""
    with closing(StoredFile(shard.location)) as file:

        def changed(offset: int, expected: bytes, part: str, **place: str) -> Iterator[Finding]:
            stored = file.read(offset, len(expected))
            if stored != expected:
                first = next(
                    (n for n, pair in enumerate(zip(stored, expected, strict=False)) if pair[0] != pair[1]), 0
                )
                cause = f"{part} has changed at byte {offset + first:,}"
                yield DAMAGED_SHARD.finding(cause, remedy=CHECKSUM_MISMATCH.remedy, **place)

        end = 0
        for key, members in recorded.items():
            for suffix, offset, size, _ in members.values():
                header, padding = member_header(f"{key}.{suffix}", size), bytes(-size % BLOCK)
                place = {"sample": id_of(key), "member": suffix}
                yield from changed(max(0, offset - len(header)), header, "its tar header", **place)
                yield from changed(offset + size, padding, "the padding after it", **place)
                end = offset + size + len(padding)
        yield from changed(end, bytes(max(0, min(file.size - end, _END_BYTES))), "the end marker")
