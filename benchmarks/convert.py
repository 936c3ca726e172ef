"""`shardwright convert` beside other ways to write the same samples, and beside the limit.

python -m benchmarks.convert [--samples 3000] [--store deflate|plain] [--rounds 3]
"""

import argparse
import shutil
import sys
from functools import partial

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns
from shardwright.sources.demo import make_dataset

PER_SHARD = 150
PEERS = {
    "tarfile in a process pool": "tarfile",
    "webdataset.ShardWriter in a process pool": "webdataset",
    "the limit (read, inflate and write, nothing else)": "limit",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=3000)
    parser.add_argument("--store", choices=["deflate", "plain"], default="deflate")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        compressed = options.store == "deflate"
        make_dataset(source, samples=options.samples, vertices=45_000, points=8192, compressed=compressed)
        convert = partial(run, *SHARDWRIGHT, "convert", source, out, "--samples-per-shard", PER_SHARD)
        peer = partial(run, sys.executable, "-m", "benchmarks.convert_peers", source, out, PER_SHARD)
        clear = partial(shutil.rmtree, out)
        ours = {"convert": convert, "convert --no-geometry": partial(convert, "--no-geometry")}
        peers = {label: partial(peer, name) for label, name in PEERS.items()}
        seconds = take_turns(ours | peers, options.rounds, clear)
        for name in ours:
            for label in peers:
                show_ratio(f"{name} against {label}", seconds[name], seconds[label])

        # trimesh is slow enough that one round on its own says all.
        once = take_turns({"trimesh": partial(peer, "trimesh")}, 1, clear, warm_up=False)["trimesh"]
        label = "convert against ShardWriter with trimesh measuring each mesh"
        show_ratio(label, seconds["convert"], once * options.rounds)

        print(f"Largest process of convert: {convert():.0f} MB")
        checks = take_turns({"validate": partial(run, *SHARDWRIGHT, "validate", out)}, options.rounds)
        show_ratio("validate against convert", checks["validate"], seconds["convert"])


if __name__ == "__main__":
    main()
