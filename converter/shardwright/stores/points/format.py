"""The point store: a Zarr v3 group for each split, with clouds, ids and labels. See docs/point-store.md."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore

from shardwright.codecs.npy import header_for
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.model.schema import POINTS
from shardwright.shards.manifest import NEWER_RECORD, RECORDS, Manifest, read_manifest
from shardwright.storage import Location, locate
from shardwright.storage.zarr_store import zarr_store
from shardwright.stores.points.labels import StoredLabel, stored_labels

STORE_VERSION = 1
DEFAULT_PLACE = f"{RECORDS}/points.zarr"
ROOT_FILE = "zarr.json"
OWNER = f"{RECORDS}/owner"
"""In a store outside its dataset's folder, a link back to that folder."""
BLOCK_ROWS = 256
"""The clouds in one file. Inside it each is a chunk of its own."""

DAMAGED_POINT_STORE = FindingKind(
    "damaged-point-store",
    Severity.ERROR,
    "A file of the Zarr point store is missing, cannot be read, or does not hold what the shards hold.",
    "Delete that file if it is there, and run the conversion again with --zarr.",
)
# What zarr and its codecs raise for bytes that they cannot make sense of.
UNREADABLE = (ValueError, KeyError, TypeError, RuntimeError, IndexError, AttributeError, OverflowError)

_COMPRESSORS = (BloscCodec(cname="lz4", clevel=5, shuffle="shuffle", typesize=4), Crc32cCodec())


@dataclass(frozen=True)
class StoreRecord:
    """Our attribute of the root group."""

    finished: bool
    arrays: list[str]
    """Every array that we have written or set out to write, as `split/name`."""

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(path.partition("/")[0] for path in self.arrays))

    def attributes(self) -> dict[str, Any]:
        return {"shardwright": {"kind": "points", "version": STORE_VERSION, **asdict(self)}}

    def encode(self) -> bytes:
        """A root with no consolidated metadata, which would describe arrays that are about to change."""
        return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": self.attributes()}).encode()


def read_record(root: Location) -> StoreRecord | None:
    """None unless this folder is a point store."""
    file = root / ROOT_FILE
    try:
        fields = json.loads(file.read_bytes())["attributes"]["shardwright"]
        if fields["kind"] != "points":
            return None
        if fields["version"] > STORE_VERSION:
            raise NEWER_RECORD.error(f"the point store has format version {fields['version']}", file=file)
        record = StoreRecord(bool(fields["finished"]), list(fields["arrays"]))
        # Stale arrays are deleted by these names.
        names = [path.split("/") for path in record.arrays]
        return record if all(len(name) == 2 and not {"", ".", ".."} & set(name) for name in names) else None
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, RecursionError, *UNREADABLE):
        return None


def link_to(root: Location, out: Location) -> str:
    """How the manifest of `out` names a store, so that the two can be moved together."""
    if out.contains(root):
        return root.resolved().removeprefix(out.resolved() + "/")
    if root.is_local:
        return os.path.relpath(root.resolved(), out.resolved()) if out.is_local else root.resolved()
    return str(root)


def follow_link(link: str, out: Location) -> Location:
    if "://" in link or link.startswith("/"):
        return locate(link)
    return locate(os.path.normpath(f"{out.resolved()}/{link}")) if link.startswith("../") else out / link


def other_owner(root: Location, out: Location) -> tuple[Location, Manifest] | None:
    """The dataset that keeps this store, unless that is `out`. One that was moved or deleted has no claim."""
    with suppress(OSError, ValueError, DataError):
        owner = follow_link((root / OWNER).read_bytes().decode(errors="surrogateescape"), root)
        manifest = None if owner.resolved() == out.resolved() else read_manifest(owner)
        if manifest and manifest.points and follow_link(manifest.points, owner).resolved() == root.resolved():
            return owner, manifest
    return None


def block_file(split: str, block: int) -> str:
    return f"{split}/points/c/{block}/0/0"


