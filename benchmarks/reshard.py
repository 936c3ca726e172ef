"""`shardwright reshard` beside `cp -R` and a sync, as whole commands, on full-size shapes.

    python -m benchmarks.reshard [SAMPLES]

It runs on the disk of the temporary folder, or in `BENCH_DIR`, since a sync in memory measures nothing.
Choose one on which `cp` cannot clone files. The input is in the page cache. reshard holds each member to
its checksum and starts a Dask cluster, and cp does neither.
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import shardwright
from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns
from shardwright.sources.demo import make_dataset

SHAPES = 20
VARIANTS = {"another size": [], "shuffled": ["--shuffle"]}


def make_shards(folder: Path, samples: int) -> Path:
    """A few shapes under many keys: a copy costs the same, and they are quicker to make."""
    make_dataset(folder / "source", samples=SHAPES, vertices=45_000, points=8192, compressed=False)
    shardwright.convert(folder / "source")
    shapes = cycle(list(shardwright.open_dataset(folder / "source")))
    keys = (f"s{number:07d}" for number in range(samples))
    renamed = (
        shape | {"__key__": key, "json": shape["json"] | {"id": key}}
        for key, shape in zip(keys, shapes, strict=False)
    )
    size = shardwright.write_dataset(renamed, folder / "in").size
    print(f"{samples:,} samples, {shardwright.format_size(size)}")
    return folder / "in"


def main(samples: int = 2400) -> None:
    os.environ.setdefault("BENCH_DIR", tempfile.gettempdir())
    with scratch() as folder:
        shards, out = make_shards(folder, samples), folder / "out"
        reshard = [*SHARDWRIGHT, "reshard", shards, out, "--samples-per-shard", 200]

        def synced(*command: object) -> None:
            run(*command)
            os.sync()

        def clear() -> None:
            shutil.rmtree(out)
            os.sync()

        os.sync()
        runners = {name: partial(synced, *reshard, *options) for name, options in VARIANTS.items()}
        seconds = take_turns({"cp": partial(synced, "cp", "-R", shards, out), **runners}, between=clear)
        for name in VARIANTS:
            show_ratio(f"reshard, {name}, against cp and sync", seconds[name], seconds["cp"])
        print(f"peak memory: {run(*reshard, '--shuffle'):.0f} MB")
        if not shardwright.diff(shards, out).same:
            sys.exit("the copy differs from its input")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
