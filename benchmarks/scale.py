"""How time and memory grow: with the number of samples, the size of a mesh, and the size of a dataset.

    python -m benchmarks.scale [many] [folder] [mesh] [large]

Each step is a whole command, and the peer of a large run is the same command on a tenth of the input.
Sources repeat a few files through hard links, which cost the same to read and take no room. `large` fills
most of the free space of the temporary folder or `BENCH_DIR`, up to 50 GB.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.harness import SHARDWRIGHT, run, scratch
from shardwright import format_size, stats

_LINKS_A_FILE = 50_000
_OPEN = "import shardwright, sys; d = shardwright.open_dataset(sys.argv[1]); d[d[len(d) - 1]['__key__']]"


def torus(rows: int, columns: int) -> dict[str, np.ndarray]:
    row, column = np.divmod(np.arange(rows * columns), columns)
    around, across = 2 * np.pi * row / rows, 2 * np.pi * column / columns
    radius = 3 + np.cos(across)
    a, b = row * columns + column, row * columns + (column + 1) % columns
    c, d = (a + columns) % len(a), (b + columns) % len(a)
    return {
        "vertices": np.column_stack([radius * np.cos(around), radius * np.sin(around), np.sin(across)]),
        "faces": np.column_stack([a, c, b, b, c, d]).reshape(-1, 3),
    }


def make_source(root: Path, samples: int, mesh: dict[str, np.ndarray]) -> Path:
    ids = [f"s{number:07d}" for number in range(samples)]
    for start in range(0, samples, _LINKS_A_FILE):
        first, *others = ids[start : start + _LINKS_A_FILE]
        meshes, clouds = root / f"obj/{start}", root / f"pcd/{start}"
        meshes.mkdir(parents=True)
        clouds.mkdir(parents=True)
        np.savez(meshes / first, **mesh)
        np.save(clouds / first, mesh["vertices"][:8192])
        for other in others:
            os.link(meshes / f"{first}.npz", meshes / f"{other}.npz")
            os.link(clouds / f"{first}.npy", clouds / f"{other}.npy")
    rows = "".join(f'{one},1,1,"[0, 1]"\n' for one in ids)
    (root / "metadata.csv").write_text(f"id,genus,components,sample_code\n{rows}")
    (root / "splits/full").mkdir(parents=True)
    (root / "splits/full/train.txt").write_text("\n".join(ids))
    return root


def make_folder(root: Path, samples: int, mesh: dict[str, np.ndarray]) -> Path:
    for start in range(0, samples, _LINKS_A_FILE):
        numbers = range(start, min(start + _LINKS_A_FILE, samples))
        first, *others = (root / f"{start}/s{number:07d}.glb" for number in numbers)
        first.parent.mkdir(parents=True)
        trimesh.Trimesh(**mesh).export(first)
        for other in others:
            os.link(first, other)
    return root


def cost(*command: object) -> tuple[float, float]:
    """Seconds, and MB of the largest process."""
    start = time.perf_counter()
    memory = run(*command)
    return time.perf_counter() - start, memory


def compare(label: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    time_, memory = (f"{large[n] / small[n]:.1f}x" for n in range(2))
    print(
        f"  {label}: {time_} the time ({small[0]:.1f} s, {large[0]:.1f} s), "
        f"{memory} the memory ({small[1]:.0f} MB, {large[1]:.0f} MB)",
        flush=True,
    )


def many() -> None:
    print("A million small samples against 100,000")
    costs: dict[str, list[tuple[float, float]]] = {}
    for samples in (100_000, 1_000_000):
        with scratch() as folder:
            source, out = make_source(folder / "source", samples, torus(4, 4)), folder / "out"
            convert = [*SHARDWRIGHT, "convert", source, out]
            steps = {
                "plan": [*convert, "--dry-run"],
                "convert": convert,
                "rerun": convert,
                "validate --quick": [*SHARDWRIGHT, "validate", out, "--quick"],
                "stats": [*SHARDWRIGHT, "stats", out],
                "open_dataset": [sys.executable, "-c", _OPEN, out],
            }
            for name, command in steps.items():
                costs.setdefault(name, []).append(cost(*command))
    for name, pair in costs.items():
        compare(name, *pair)


def mesh_folder() -> None:
    print("A million small GLB files against 100,000")
    costs = []
    for samples in (100_000, 1_000_000):
        with scratch() as folder:
            source = make_folder(folder / "source", samples, torus(4, 4))
            convert = [*SHARDWRIGHT, "convert", source, folder / "out", "--points", 16]
            costs.append([cost(*convert), cost(*convert)])
    for label, *pair in zip(("convert", "rerun"), *costs, strict=True):
        compare(label, *pair)


def mesh() -> None:
    print("One mesh of 10 million faces against 1 million")
    costs = []
    for rows in (500, 5000):
        with scratch() as folder:
            source = make_source(folder / "source", 1, torus(rows, 1000))
            costs.append(cost(*SHARDWRIGHT, "convert", source, "--strict"))
            assert stats(source)[["faces", "genus"]].to_numpy().tolist() == [[2000 * rows, 1]]
    compare("convert", *costs)


def large() -> None:
    os.environ.setdefault("BENCH_DIR", tempfile.gettempdir())
    shape, sample_bytes, costs = torus(300, 150), 1_722_000, []
    with scratch() as folder:
        size = min(50e9, 0.85 * shutil.disk_usage(folder).free)
        print(f"{format_size(size)} of full-size samples against a tenth, in shards of up to 9 GB")
        for share in (0.1, 1):
            source, out = folder / f"source-{share}", folder / "out"
            make_source(source, int(share * size / sample_bytes), shape)
            convert = cost(*SHARDWRIGHT, "convert", source, out, "--shard-size", "9GB")
            costs.append([convert, cost(*SHARDWRIGHT, "validate", out)])
            largest = max(shard.stat().st_size for shard in out.glob("train/*"))
            shutil.rmtree(out)
    print(f"  largest shard: {format_size(largest)}")
    for label, *pair in zip(("convert", "validate"), *costs, strict=True):
        compare(label, *pair)


if __name__ == "__main__":
    parts = {"many": many, "folder": mesh_folder, "mesh": mesh, "large": large}
    for part in sys.argv[1:] or parts:
        parts[part]()
