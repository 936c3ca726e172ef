"""The plain way to write our shards, with `tarfile`, `np.save` and pandas in a process pool.

It shares no code with shardwright, so the tests also take their expected bytes from it.

    python -m benchmarks.baseline SRC OUT [SAMPLES_PER_SHARD]
"""

import io
import json
import sys
import tarfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Shape(NamedTuple):
    labels: dict[str, Any]
    mesh: Path
    cloud: Path


class Job(NamedTuple):
    target: Path
    shapes: list[Shape]


def jobs(source: Path, out: Path, per_shard: int = 600, seed: int = 0) -> Iterator[Job]:
    rows = pd.read_csv(source / "metadata.csv", dtype={"id": str}, converters={"sample_code": json.loads})
    labels = {row["id"]: row for row in rows.to_dict("records")}
    files = {
        (file.suffix, file.stem): file for kind in ("obj", "pcd") for file in (source / kind).rglob("*.np?")
    }
    for listing in sorted((source / "splits" / "full").iterdir()):
        split, ids = listing.stem, listing.read_text().splitlines()
        order = [ids[position] for position in np.random.default_rng(seed).permutation(len(ids))]
        shapes = [Shape(labels[name], files[".npz", name], files[".npy", name]) for name in order]
        (out / split).mkdir(parents=True, exist_ok=True)
        for start in range(0, len(shapes), per_shard):
            yield Job(out / split / f"{split}-{start // per_shard:05}.tar", shapes[start : start + per_shard])


def arrays(shape: Shape) -> dict[str, np.ndarray]:
    with np.load(shape.mesh) as mesh:
        return {
            "vertices.npy": mesh["vertices"].astype("float32"),
            "faces.npy": mesh["faces"].astype("int32"),
            "pcd.npy": np.load(shape.cloud).astype("float32"),
        }


def write(job: Job) -> None:
    with tarfile.open(job.target, "w", format=tarfile.USTAR_FORMAT) as archive:
        for shape in job.shapes:
            files = {}
            for suffix, array in arrays(shape).items():
                files[suffix] = io.BytesIO()
                np.save(files[suffix], array)
            files["json"] = io.BytesIO(json.dumps(shape.labels).encode())
            for suffix, file in files.items():
                header = tarfile.TarInfo(f"{shape.labels['id']}.{suffix}")
                header.size = file.seek(0, io.SEEK_END)
                file.seek(0)
                archive.addfile(header, file)


def write_all(source: Path, out: Path, per_shard: int = 600, seed: int = 0) -> None:
    """In this process, for small datasets."""
    for job in jobs(source, out, per_shard, seed):
        write(job)


def in_pool(function: Callable[[Job], object], work: Iterable[Job]) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(function, work))


if __name__ == "__main__":
    in_pool(write, jobs(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:])))
