"""The point store: a Zarr v3 group for each split, with clouds, ids and labels. See docs/point-store.md."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore

from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.shards.manifest import NEWER_RECORD, RECORDS, Manifest, read_manifest
from shardwright.storage import Location, locate
from shardwright.storage.zarr_store import zarr_store
from shardwright.stores.points.contents import SplitContents
from shardwright.stores.points.labels import OFFSETS, StoredLabel, stored_labels
from shardwright.stores.points.layout import CHUNK_POINTS, CLOUDS, Cut, PointArray

STORE_VERSION = 2
"""Version 2 adds clouds of differing sizes. A store without them states 1, so that older versions open it."""
DEFAULT_PLACE = f"{RECORDS}/points.zarr"
ROOT_FILE = "zarr.json"
OWNER = f"{RECORDS}/owner"
"""In a store outside its dataset's folder, a link back to that folder."""

DAMAGED_POINT_STORE = FindingKind(
    "damaged-point-store",
    Severity.ERROR,
    "A file of the Zarr point store is missing, cannot be read, or does not hold what the shards hold.",
    "Delete that file if it is there, and run the conversion again with --zarr.",
)
# What zarr and its codecs raise for bytes that they cannot make sense of.
UNREADABLE = (ValueError, KeyError, TypeError, RuntimeError, IndexError, AttributeError, OverflowError)


@dataclass(frozen=True)
class StoreRecord:
    """Our attribute of the root group."""

    finished: bool
    arrays: list[str]
    """Every array that we have written or set out to write, as `split/name`."""
    version: int = 1

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(path.partition("/")[0] for path in self.arrays))

    def attributes(self) -> dict[str, Any]:
        return {"shardwright": {"kind": "points", "version": self.version, **asdict(self)}}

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
        record = StoreRecord(bool(fields["finished"]), list(fields["arrays"]), fields["version"])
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
    """The dataset that keeps this store, unless that is `out`. A moved or deleted one is not found."""
    with suppress(OSError, ValueError, DataError):
        owner = follow_link((root / OWNER).read_bytes().decode(errors="surrogateescape"), root)
        manifest = None if owner.resolved() == out.resolved() else read_manifest(owner)
        if manifest and manifest.points and follow_link(manifest.points, owner).resolved() == root.resolved():
            return owner, manifest
    return None


def encode_block(values: NDArray[Any], array: PointArray, cut: Cut) -> bytes:
    files: dict[str, Any] = {}
    _create_array(zarr.create_group(MemoryStore(files)), array, cut, len(values))[:] = values
    return bytes(files[cut.file(array, 0)].to_bytes())


def encode_all_but_blocks(splits: Mapping[str, SplitContents]) -> dict[str, bytes]:
    """The other files of a finished store, by path."""
    files: dict[str, Any] = {}
    store, paths, version = MemoryStore(files), list[str](), 1
    root = zarr.create_group(store)
    for split, contents in splits.items():
        rows, layout, attributes = contents
        names = [array.name for array in contents.arrays] + ([] if layout.cut.points else [OFFSETS])
        labels, columns = stored_labels(rows, names)
        described: dict[str, Any] = {"labels": [label._asdict() for label in labels]}
        if attributes:
            described["point_attributes"] = [array._asdict() for array in attributes]
        group = root.create_group(split, attributes=described)
        for array in contents.arrays:
            _create_array(group, array, layout.cut, layout.rows)
        if not layout.cut.points:
            _create_column(group, OFFSETS, layout.offsets, OFFSETS)
            version = STORE_VERSION
        for name, values in columns.items():
            _create_column(group, name, values, "sample")
        paths += [f"{split}/{name}" for name in (*names, *columns)]
    root.update_attributes(StoreRecord(True, paths, version).attributes())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        for path in ("", *splits):
            zarr.consolidate_metadata(store, path=path or None)
    return {path: bytes(data.to_bytes()) for path, data in files.items()}


def encode_bare_split(split: str, rows: int, cut: Cut) -> dict[str, bytes]:
    """The files that make a split's clouds readable before its labels are known."""
    files: dict[str, Any] = {}
    _create_array(zarr.create_group(MemoryStore(files)).create_group(split), CLOUDS, cut, rows)
    return {path: bytes(data.to_bytes()) for path, data in files.items() if path != ROOT_FILE}


def open_array(root: Location, split: str, name: str) -> zarr.Array[Any]:
    return zarr.open_array(zarr_store(root), path=f"{split}/{name}", mode="r", zarr_format=3)


def read_split(root: Location, split: str) -> tuple[list[StoredLabel], list[PointArray]]:
    """A split's labels, and its attributes of points."""
    described = json.loads((root / split / ROOT_FILE).read_bytes())["attributes"]
    arrays = [PointArray(**one | {"row": tuple(one["row"])}) for one in described.get("point_attributes", [])]
    return [StoredLabel(**fields) for fields in described["labels"]], arrays


def _create_array(group: zarr.Group, array: PointArray, cut: Cut, rows: int) -> zarr.Array[Any]:
    dtype, rest = np.dtype(array.dtype), (*cut.inner, *array.row)
    columns = ["axis"] if array == CLOUDS else [f"{array.name}.{axis}" for axis in range(len(array.row))]
    return group.create_array(
        array.name,
        shape=(rows, *rest),
        dtype=dtype,
        chunks=(1 if cut.points else min(CHUNK_POINTS, cut.block_rows), *rest),
        shards=(cut.block_rows, *rest),
        chunk_key_encoding={"name": "default", "separator": cut.separator},
        compressors=(
            BloscCodec(cname="lz4", clevel=5, shuffle="shuffle", typesize=dtype.itemsize),
            Crc32cCodec(),
        ),
        # No sound cloud holds NaN, so a chunk that was never written cannot pass for one.
        fill_value=np.nan if dtype.kind == "f" else None,
        dimension_names=(*(["sample"] if cut.points else []), "point", *columns),
        attributes={"coordinates": "id"} if cut.points else {},
        config={"write_empty_chunks": True},
    )


def _create_column(group: zarr.Group, name: str, values: NDArray[Any], dimension: str) -> None:
    array = group.create_array(
        name,
        shape=values.shape,
        dtype=str if values.dtype == object else values.dtype,
        chunks=values.shape,
        compressors=(zarr.codecs.ZstdCodec(), Crc32cCodec()),
        dimension_names=(dimension,),
        config={"write_empty_chunks": True},
    )
    array[:] = values
