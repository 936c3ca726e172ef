"""The packed store of labelled LiDAR objects: all points in one file, and a table. See docs/objects.md."""

from __future__ import annotations

import json
import mmap
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_hexdigest, xxh3_64_intdigest

from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.shards.manifest import NEWER_RECORD, RECORDS, SCRATCH, UNFINISHED
from shardwright.storage import Location

FORMAT = "shardwright-objects"
VERSION = 1
HEADER = "objects.json"
TABLE = "objects.parquet"
POINTS = "points.bin"
BEGUN = f"{RECORDS}/objects-begun.json"
"""Claims the folder from the start of a build until the header is written."""
_PIECE = 1 << 24

SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "scene": pa.string(),
        "gt_idx": pa.int64(),
        "box": pa.list_(pa.float64()),
        "points": pa.int64(),
        "difficulty": pa.int64(),
        "bbox": pa.list_(pa.float64()),
        "score": pa.float64(),
    }
)
"""What is known of an object. A store's table adds `xxh3`, the checksum of its points."""

DAMAGED_OBJECT_STORE = FindingKind(
    "damaged-object-store",
    Severity.ERROR,
    "A file of an object store is missing, cut short or changed.",
    "Copy the store again, or make it again with `shardwright objects build` or `import` and --overwrite.",
)


@dataclass(frozen=True, slots=True)
class Header:
    objects: int
    points: int
    features: int
    box_columns: int
    table_xxh3: str
    points_xxh3: str
    fingerprint: str
    """A digest of the input and options that the store was made from."""


class ObjectDatabase(ABC):
    """Objects to draw from: a packed store, or OpenPCDet's files."""

    location: Location
    table: pa.Table
    """Has the columns of `SCHEMA`."""

    @abstractmethod
    def read(self, row: int) -> NDArray[np.float32]:
        """An object's points, relative to the first three numbers of its box. Not to be written to."""

    def boxes(self) -> NDArray[np.float64]:
        values = self.table["box"].combine_chunks().flatten().to_numpy()
        return np.reshape(values, (len(self.table), -1 if len(values) else 7))

    def label(self, row: int) -> str:
        """What OpenPCDet would call the object's file, for messages."""
        parts = (self.table[column][row].as_py() for column in ("scene", "name", "gt_idx"))
        return "_".join(str(part) for part in parts if part is not None)


class ObjectStore(ObjectDatabase):
    """An open store. A pickled copy maps the same file again instead of carrying its points."""

    def __init__(self, root: Location, expected: Header | None = None) -> None:
        self.location, self.header = root, read_header(root)
        if expected not in (None, self.header):
            raise DAMAGED_OBJECT_STORE.error(
                "the store was replaced while it was in use", file=root, remedy="Make the sampler again."
            )
        self._require_size(POINTS, self.header.points * self.header.features * 4)
        self.table = self._read_table()
        self._ends = np.cumsum(self.table["points"].to_numpy())
        self._checksums = self.table["xxh3"].to_numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectStore, (self.location, self.header)

    @cached_property
    def points(self) -> NDArray[np.float32]:
        """Every object's points, one after another, mapped into memory."""
        mapped = _map(self.location / POINTS) if self.header.points else b""
        if len(mapped) != self.header.points * self.header.features * 4:
            raise self._damage(POINTS, "it changed while it was in use")
        return np.frombuffer(mapped, "<f4").reshape(-1, self.header.features)

    def read(self, row: int) -> NDArray[np.float32]:
        points = self.points[self._ends[row - 1] if row else 0 : self._ends[row]]
        if xxh3_64_intdigest(points.data) != self._checksums[row]:
            raise self._damage(POINTS, "its points differ from those written").located(sample=self.label(row))
        return points

    def _require_size(self, name: str, size: int) -> None:
        info = (self.location / name).info()
        if info is None or info.size != size:
            raise self._damage(name, f"it has {info.size:,} bytes, not {size:,}" if info else "it is missing")

    def _read_table(self) -> pa.Table:
        try:
            data = (self.location / TABLE).read_bytes()
        except FileNotFoundError:
            raise self._damage(TABLE, "it is missing") from None
        if xxh3_64_hexdigest(data) != self.header.table_xxh3:
            raise self._damage(TABLE, f"its checksum differs from that in {HEADER}")
        try:
            table = decode_table(data).select([*SCHEMA.names, "xxh3"])
            counts, box_values = table["points"].to_numpy(), len(table["box"].combine_chunks().flatten())
            found = (len(table), counts.sum(), box_values, counts.dtype, counts.min(initial=0))
        except (pa.ArrowException, OSError, KeyError, AttributeError, TypeError):
            raise self._damage(TABLE, "it is not a table of objects") from None
        header = self.header
        if found != (header.objects, header.points, header.objects * header.box_columns, np.int64, 0):
            raise self._damage(HEADER, f"its counts differ from those of {TABLE}")
        return table

    def _damage(self, name: str, cause: str) -> DataError:
        return DAMAGED_OBJECT_STORE.error(cause, file=self.location / name)


