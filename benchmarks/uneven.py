"""How busy the cores are over a whole `convert`, when meshes differ ten thousand times in size.

One run has a built-in step and three shards. The other has one shard, and a step that holds the GIL.
"""

import argparse
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import trimesh

from benchmarks.harness import SHARDWRIGHT, run, scratch
from shardwright.cluster.resources import usable_cores

STEPS = """
def count(sample, rng):
    sum(number * number for number in range(2_000_000 + 20 * len(sample["faces.npy"])))
    return sample
"""


def save_torus(file: Path, faces: int) -> None:
    side = round((faces / 2) ** 0.5)
    row, column = np.divmod(np.arange(side * side), side)
    around, across = 2 * np.pi * row / side, 2 * np.pi * column / side
    radius = 3 + np.cos(across)
    vertices = np.stack([radius * np.cos(around), radius * np.sin(around), np.sin(across)], axis=1)
    a, b, c, d = ((row + i) % side * side + (column + j) % side for i, j in [(0, 0), (1, 0), (1, 1), (0, 1)])
    triangles = np.stack([a, b, c, a, c, d], axis=1).reshape(-1, 3)
    trimesh.Trimesh(vertices, triangles, process=False).export(file)


def ready_threads(process: psutil.Process) -> int:
    count = 0
    with suppress(psutil.Error, OSError):
        for one in (process, *process.children(recursive=True)):
            for file in Path(f"/proc/{one.pid}/task").glob("*/stat"):
                count += file.read_text().rpartition(") ")[2].startswith("R")
    return count


def measure(label: str, *arguments: object) -> None:
    """A thread that is ready to run counts as a busy core, so that figure holds on a busy machine too."""
    cores, looks = usable_cores(), []
    cpu, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    command = [*SHARDWRIGHT, "convert", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            looks.append(min(cores, ready_threads(process)))
            time.sleep(0.1)
    assert process.returncode == 0, command
    seconds, cpu = time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    shares = f"{np.mean(looks) / cores:.0%} by ready threads, {cpu / seconds / cores:.0%} by CPU time"
    print(f"{label}: {cores} cores busy for {shares} ({seconds:.0f} s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meshes", type=int, default=400)
    count = parser.parse_args().meshes
    run(sys.executable, "-m", "shardwright.geometry.precompile")
    with scratch() as folder:
        (source := folder / "source").mkdir()
        sizes = [1_000_000, 300_000, 300_000, *np.geomspace(100, 50_000, count - 3)]
        for number, faces in enumerate(sizes):
            save_torus(source / f"{number}.ply", faces)
        (folder / "steps.py").write_text(STEPS)
        measure("sdf", source, folder / "a", "--step", "sdf", "--samples-per-shard", -(-count // 3))
        measure(
            "Python", source, folder / "b", "--step", f"{folder}/steps.py:count", "--samples-per-shard", count
        )


if __name__ == "__main__":
    main()