def encode_block(clouds: NDArray[np.float32]) -> bytes:
    files: dict[str, Any] = {}
    group = zarr.create_group(MemoryStore(files))
    _create_points(group, *clouds.shape[:2])[:] = clouds
    return bytes(files["points/c/0/0/0"].to_bytes())


def encode_all_but_clouds(splits: Mapping[str, pa.Table], points: int) -> dict[str, bytes]:
    """The other files of a finished store, by path, from each split's rows of the sample table."""
    files: dict[str, Any] = {}
    store, arrays = MemoryStore(files), list[str]()
    root = zarr.create_group(store)
    for split, rows in splits.items():
        labels, columns = stored_labels(rows)
        group = root.create_group(split, attributes={"labels": [label._asdict() for label in labels]})
        _create_points(group, len(rows), points)
        for name, values in columns.items():
            _create_column(group, name, values)
        arrays += [f"{split}/{name}" for name in ("points", *columns)]
    root.update_attributes(StoreRecord(True, arrays).attributes())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        for path in ("", *splits):
            zarr.consolidate_metadata(store, path=path or None)
    return {path: bytes(data.to_bytes()) for path, data in files.items()}


def encode_bare_split(split: str, rows: int, points: int) -> dict[str, bytes]:
    """The files that make a split's clouds readable before its labels are known."""
    files: dict[str, Any] = {}
    _create_points(zarr.create_group(MemoryStore(files)).create_group(split), rows, points)
    return {path: bytes(data.to_bytes()) for path, data in files.items() if path != ROOT_FILE}


def open_array(root: Location, split: str, name: str) -> zarr.Array[Any]:
    return zarr.open_array(zarr_store(root), path=f"{split}/{name}", mode="r", zarr_format=3)


def read_labels(root: Location, split: str) -> list[StoredLabel]:
    group = json.loads((root / split / ROOT_FILE).read_bytes())
    return [StoredLabel(**fields) for fields in group["attributes"]["labels"]]


def cloud_checksums(clouds: NDArray[np.float32]) -> list[int]:
    """What the sample table holds for these clouds as members."""
    header, checksums = header_for(clouds.shape[1:], clouds.dtype), []
    for cloud in np.ascontiguousarray(clouds):
        digest = xxhash.xxh3_64(header)
        digest.update(cloud.data)
        checksums.append(digest.intdigest())
    return checksums


def recorded_checksums(rows: pa.Table) -> list[int]:
    """Those of the clouds among these rows of the sample table."""
    members = rows["members"].combine_chunks().flatten()
    pairs: Iterable[tuple[str, int]] = zip(
        members.field("suffix").to_pylist(), members.field("xxh3").to_pylist(), strict=True
    )
    return [checksum for suffix, checksum in pairs if suffix == POINTS]


def by_split(table: pa.Table) -> dict[str, pa.Table]:
    places: dict[str, list[int]] = {}
    for row, split in enumerate(table["split"].to_pylist()):
        places.setdefault(split, []).append(row)
    return {split: table.take(rows) for split, rows in places.items()}


def _create_points(group: zarr.Group, rows: int, points: int) -> zarr.Array[Any]:
    # No sound cloud holds NaN, so a chunk that was never written cannot pass for data.
    return group.create_array(
        "points",
        shape=(rows, points, 3),
        dtype="float32",
        chunks=(1, points, 3),
        shards=(BLOCK_ROWS, points, 3),
        compressors=_COMPRESSORS,
        fill_value=np.nan,
        dimension_names=("sample", "point", "axis"),
        attributes={"coordinates": "id"},
        config={"write_empty_chunks": True},
    )


def _create_column(group: zarr.Group, name: str, values: NDArray[Any]) -> None:
    array = group.create_array(
        name,
        shape=values.shape,
        dtype=str if values.dtype == object else values.dtype,
        chunks=values.shape,
        compressors=(zarr.codecs.ZstdCodec(), Crc32cCodec()),
        dimension_names=("sample",),
        config={"write_empty_chunks": True},
    )
    array[:] = values