def is_object_store(root: Location) -> bool:
    """Whether this folder is an object store, be it whole, unfinished or damaged.

    Names alone prove nothing, since other people's files may have them.
    """
    if (root / HEADER).peek():
        with (root / HEADER).open() as reader:
            if FORMAT.encode() in reader.read_at(0, 100):
                return True
    if (root / TABLE).peek():
        with suppress(pa.ArrowException, OSError):
            if pq.read_schema(pa.BufferReader((root / TABLE).read_bytes())).names == [*SCHEMA.names, "xxh3"]:
                return True
    return (root / BEGUN).peek() is not None


def is_whole(root: Location) -> bool:
    """Whether every byte of the store is as it was written."""
    try:
        header = ObjectStore(root).header
    except DataError as error:
        if error.findings[0].code != DAMAGED_OBJECT_STORE.name:
            raise
        return False
    digest = xxh3_64()
    with (root / POINTS).stream() as stream:
        while piece := stream.read(_PIECE):
            digest.update(piece)
    return digest.hexdigest() == header.points_xxh3


def read_header(root: Location) -> Header:
    file = root / HEADER
    try:
        fields = json.loads(file.read_bytes())
        if fields.pop("format") != FORMAT:
            raise ValueError("it is of another format")
        if (version := fields.pop("version")) > VERSION:
            raise NEWER_RECORD.error(f"it has format version {version}, not {VERSION}", file=file)
        header = Header(**fields)
        counts = (header.objects, header.points, header.features - 3, header.box_columns - 7)
        if not all(type(count) is int and 0 <= count < 2**48 for count in counts):
            raise ValueError("a count is impossible")
    except (FileNotFoundError, NotADirectoryError):
        if (root / BEGUN).peek():
            raise UNFINISHED.error("this object store is not finished", file=root) from None
        raise DAMAGED_OBJECT_STORE.error("it is missing", file=file) from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise DAMAGED_OBJECT_STORE.error(f"it cannot be read ({error!r})", file=file) from None
    return header


def write_store(root: Location, parts: Iterable[pa.Table], fingerprint: str) -> None:
    """Pack tables of objects of one form: `SCHEMA`, `features`, and their points' bytes as `data`."""
    scratch, digest, tables = root / SCRATCH, xxh3_64(), []
    with (root / POINTS).create(scratch) as sink:
        for part in parts:
            clouds, features = part["data"].to_pylist(), part["features"][0].as_py()
            sink.write(clouds)
            for cloud in clouds:
                digest.update(cloud)
            checksums = pa.array(map(xxh3_64_intdigest, clouds), pa.uint64())
            tables.append(part.select(SCHEMA.names).append_column("xxh3", checksums))
        table = pa.concat_tables(tables).combine_chunks()
        # An earlier store stays readable up to here. Its header must not outlive its files.
        (root / HEADER).remove()
        sink.commit()
    data = encode_table(table)
    (root / TABLE).write_bytes(data, scratch)
    points = int(table["points"].to_numpy().sum())
    checks = (xxh3_64_hexdigest(data), digest.hexdigest(), fingerprint)
    header = Header(len(table), points, features, len(table["box"][0]), *checks)
    document = {"format": FORMAT, "version": VERSION} | asdict(header)
    (root / HEADER).write_bytes(json.dumps(document, indent=1).encode() + b"\n", scratch)


def encode_table(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_page_checksum=True, write_statistics=False)
    return bytes(sink.getvalue())


def decode_table(data: bytes) -> pa.Table:
    # Arrow's threads are not used, since a forked DataLoader worker does not have them.
    return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)


def _map(file: Location) -> mmap.mmap:
    def mapped(stream: BinaryIO) -> mmap.mmap:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    with file.stream() as stream:
        if file.is_local:
            return mapped(stream)
        # The copy has no name, so the system frees it with the last process, however that ends.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy, _PIECE)
            copy.flush()
            return mapped(copy)
