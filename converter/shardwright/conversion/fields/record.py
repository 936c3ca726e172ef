"""The record in OUT that says what a rechunked store is made from, and which of its files are ours."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest, xxh3_128_intdigest

from shardwright.conversion.fields.copying import ArrayCopy
from shardwright.formats.fields.problems import DAMAGED_FIELD_STORE
from shardwright.formats.fields.store import RECORD, FieldStore
from shardwright.formats.manifest import NEWER_RECORD, SCRATCH
from shardwright.storage import Location

_VERSION = 1


class Record(NamedTuple):
    fingerprint: str
    members: list[str]
    """The arrays and groups at the top of the store."""

    def write(self, out: Location) -> None:
        document = {"version": _VERSION} | self._asdict()
        (out / RECORD).write_bytes(json.dumps(document, indent=1).encode() + b"\n", out / SCRATCH)


def has_record(out: Location) -> bool:
    return (out / RECORD).info() is not None


def read_record(out: Location) -> Record:
    file = out / RECORD
    try:
        document = json.loads(file.read_bytes())
        if (version := document["version"]) > _VERSION:
            raise NEWER_RECORD.error(f"it has format version {version}, not {_VERSION}", file=file)
        return Record(document["fingerprint"], list(document["members"]))
    except (ValueError, TypeError, KeyError, RecursionError):
        remedy = "Choose another OUT, or delete this one."
        raise DAMAGED_FIELD_STORE.error("it cannot be read", file=file, remedy=remedy) from None


def fingerprint(source: FieldStore, copies: list[ArrayCopy]) -> str:
    """Differs if the source's files or the new shapes do. Without a listing, only metadata tells."""
    stamps = 0
    for copy in copies:
        with suppress(OSError):
            for name, info in (source.root / copy.path).walk() if source.root else ():
                stamps ^= xxh3_128_intdigest(ascii((copy.path, name, info.stamp)).encode())
    arrays = [(copy.path, copy.shapes[:3], str(copy.source.array.dtype)) for copy in copies]
    described = stamps, arrays, dict(source.group.attrs), source.grid.describe_times()
    return xxh3_128_hexdigest(ascii(described).encode())
