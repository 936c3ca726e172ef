"""The records in `OUT/.shardwright/`, and the manifest among them. See docs/records.md."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.schema import Schema
from shardwright.storage import Location, stays_inside
from shardwright.storage.errors import MissingOrForbidden

FORMAT_VERSION = 1
MANIFEST_VERSION = 2
"""Version 2 adds schemas, and each shard's findings, checks and revision. Receipts have the same version."""
RECORDS = ".shardwright"
MANIFEST = f"{RECORDS}/manifest.json"
JOURNAL = f"{RECORDS}/journal.json"
MERGE_JOURNAL = f"{RECORDS}/merge.json"
TABLE = f"{RECORDS}/samples.parquet"
FINDINGS = f"{RECORDS}/findings.csv"
SETTINGS = f"{RECORDS}/settings.toml"
DROPPED = f"{RECORDS}/dropped.txt"
FIELDS = f"{RECORDS}/fields.json"
"""Marks a store that `fields rechunk` wrote."""
TOKEN_COUNTS = f"{RECORDS}/token-counts.json"
LEASES = f"{RECORDS}/lease"
SCRATCH = f"{RECORDS}/tmp"

DAMAGED_RECORD = FindingKind(
    "damaged-record",
    Severity.ERROR,
    "A file in `.shardwright/` cannot be read, or does not belong with the others.",
    "Run the conversion again, which verifies the shards and writes new records, or delete `.shardwright/`.",
)
NEWER_RECORD = FindingKind(
    "newer-record",
    Severity.ERROR,
    "The records were written by a later shardwright, in a format that this one does not know.",
    "Upgrade shardwright.",
)
UNFINISHED = FindingKind(
    "unfinished",
    Severity.ERROR,
    "A run that writes this dataset is still going, or was broken off.",
    "Wait for it, or run the same command again to finish it.",
)


