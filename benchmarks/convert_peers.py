"""The peers of `benchmarks.convert`. Each imports only what it needs, since start-up is timed too.

python -m benchmarks.convert_peers SRC OUT SAMPLES_PER_SHARD tarfile|webdataset|trimesh|limit
"""

import struct
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.baseline import Job, arrays, in_pool, jobs, write

_ZIP_ENTRY = struct.Struct("<4s4xH8xIIHH")


def with_webdataset(job: Job, measures: bool = False) -> None:
    import webdataset

    pattern = f"{job.target.with_suffix('')}-%d.tar"
    with webdataset.ShardWriter(pattern, maxsize=float("inf"), verbose=0) as writer:
        for shape in job.shapes:
            members = arrays(shape)
            measured = measure(members["vertices.npy"], members["faces.npy"]) if measures else {}
            writer.write({"__key__": shape.labels["id"], **members, "json": shape.labels | measured})


def measure(vertices: np.ndarray, faces: np.ndarray) -> dict[str, Any]:
    """Most of what shardwright measures: trimesh has no test for manifold vertices."""
    import trimesh

    mesh = trimesh.Trimesh(vertices, faces, process=False)
    return {
        "measured_components": int(mesh.body_count),
        "euler": int(mesh.euler_number),
        "watertight": bool(mesh.is_watertight),
        "oriented": bool(mesh.is_winding_consistent),
        "area": float(mesh.area),
        "volume": float(mesh.volume),
        "bounds": mesh.bounds.tolist(),
    }


def at_the_limit(job: Job) -> None:
    """Read and inflate each file with the inflater that shardwright uses, and write as many bytes."""
    import io
    import zipfile

    import deflate

    with job.target.open("wb", buffering=0) as shard:
        for shape in job.shapes:
            data = shape.mesh.read_bytes()
            for entry in zipfile.ZipFile(io.BytesIO(data)).infolist():
                *_, name_size, extra_size = _ZIP_ENTRY.unpack_from(data, entry.header_offset)
                start = entry.header_offset + _ZIP_ENTRY.size + name_size + extra_size
                stored = memoryview(data)[start : start + entry.compress_size]
                array = deflate.deflate_decompress(stored, entry.file_size) if entry.compress_type else stored
                shard.write(_as_four_byte_numbers(array))
            shard.write(_as_four_byte_numbers(shape.cloud.read_bytes()))


def _as_four_byte_numbers(npy: Any) -> memoryview:
    whole = memoryview(npy)
    return whole[: len(whole) // 2] if b"8'" in bytes(whole[:32]) else whole


if __name__ == "__main__":
    source, out, per_shard, peer = sys.argv[1:]
    function = {
        "tarfile": write,
        "webdataset": with_webdataset,
        "trimesh": partial(with_webdataset, measures=True),
        "limit": at_the_limit,
    }[peer]
    in_pool(function, jobs(Path(source), Path(out), int(per_shard)))
