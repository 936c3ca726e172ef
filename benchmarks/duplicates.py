"""`duplicates` beside a full `validate`, on a dataset and on one of a tenth of its size.

Two shapes in a hundred are disguised copies, and two more are all the same cube.

python -m benchmarks.duplicates [SAMPLES] [VERTICES]
"""

import os
import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import shardwright
from benchmarks.harness import SHARDWRIGHT, run, scratch
from shardwright.sources.demo_shapes import surface

CUBE = (
    np.indices((2, 2, 2)).reshape(3, -1).T,
    np.array(
        [
            [int(corner) for corner in face]
            for face in ["013", "032", "467", "475", "045", "051", "237", "276", "026", "064", "157", "173"]
        ]
    ),
)


def shape(number: int, budget: int) -> tuple[np.ndarray, np.ndarray]:
    """One to three bent and stretched surfaces side by side."""
    rng, vertices, faces = np.random.default_rng(number), [], []
    for place, genus in enumerate(genera := rng.integers(0, 4, rng.integers(1, 4))):
        points, triangles = surface(genus, budget / len(genera))
        bent = points * rng.uniform(0.6, 1, 3) + 0.1 * np.sin(2 * points[:, [1, 2, 0]] + rng.uniform(0, 6, 3))
        faces.append(triangles + sum(map(len, vertices)))
        vertices.append(bent @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + [2 * place, 0, 0])
    return np.concatenate(vertices), np.concatenate(faces)


def samples(count: int, budget: int) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    for number in range(count):
        is_copy, is_cube = number % 50 == 49, number % 50 == 48
        vertices, faces = CUBE if is_cube else shape(number // 100 * 50 if is_copy else number, budget)
        if is_copy or is_cube:
            order = rng.permutation(len(vertices))
            turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
            vertices, faces = vertices.round(3)[order] @ turn * 25.4, order.argsort()[faces]
        yield {
            "__key__": f"s{number}",
            "vertices.npy": vertices.astype("f4"),
            "faces.npy": faces.astype("i4"),
            "json": {"id": f"s{number}"},
        }


def timed(*command: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB."""
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = run(*SHARDWRIGHT, *command)
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, peak


def measure(folder: Path, count: int, budget: int) -> None:
    os.environ["SHARDWRIGHT_CACHE_DIR"] = str(folder / "cache")
    shardwright.write_dataset(samples(count, budget), folder / "out")
    validate = timed("validate", folder / "out")
    print(f"{count:,} shapes: validate takes {validate[0]:.1f} s, and {validate[1]:.1f} s of CPU")
    for name in ("first search", "second search"):
        wall, cpu, peak = timed("duplicates", folder / "out", "--output", folder / "groups.csv")
        ratios = f"{wall / validate[0]:.2f}x validate's time, {cpu / validate[1]:.2f}x its CPU"
        print(f"  {name}: {wall:.1f} s, {ratios}, peak memory {peak:.0f} MB")
    group = pd.read_csv(folder / "groups.csv", index_col="id")["group"]
    copies = range(49, count, 50)
    found = sum(group.get(f"s{number}", -1) == group.get(f"s{number // 100 * 50}") for number in copies)
    cubes = {group.get(f"s{number}", number) for number in range(48, count, 50)}
    print(
        f"  {found:,} of {len(copies):,} copies found; groups of cubes: {len(cubes)}; {len(group):,} grouped"
    )


def main(count: int = 100_000, vertices: int = 500) -> None:
    run(sys.executable, "-m", "shardwright.geometry.precompile")
    for size in (count // 10, count):
        with scratch() as folder:
            measure(folder, size, vertices)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
