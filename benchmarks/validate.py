"""`validate`, `stats` and `diff` beside the conversion itself, and beside a read with the webdataset library.

python -m benchmarks.validate [SAMPLES] [VERTICES]
"""

import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns

PER_SHARD = 100


def check_with_webdataset(shard: Path) -> None:
    """The usual script: decode each sample, and test its values and indices. No topology, no checksums."""
    import numpy as np
    import webdataset

    for sample in webdataset.WebDataset(str(shard), shardshuffle=False).decode():
        vertices, faces = sample["vertices.npy"], sample["faces.npy"]
        assert np.isfinite(vertices).all()
        assert np.isfinite(sample["pcd.npy"]).all()
        assert 0 <= faces.min() <= faces.max() < len(vertices)


def main(samples: int = 600, vertices: int = 45_000) -> None:
    from shardwright.sources.demo import make_dataset

    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        make_dataset(source, samples=samples, vertices=vertices, points=8192)
        commands = {
            "convert": [*SHARDWRIGHT, "convert", source, out, "--samples-per-shard", PER_SHARD],
            "validate": [*SHARDWRIGHT, "validate", out, "--strict"],
            "validate --quick": [*SHARDWRIGHT, "validate", out, "--quick"],
            "stats": [*SHARDWRIGHT, "stats", out],
            "diff": [*SHARDWRIGHT, "diff", out, out],
            "webdataset": [sys.executable, "-m", "benchmarks.validate", "--peer", out],
        }
        memory = {}

        def runner(name: str):
            return lambda: memory.update({name: run(*commands[name])})

        def remove_after_a_round() -> None:
            if len(memory) == len(commands):
                peaks.update(memory)
                memory.clear()
                shutil.rmtree(out)

        peaks: dict[str, float] = {}
        seconds = take_turns({name: runner(name) for name in commands}, between=remove_after_a_round)
    print(f"{samples:,} samples of about {vertices:,} vertices")
    for name in ("validate", "validate --quick", "stats", "diff"):
        show_ratio(f"{name} against convert", seconds[name], seconds["convert"])
    show_ratio("validate against webdataset in a process pool", seconds["validate"], seconds["webdataset"])
    print("peak memory:", ", ".join(f"{name} {size:.0f} MB" for name, size in peaks.items()))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        with ProcessPoolExecutor() as pool:
            list(pool.map(check_with_webdataset, sorted(Path(sys.argv[2]).glob("*/*.tar"))))
    else:
        main(*map(int, sys.argv[1:]))
