"""Samples from Python, encoded into temporary tars: a generator runs once, and a task may run twice."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.codecs.members import UNENCODABLE, encode_member, is_member_name
from shardwright.codecs.npy import member_size
from shardwright.engine.prepare import NO_MEMBERS, checksum
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, is_skippable
from shardwright.model.sample import Member, MemberRecord, Sample, key_for
from shardwright.reading.decoding import KEY, URL
from shardwright.reading.refs import ShardRef
from shardwright.reading.rows import id_of
from shardwright.shards.formats import WEBDATASET
from shardwright.shards.manifest import RECORDS
from shardwright.shards.table import Row, shard_table
from shardwright.shards.tar.writer import TarFormat
from shardwright.storage import Location

SPOOL = f"{RECORDS}/spool"
NO_KEY = ""
"""In a spool's table, until the sample's place among all the others is known."""

BAD_SAMPLE = FindingKind(
    "bad-sample",
    Severity.ERROR,
    "A sample given to `write_dataset` is not a dict, or its `__key__` is not a text or an integer.",
    'Give dicts such as {"__key__": "a", "pcd.npy": points, "json": labels}.',
    skippable=True,
)

_BYTES_A_FILE = 256_000_000
_SAMPLES_A_FILE = 10_000


class CallersError(Exception):
    """Carries an `OSError` of the caller's own code past the handlers that would blame the output for it."""


class Spooled(NamedTuple):
    shard: ShardRef
    table: pa.Table
    problems: dict[int, tuple[Finding, ...]]
    """By row."""
    origins: set[str]
    """The shards that the samples say they were read from."""


def spool(samples: Iterable[Any], root: Location, split: str, skips: bool) -> list[Spooled]:
    """Unless `skips`, the first bad sample raises `DataError`, since the rest may take hours to make."""
    left = _guarded(samples)
    return [_spool_file(chain([first], left), root, split, skips) for first in left]


def _guarded(samples: Iterable[Any]) -> Iterator[Any]:
    try:
        # Not `yield from`, which would close the caller's generator along with this one.
        for sample in samples:  # noqa: UP028
            yield sample
    except OSError as error:
        raise CallersError(error) from None


def _spool_file(samples: Iterator[Any], root: Location, split: str, skips: bool) -> Spooled:
    # A name for each attempt, because a task that runs twice need not make the same samples.
    name = f"{SPOOL}/{os.urandom(12).hex()}.tar"
    keys: list[str] = []
    checksums: dict[int, list[int]] = {}
    problems: dict[int, tuple[Finding, ...]] = {}
    origins, size = set[str](), 0
    with (root / name).create() as sink, closing(TarFormat().writer(sink.write, root)) as writer:
        for row, sample in enumerate(samples):
            keys.append(NO_KEY)
            try:
                keys[row] = _key(sample)
                members = _members(sample)
            except DataError as error:
                if not (skips and all(map(is_skippable, error.findings))):
                    raise error.located(sample=id_of(keys[row]) or None) from error.__cause__
                problems[row] = error.findings
            else:
                writer.add(Sample("", str(row), members))
                if isinstance(url := sample.get(URL), str):
                    origins.add(url)
                checksums[row] = list(map(checksum, members.values()))
                size += sum(map(member_size, members.values()))
            if size >= _BYTES_A_FILE or len(keys) >= _SAMPLES_A_FILE:
                break
        places = dict(zip(checksums, writer.finish().members, strict=True))
        sink.commit()

    def records(row: int) -> list[MemberRecord]:
        return [
            place._replace(xxh3=checksums[row][number]) for number, place in enumerate(places.get(row, ()))
        ]

    rows = [Row(id_of(key), key, records(row), {}, {}) for row, key in enumerate(keys)]
    shard = ShardRef(root / name, name, split, WEBDATASET, *((root / name).info() or (0, "")))
    return Spooled(shard, shard_table(rows, split, name), problems, origins)


def _key(sample: Any) -> str:
    if not isinstance(sample, Mapping):
        raise BAD_SAMPLE.error(f"a sample is a {type(sample).__name__}, not a dict")
    key = sample.get(KEY)
    if key is None:
        return NO_KEY
    if isinstance(key, bool) or not isinstance(key, str | Integral) or key == "":
        raise BAD_SAMPLE.error(f"a sample has the key {key!r:.60}")
    return str(key) if _is_safe(str(key)) else key_for(str(key))


def _is_safe(key: str) -> bool:
    """Whether readers take it for one key, and `tar -x` keeps it in its folder. Such a key stays as it is."""
    *folders, name = key.removeprefix("./").split("/")
    is_plain = key.isprintable() and "\\" not in key and not key.startswith("__")
    return is_plain and bool(name) and "." not in name and not {"", ".", ".."} & set(folders)


def _members(sample: Mapping[Any, Any]) -> dict[str, Member]:
    members = {}
    for suffix, value in sample.items():
        if value is None or (isinstance(suffix, str) and suffix.startswith("__") and suffix.endswith("__")):
            continue
        if not is_member_name(suffix):
            raise UNENCODABLE.error(f"{suffix!r:.60} cannot be the end of a file's name")
        members[suffix] = encode_member(suffix, value)
    if not members:
        raise NO_MEMBERS.error("it has no members", remedy="Give it one, or leave it out.")
    return members
