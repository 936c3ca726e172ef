"""Datasets as they are downloaded: HDF5 rows against a process pool, and a zip against its files.

The HDF5 files are like those of ModelNet40: gzipped positions and normals, in the chunks that h5py chooses.
The peer reads each file whole and writes it with `webdataset.TarWriter`. Starting a command counts.
"""

import argparse
import os
import shutil
import sys
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from benchmarks.harness import SHARDWRIGHT, processor_time, run, scratch, show_ratio, take_turns

ROWS, POINTS = 2048, 2048


def write_shard(path: Path, shard: Path) -> None:
    import webdataset

    with h5py.File(path) as file, webdataset.TarWriter(str(shard)) as writer:
        arrays = zip(file["data"][:], file["normal"][:], file["label"][:], strict=True)
        for row, (points, normals, label) in enumerate(arrays):
            key = f"{path.stem}_{row}"
            labels = {"id": key, "label": int(label[0])}
            writer.write({"__key__": key, "pcd.npy": points, "normals.npy": normals, "json": labels})


def peer(source: Path, out: Path) -> None:
    paths = sorted(source.iterdir())
    out.mkdir()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)) if sys.platform == "linux" else None) as pool:
        list(pool.map(write_shard, paths, [out / f"{path.stem}.tar" for path in paths]))


def make_hdf5(folder: Path, count: int) -> None:
    folder.mkdir()
    random, first = np.random.default_rng(0), folder / "ply_data_train0.h5"
    with h5py.File(first, "w") as file:
        normals = random.standard_normal((ROWS, POINTS, 3), np.float32)
        file.create_dataset(
            "normal", data=normals / np.linalg.norm(normals, axis=2)[..., None], compression=4
        )
        file.create_dataset("data", data=random.random((ROWS, POINTS, 3), np.float32), compression=4)
        file.create_dataset("label", data=random.integers(40, size=(ROWS, 1), dtype=np.uint8), compression=1)
    for number in range(1, count):
        shutil.copy(first, folder / f"ply_data_train{number}.h5")


def compare(label: str, ours: list, theirs: list, out: Path, rounds: int, clock: Callable[[], float]) -> None:
    runners = {"ours": partial(run, *ours), "peer": partial(run, *theirs)}
    seconds = take_turns(runners, rounds, between=partial(shutil.rmtree, out), clock=clock)
    show_ratio(label, seconds["ours"], seconds["peer"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=["hdf5", "zip"], action="append")
    parser.add_argument("--files", type=int, default=6, help="HDF5 files; ModelNet40 fills six")
    parser.add_argument("--meshes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--peer", nargs=2, type=Path, metavar=("SRC", "OUT"), help="run only the peer")
    arguments = parser.parse_args()
    if arguments.peer:
        peer(*arguments.peer)
        return
    for kind in arguments.kind or ["hdf5", "zip"]:
        with scratch() as folder:
            source, out = folder / "source", folder / "out"
            convert = [*SHARDWRIGHT, "convert", source, out]
            timing = out, arguments.rounds, processor_time if arguments.cpu else time.perf_counter
            if kind == "hdf5":
                make_hdf5(source, arguments.files)
                pool = [sys.executable, "-m", "benchmarks.layouts", "--peer", source, out]
                compare(f"{arguments.files * ROWS:,} rows of HDF5", convert, pool, *timing)
                continue
            from benchmarks.mesh_folders import make_folder

            make_folder(source, "OBJ", arguments.meshes, 10_000)
            with zipfile.ZipFile(
                folder / "meshes.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
            ) as archive:
                for path in sorted(source.iterdir()):
                    archive.write(path, path.name)
            zipped = [*SHARDWRIGHT, "convert", folder / "meshes.zip", out]
            compare(f"a zip of {arguments.meshes:,} OBJ files, against the files", zipped, convert, *timing)


if __name__ == "__main__":
    main()
