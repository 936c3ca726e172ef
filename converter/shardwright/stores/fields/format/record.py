"""The record of a rechunked store: what it was made from, and which of its arrays are ours."""

from __future__ import annotations

import json
from typing import NamedTuple

from shardwright.shards.manifest import FIELDS, NEWER_RECORD, SCRATCH
from shardwright.storage import Location, stays_inside
from shardwright.stores.fields.format.problems import DAMAGED_FIELD_STORE

_VERSION = 1


class RechunkRecord(NamedTuple):
    fingerprint: str
    arrays: list[str]
    """By path. None of their chunks is left out, and the root group is written after them."""
    groups: list[str]

    def write(self, out: Location) -> None:
        document = {"version": _VERSION} | self._asdict()
        (out / FIELDS).write_bytes(json.dumps(document, indent=1).encode() + b"\n", out / SCRATCH)


def has_record(root: Location) -> bool:
    return (root / FIELDS).peek() is not None


def read_record(root: Location) -> RechunkRecord:
    file = root / FIELDS
    try:
        document = json.loads(file.read_bytes())
        if (version := document["version"]) > _VERSION:
            raise NEWER_RECORD.error(f"it has format version {version}, not {_VERSION}", file=file)
        record = RechunkRecord(document["fingerprint"], list(document["arrays"]), list(document["groups"]))
        # These paths are deleted when the store is replaced, so they must lie inside it.
        if not all(map(stays_inside, (*record.arrays, *record.groups))):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        remedy = "Rechunk the source again, into a new folder."
        raise DAMAGED_FIELD_STORE.error("it cannot be read", file=file, remedy=remedy) from None
    return record