@dataclass(frozen=True, slots=True)
class ShardRecord:
    path: str
    """Relative to the dataset's root."""
    split: str
    samples: int
    size: int
    xxh3: str
    """XXH3-64 of the file as it lies on disk, in hex."""
    fingerprint: str = ""
    """A digest of the input and options that it was made from."""
    stamp: str = ""
    """The file's stamp when its bytes were last known to be right."""
    measured: bool = False
    """Whether its rows in the table have geometry."""
    skipped: tuple[Finding, ...] = ()
    """Why samples that were planned for it were left out."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the shard format needs for its own index."""

    findings: tuple[Finding, ...] = ()
    """Warnings and notes about the samples in it."""
    checks: tuple[str, ...] = ()
    """The costly checks that its samples went through."""
    revision: int = 0
    """How many of the corrections in `engine/corrections.py` it is known to have."""
    schema: Schema | None = None
    side_files: dict[str, str] = field(default_factory=dict)
    """The stamps of the source's files that its samples referred to, such as textures, by path."""
    time_limit: float | None = None
    """The limit under which samples were skipped as too slow, if any were."""

    def side_files_changed(self, stamp_now: Callable[[str], str]) -> bool:
        return any(stamp_now(path) != stamp for path, stamp in self.side_files.items())

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {
            "skipped": [finding.to_json() for finding in self.skipped],
            "findings": [finding.to_json() for finding in self.findings],
            "schema": None if self.schema is None else self.schema.to_json(),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> ShardRecord:
        values: dict[str, Any] = fields | {
            "skipped": tuple(map(Finding.from_json, fields["skipped"])),
            "findings": tuple(map(Finding.from_json, fields.get("findings", ()))),
            "checks": tuple(map(str, fields.get("checks", ()))),
            "time_limit": float(fields.get("time_limit") or 0) or None,
            "revision": int(fields.get("revision", 0)),
            "schema": _schema(fields.get("schema")),
        }
        record = cls(**values)
        _require_types(fields, split=str, samples=int, size=int, xxh3=str, fingerprint=str, details=dict)
        _require_types(fields | {"side_files": record.side_files}, side_files=dict)
        for path in (record.path, *record.side_files):
            _require_inside(path)
        return record


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a finished run wrote."""

    format: str
    """`webdataset` or `mds`."""
    writer: str
    options: dict[str, Any]
    members: list[str]
    """The suffixes that every sample has. Empty where samples differ."""
    shards: list[ShardRecord]
    table_xxh3: str
    """Ties `samples.parquet` to this manifest."""
    indexes: list[str] = field(default_factory=list)
    """The shard format's own index files."""
    arrangement: dict[str, Any] = field(default_factory=dict)
    """What a rerun needs to put the same samples into the same shards."""
    emptied: list[ShardRecord] = field(default_factory=list)
    """Planned shards that were not written because all their samples were skipped."""
    points: str | None = None
    """Where the Zarr point store of these samples is: relative to the dataset's root if it can be."""
    schema: Schema | None = None
    """What holds for all samples. None in a manifest of version 1."""

    @property
    def samples(self) -> int:
        return sum(shard.samples for shard in self.shards)

    @property
    def skipped(self) -> list[Finding]:
        return [finding for shard in (*self.shards, *self.emptied) for finding in shard.skipped]

    def encode(self) -> bytes:
        fields = {name: getattr(self, name) for name in self.__slots__}
        fields["schema"] = None if self.schema is None else self.schema.to_json()
        for name in ("shards", "emptied"):
            fields[name] = [shard.to_json() for shard in fields[name]]
            # Most shards have the dataset's schema, which is written once.
            for shard in fields[name]:
                if shard["schema"] == fields["schema"]:
                    del shard["schema"]
        return _encode(fields, MANIFEST_VERSION)

    @classmethod
    def decode(cls, data: bytes) -> Manifest:
        try:
            fields = _decode(data, MANIFEST_VERSION)
            _require_types(fields, format=str, options=dict, members=list, table_xxh3=str, arrangement=dict)
            if not isinstance(fields.get("points"), str | None):
                raise TypeError("points is not a path")
            for path in fields["indexes"]:
                _require_inside(path)
            schema = _schema(fields.pop("schema", None))
            for name in ("shards", "emptied"):
                records = ((one, ShardRecord.from_json(one)) for one in fields[name])
                fields[name] = [
                    record if "schema" in one else replace(record, schema=schema) for one, record in records
                ]
            return cls(**fields, schema=schema)
        except _MALFORMED as error:
            raise DAMAGED_RECORD.error(f"the manifest cannot be read ({error!r})") from None


@dataclass(frozen=True, slots=True)
class Journal:
    """What a run set out to write. While this file exists, the dataset is unfinished."""

    format: str
    shards: list[str]
    """Every final name that holds, or may come to hold, a shard or index of ours."""
    manifest_holds: bool
    """True while new shards are only staged, so that the last manifest still describes the folder."""

    def encode(self) -> bytes:
        return _encode(asdict(self))

    @classmethod
    def decode(cls, data: bytes) -> Journal:
        try:
            fields = _decode(data)
            _require_types(fields, format=str, shards=list, manifest_holds=bool)
            for path in fields["shards"]:
                _require_inside(path)
            return cls(**fields)
        except _MALFORMED as error:
            raise DAMAGED_RECORD.error(f"the journal cannot be read ({error!r})") from None


def read_manifest(root: Location) -> Manifest | None:
    return _read(root / MANIFEST, Manifest.decode)


def read_journal(root: Location) -> Journal | None:
    return _read(root / JOURNAL, Journal.decode)


_Record = TypeVar("_Record")
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


def _read(file: Location, decode: Callable[[bytes], _Record]) -> _Record | None:
    try:
        return decode(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError, MissingOrForbidden):
        return None
    except DataError as error:
        raise error.located(file=file) from None


def _schema(members: Any) -> Schema | None:
    return None if members is None else Schema.from_json(members)


def _encode(fields: dict[str, Any], version: int = FORMAT_VERSION) -> bytes:
    return json.dumps({"version": version} | fields, indent=1).encode() + b"\n"


def _decode(data: bytes, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(data)
    version = fields.pop("version")
    if version > newest:
        raise NEWER_RECORD.error(f"it has format version {version}, and this shardwright reads {newest}")
    return fields


def _require_types(fields: dict[str, Any], **types: type) -> None:
    for name, expected in types.items():
        if not isinstance(fields[name], expected):
            raise TypeError(f"{name} is not of type {expected.__name__}")


def _require_inside(path: str) -> None:
    # Stale shards are deleted by these names.
    if not stays_inside(path):
        raise ValueError(f"{path!r} is not a path inside the dataset")
