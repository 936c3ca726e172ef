"""`index.json`, which lists a folder's MDS shards, and the description of columns that both hold."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import xxhash

from shardwright.codecs.json_values import parse_json
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.storage import Buffer, Location, stays_inside

INDEX = "index.json"
VERSION = 2
COMPRESSIONS = ("zstd", "gz", "bz2", "br", "snappy")

_HASHLIB = "blake2b blake2s md5 sha1 sha224 sha256 sha384 sha512 sha3_224 sha3_256 sha3_384 sha3_512"
HASHES: dict[str, Callable[[], Any]] = {
    **{name: getattr(hashlib, name) for name in _HASHLIB.split()},
    **{name: getattr(xxhash, name) for name in ("xxh32", "xxh64", "xxh128", "xxh3_64", "xxh3_128")},
}
"""The hash functions, by the names that an index gives them."""

DAMAGED_INDEX = FindingKind(
    "damaged-index",
    Severity.ERROR,
    "The `index.json` of MDS shards is missing, cannot be read, or disagrees with the shards.",
    "Copy it again with its shards, or write the dataset again.",
)

MALFORMED = (DataError, ValueError, TypeError, KeyError, AttributeError)


class Column(NamedTuple):
    name: str
    encoding: str
    size: int | None
    """Set where every value has the same number of bytes."""


class IndexedFile(NamedTuple):
    basename: str
    """Relative to the index's folder. It may lead into a subfolder."""
    size: int
    hashes: dict[str, str]


class IndexEntry(NamedTuple):
    samples: int
    columns: tuple[Column, ...]
    raw: IndexedFile
    compressed: IndexedFile | None
    fields: dict[str, Any]
    """The entry as the index has it."""

    @property
    def compression(self) -> str:
        """The compression without its level, which is also the compressed file's extension."""
        return str(self.fields.get("compression")).partition(":")[0]


def read_index(file: Location) -> list[IndexEntry] | None:
    """None if there is no such file, or if it is sound JSON of some other tool."""
    try:
        document = parse_json(file.read_bytes())
        if not _is_mds(document):
            return None
        if document["version"] != VERSION:
            raise ValueError(f"it has version {document['version']!r}, and only {VERSION} is known")
        return [parse_entry(fields) for fields in document["shards"]]
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except MALFORMED as error:
        raise DAMAGED_INDEX.error(f"it cannot be read: {reason(error)}", file=file) from None


def encode_index(entries: Iterable[dict[str, Any]]) -> bytes:
    return json.dumps({"shards": list(entries), "version": VERSION}, sort_keys=True).encode()


def shard_config(columns: Iterable[Column], compression: str | None, hashes: Iterable[str]) -> dict[str, Any]:
    """The fields that a shard's header and its index entry both hold."""
    columns = list(columns)
    return {
        "column_encodings": [column.encoding for column in columns],
        "column_names": [column.name for column in columns],
        "column_sizes": [column.size for column in columns],
        "compression": compression,
        "format": "mds",
        "hashes": list(hashes),
        "size_limit": None,
        "version": VERSION,
    }


def parse_columns(config: Buffer | dict[str, Any]) -> tuple[Column, ...]:
    """The columns of a shard's header or index entry. Raises one of `MALFORMED`."""
    fields = config if isinstance(config, dict) else parse_json(config)
    lists = [fields[f"column_{part}"] for part in ("names", "encodings", "sizes")]
    columns = tuple(Column(*parts) for parts in zip(*lists, strict=True))
    for name, encoding, size in columns:
        if not (isinstance(name, str) and isinstance(encoding, str) and (size is None or _is_count(size))):
            raise ValueError(f"the column {name!r} is not described as columns are")
    if not columns:
        raise ValueError("it has no columns")
    return columns


def reason(error: Exception) -> str:
    if isinstance(error, DataError):
        return error.findings[0].cause
    return f"the field {error} is missing" if isinstance(error, KeyError) else str(error)


def _is_mds(document: Any) -> bool:
    shards = document.get("shards") if isinstance(document, dict) else None
    if not isinstance(shards, list) or "version" not in document:
        return False
    return not shards or any(isinstance(entry, dict) and "raw_data" in entry for entry in shards)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def parse_entry(fields: dict[str, Any]) -> IndexEntry:
    """Raises one of `MALFORMED`."""
    if fields["format"] != "mds":
        raise ValueError(f"its shards have the format {fields['format']!r}, and only 'mds' is read")
    if not _is_count(fields["samples"]):
        raise ValueError(f"{fields['samples']!r} is not a number of samples")
    compressed = None if fields["zip_data"] is None else _file(fields["zip_data"])
    raw = _file(fields["raw_data"])
    entry = IndexEntry(fields["samples"], parse_columns(fields), raw, compressed, fields)
    if compressed and entry.compression not in COMPRESSIONS:
        raise ValueError(f"{fields.get('compression')!r} is not a compression of MDS")
    return entry


def _file(fields: dict[str, Any]) -> IndexedFile:
    file = IndexedFile(fields["basename"].removeprefix("./"), fields["bytes"], dict(fields["hashes"]))
    if not stays_inside(file.basename):
        raise ValueError(f"{file.basename!r} is not a path inside the index's folder")
    if not _is_count(file.size):
        raise ValueError(f"{file.size!r} is not a size")
    return file
