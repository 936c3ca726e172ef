"""MDS folders as other writers make them, built from the format's description and without shardwright."""

import json
import struct
from itertools import accumulate

import zstandard

import shardwright


def shard(columns, samples, **settings):
    """A shard and its index entry, less the files. `columns` maps names to an encoding and a fixed size."""
    encodings, sizes = map(list, zip(*columns.values(), strict=True))
    config = {
        "column_encodings": encodings,
        "column_names": list(columns),
        "column_sizes": sizes,
        "compression": None,
        "format": "mds",
        "hashes": [],
        "size_limit": 1 << 26,
        "version": 2,
    } | settings
    rows = [
        b"".join(struct.pack("<I", len(one)) for one, size in zip(values, sizes, strict=True) if size is None)
        + b"".join(values)
        for values in samples
    ]
    text = json.dumps(config, sort_keys=True).encode()
    offsets = list(accumulate(map(len, rows), initial=8 + 4 * len(rows) + len(text)))
    data = struct.pack(f"<{len(offsets) + 1}I", len(rows), *offsets) + text + b"".join(rows)
    return data, config | {"samples": len(rows)}


def write_folder(folder, columns, shards, *, zstd=False, keep_raw=False):
    """`shards` holds, for each shard, its samples as lists of encoded values."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, samples in enumerate(shards):
        name = f"shard.{number:05d}.mds"
        data, entry = shard(columns, samples, compression="zstd:7" if zstd else None)
        entry |= {"raw_data": {"basename": name, "bytes": len(data), "hashes": {}}, "zip_data": None}
        if zstd:
            size = (folder / f"{name}.zstd").write_bytes(zstandard.compress(data))
            entry["zip_data"] = {"basename": f"{name}.zstd", "bytes": size, "hashes": {}}
        if keep_raw or not zstd:
            (folder / name).write_bytes(data)
        entries.append(entry)
    (folder / "index.json").write_text(json.dumps({"shards": entries, "version": 2}, sort_keys=True))


def write_texts(folder, shards, column="text", **options):
    encoded = [[[text.encode()] for text in texts] for texts in shards]
    write_folder(folder, {column: ("str", None)}, encoded, **options)


def edit_index(folder, change):
    """`change` gets the list of entries."""
    index = json.loads((folder / "index.json").read_text())
    change(index["shards"])
    (folder / "index.json").write_text(json.dumps(index))


def stored(path, **options):
    """Each sample's key and its members' bytes."""
    return [
        (sample["__key__"], {name: bytes(value) for name, value in sample.items() if name[:2] != "__"})
        for sample in shardwright.open_dataset(path, decode=False, **options)
    ]
