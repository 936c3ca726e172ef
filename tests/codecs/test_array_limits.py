"""Arrays and clouds past a stated limit are refused by commands that have little memory and time."""

import gzip
import json
import struct
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

from tests.support import clouds, meshes

CAPPED = """
import json, psutil, resource, sys, shardwright
from pathlib import Path

root = Path(sys.argv[1])
# Imports and compiling are not what is capped.
shardwright.convert(root / "sound", root / "warm", workers=1, attributes="all")
process = psutil.Process()
memory, seconds = process.memory_info().vms + 2_000_000_000, int(process.cpu_times().user) + 60
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

def codes(call):
    try:
        findings = getattr(call(), "errors", [])
    except shardwright.DataError as error:
        findings = error.findings
    return {one.sample: f"{one.code}: {one.cause}" for one in findings if one.is_error}

found = {
    name: codes(lambda: shardwright.convert(root / name, root / f"{name}-out", workers=1))
    for name in ("files", "layout")
}
shard = root / "shard.tar"
found["validate"] = codes(lambda: shardwright.validate(shard, workers=1))
found["stats"] = codes(lambda: shardwright.stats(shard, workers=1))
found["read"] = codes(lambda: shardwright.open_dataset(shard)[0])
print(json.dumps(found))
"""
ROWS = 350_000_000


def npy_header(shape):
    text = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).encode().ljust(117) + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text


def sparse(file, start, zeros=12 * ROWS, end=b""):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as opened:
        opened.write(start)
        opened.truncate(len(start) + zeros)
        opened.seek(0, 2)
        opened.write(end)


def sparse_npz(file, large, **small):
    """The array `large` is stored last, as zeros. Its CRC is wrong, so reading it is an error."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in small.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
        archive.writestr(f"{large}.npy", npy_header((ROWS, 3)))
        archive.filelist[-1].file_size = archive.filelist[-1].compress_size = 128 + 12 * ROWS
        archive.start_dir += 12 * ROWS


@pytest.mark.slow
def test_every_limit_under_a_cap(tmp_path):
    files, layout, triangle = tmp_path / "files", tmp_path / "layout", np.array([[0, 1, 2]])
    sparse(tmp_path / "sound/a.obj", meshes.obj(), 0)
    sparse(tmp_path / "sound/b.pcd", pcd := clouds.pcd("binary_compressed", x=[1.0], y=[2.0], z=[3.0]), 0)
    sparse(tmp_path / "sound/c.las", las := clouds.las(np.eye(3), point_format=0), 0)
    sparse(tmp_path / "sound/d.xyz", meshes.xyz(), 0)

    sparse(files / "large.npy", npy_header((ROWS, 3)))
    sparse(files / "padded.npy", npy_header((1, 3)))
    sparse(files / "claiming.npy", npy_header((ROWS // 2, 3)), 12)
    sparse(files / "dimensions.npy", npy_header((1,) * 33), 4)
    sparse(files / "header.npy", b"\x93NUMPY\2\0" + struct.pack("<I", 2**32 - 1))
    sparse(files / "tile.las", las[:107] + struct.pack("<I", ROWS) + las[111:], 20 * ROWS)
    sparse(files / "bomb.xyz.gz", gzip.compress(b"0 0 0\n" * 1_000_000) * 100, 0)
    sparse(
        files / "inflated.pcd", pcd.replace(b"H 1\n", b"H 170000000\n").replace(b"S 1\n", b"S 170000000\n"), 0
    )
    sparse(files / "endless.pcd", b"FIELDS x y z\n", 2 << 20)
    sparse(files / "endless_too.ply", b"ply\n", 2 << 20)
    sparse(files / "titles.xyz", b"title\n" * 101 + meshes.xyz(), 0)

    for name in ("mesh", "spare", "cloud"):
        sparse(
            layout / f"pcd/{name}.npy",
            npy_header((ROWS if name == "cloud" else 1, 3)),
            12 * (ROWS if name == "cloud" else 1),
        )
    sparse_npz(layout / "obj/mesh.npz", "vertices", faces=triangle)
    sparse_npz(layout / "obj/spare.npz", "volume", vertices=np.eye(3), faces=triangle)
    np.savez(layout / "obj/cloud.npz", vertices=np.eye(3), faces=triangle)

    member = tarfile.TarInfo("huge.pcd.npy")
    member.size = 128 + 12 * ROWS
    sparse(
        tmp_path / "shard.tar", member.tobuf() + npy_header((ROWS, 3)), 12 * ROWS + -member.size % 512 + 1024
    )

    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    expected = {
        "files": {
            "large": "over the limit of 4.0 GB",
            "padded": "needs 12 bytes",
            "claiming": "but 12 follow",
            "dimensions": "larger than any file",
            "header": "the limit is 10,240",
            "tile": "over the limit of 4.0 GB",
            "bomb": "inflates-too-far",
            "inflated": "which the data does not hold",
            "endless": "first 1,048,576 bytes",
            "endless_too": "first 1,048,576 bytes",
            "titles": "no line near the start",
        },
        "layout": dict.fromkeys(["mesh", "cloud"], "over the limit of 4.0 GB"),
        **{command: {"huge": "over the limit of 4.0 GB"} for command in ("validate", "stats", "read")},
    }
    for name, causes in expected.items():
        assert found[name].keys() == causes.keys(), found[name]
        assert all(words in found[name][sample] for sample, words in causes.items()), found[name]
