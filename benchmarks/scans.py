"""Text clouds against a process pool with `numpy.loadtxt` and webdataset, and the memory of a large LAZ tile.

The text clouds are like ModelNet's resampled ones: 10,000 rows of a position and a normal, with commas. Both
sides run as commands, so their start counts, and both write the points, the normals and the JSON. Only
shardwright also checks the values and records checksums.

The LAZ tile has point format 7 and covers a square kilometre. All its attributes are kept, it is cut into
squares of 50 m, and the figure is the peak memory of the largest process.
"""

import argparse
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns, write_in_pool

SHARDS = 10
VARIANTS = 200
ROWS = 10_000


def write_shard(paths: list[Path], shard: Path) -> None:
    import webdataset

    with webdataset.TarWriter(str(shard)) as writer:
        for path in paths:
            table = np.loadtxt(path, delimiter=",", dtype=np.float32)
            arrays = {"pcd.npy": table[:, :3], "normals.npy": table[:, 3:]}
            writer.write({"__key__": path.stem, **arrays, "json": {"id": path.stem}})


def make_text_clouds(folder: Path, count: int) -> None:
    folder.mkdir()
    rng, files = np.random.default_rng(0), [folder / f"{number:05d}.xyzn" for number in range(count)]
    for file in files[:VARIANTS]:
        normals = rng.normal(size=(ROWS, 3))
        table = np.c_[rng.uniform(-1, 1, (ROWS, 3)), normals / np.linalg.norm(normals, axis=1, keepdims=True)]
        np.savetxt(file, table, "%.6f", ",")
    for number in range(VARIANTS, count):
        os.link(files[number % VARIANTS], files[number])


def compare_text(count: int, rounds: int) -> None:
    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        make_text_clouds(source, count)
        ours = [*SHARDWRIGHT, "convert", source, out, "--attributes", "all"]
        ours += ["--samples-per-shard", -(-count // SHARDS)]
        theirs = [sys.executable, "-m", "benchmarks.scans", "--peer", source, out]
        runners = {"ours": partial(run, *ours), "peer": partial(run, *theirs)}
        seconds = take_turns(runners, rounds, between=partial(shutil.rmtree, out))
        show_ratio(f"{count:,} text clouds of {ROWS:,} points", seconds["ours"], seconds["peer"])


def make_tile(file: Path, count: int) -> None:
    import laspy

    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales, header.offsets = [0.01] * 3, [512_000, 5_403_000, 0]
    rng = np.random.default_rng(0)
    with laspy.open(file, "w", header=header) as writer:
        for start in range(0, count, 1_000_000):
            # The aircraft moves along y, and its beam swings across x.
            pulses = np.arange(start, min(start + 1_000_000, count))
            points = laspy.ScaleAwarePointRecord.zeros(len(pulses), header=header)
            points.X, points.Y = abs(pulses * 14 % 200_000 - 100_000), pulses * 100_000 // count
            points.Z, points.gps_time = 30_000 + rng.integers(0, 500, len(pulses)), pulses / 1e6
            points.classification = rng.integers(1, 7, len(pulses))
            for name in ("intensity", "red", "green", "blue"):
                points[name] = rng.integers(0, 256, len(pulses)) * 256
            writer.write_points(points)


def measure_tile(count: int) -> None:
    with scratch() as folder:
        (source := folder / "source").mkdir()
        make_tile(source / "tile.laz", count)
        for steps in (["tiles(size=50)"], ["grid(size=1)", "tiles(size=50, overlap=5)"]):
            options, start = [word for step in steps for word in ("--step", step)], time.perf_counter()
            peak = run(*SHARDWRIGHT, "convert", source, folder / "out", "--attributes", "all", *options)
            print(
                f"{count:,} points, {', '.join(steps)}: {peak:,.0f} MB in {time.perf_counter() - start:.0f} s"
            )
            shutil.rmtree(folder / "out")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=12_311, help="text clouds, or 0 for none")
    parser.add_argument("--points", type=int, default=50_000_000, help="in the LAZ tile, or 0 for none")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--peer", nargs=2, type=Path, metavar=("SRC", "OUT"), help="run only the peer")
    arguments = parser.parse_args()
    if arguments.peer:
        write_in_pool(write_shard, *arguments.peer, SHARDS)
        return
    if arguments.files:
        compare_text(arguments.files, arguments.rounds)
    if arguments.points:
        measure_tile(arguments.points)


if __name__ == "__main__":
    main()
