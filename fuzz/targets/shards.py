"""Tar and MDS shards, read and validated as a user would."""

import bz2
import gzip
import io
import json
import lzma
import tarfile

import numpy as np
import zstandard

import shardwright
from fuzz.target import Target
from fuzz.targets.arrays import saved
from shardwright.reading.discovery import find_shards
from shardwright.reading.shards import scan_shard
from tests.support import mds

MEMBERS = {
    "vertices.npy": saved(np.save, np.eye(3, dtype="f4")),
    "faces.npy": saved(np.save, np.int32([[0, 1, 2]])),
    "pcd.npy": saved(np.save, np.eye(3, dtype="f4")),
    "json": b'{"id": "a", "genus": 0, "components": 1}',
}
COLUMNS = {
    "__absent__": ("json", None, b'["n"]'),
    "__key__": ("str", None, b"a"),
    "any": ("ndarray", None, bytes.fromhex("11 08 01 01 0100")),
    "fixed": ("ndarray:int8:2,1", 2, b"\1\2"),
    "frames": ("list[pil]", None, bytes.fromhex("00000000 01000000 0e000000" + "01000000" * 3 + "4c05")),
    "json": ("json", None, MEMBERS["json"]),
    "n": ("int", 8, bytes(8)),
    "pcd": ("ndarray:float32", None, bytes.fromhex("080103") + bytes(12)),
    "pixels": ("pil", None, bytes.fromhex("01000000" * 3 + "4c05")),
}
_BLOCK, _CHECKSUM = 512, slice(148, 156)


def read_all(path):
    for shard in find_shards(path).present:
        for _ in scan_shard(shard, read=True, checksums=True):
            pass


def validate(path):
    """Damage is a finding here, and not even an error meant for users may escape."""
    try:
        shardwright.validate(path)
    except shardwright.DataError as error:
        raise AssertionError("validate raised") from error


def with_checksums(data):
    """Mend each tar header's checksum, which would otherwise stop nearly every change at the door."""
    blocks = [bytearray(data[start : start + _BLOCK]) for start in range(0, len(data), _BLOCK)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[_CHECKSUM] = b" " * 8
            block[_CHECKSUM] = b"%06o\0 " % sum(block)
    return b"".join(blocks)


def tar(data, folder, look=read_all):
    (folder / "a-0.tar").write_bytes(with_checksums(data))
    look(folder / "a-0.tar")


def archive(format, keys, members=MEMBERS):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format) as output:
        for name, data in ((f"{key}.{suffix}", data) for key in keys for suffix, data in members.items()):
            info = tarfile.TarInfo(name)
            info.size = len(data)
            output.addfile(info, io.BytesIO(data))
        size = file.tell() + 2 * _BLOCK
    return file.getvalue()[:size]


def tars():
    keys, members = ["a", "é/" * 40 + "b"], {"txt": b"x"}
    plain = [
        archive(one, keys, members) for one in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)
    ]
    packers = [lambda data: gzip.compress(data, mtime=0), bz2.compress, lzma.compress, zstandard.compress]
    return plain + [pack(plain[0]) for pack in packers]


def sound_shard():
    values = [value for *_, value in COLUMNS.values()]
    return mds.shard({name: column[:2] for name, column in COLUMNS.items()}, [values, values])


def mds_shard(data, folder):
    (folder / "shard.00000.mds").write_bytes(data)
    read_all(folder / "shard.00000.mds")


def mds_index(data, folder):
    (folder / "shard.00000.mds").write_bytes(sound_shard()[0])
    (folder / "index.json").write_bytes(data)
    validate(folder)
    read_all(folder)


def indexes():
    data, entry = sound_shard()
    raw = {"basename": "shard.00000.mds", "bytes": len(data), "hashes": {"md5": "0"}}
    packed = {"compression": "zstd:3", "zip_data": raw | {"basename": "shard.00000.mds.zstd"}}
    entries = [entry | {"raw_data": raw, "zip_data": None}, entry | {"raw_data": raw} | packed]
    return [json.dumps({"shards": [one], "version": 2}).encode() for one in entries]


TARGETS = [
    Target("tar", tar, tars),
    Target("validate", lambda *given: tar(*given, validate), lambda: [archive(tarfile.USTAR_FORMAT, "ab")]),
    Target("mds", mds_shard, lambda: [sound_shard()[0]]),
    Target("mds-index", mds_index, indexes),
]
