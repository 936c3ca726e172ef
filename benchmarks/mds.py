"""`convert --format mds`, with geometry on, beside Mosaic's `MDSWriter` in a process pool.

    python -m benchmarks.mds [SAMPLES]

shardwright is timed as a whole command. The peer's clock starts after its imports, which load torch.
"""

import shutil
import sys
from functools import partial

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns
from shardwright.sources.demo import make_dataset
from tests.support.peers import run_with

PER_SHARD = 150
PEER = """
    import sys, time
    from pathlib import Path
    from streaming import MDSWriter
    from benchmarks.baseline import arrays, in_pool, jobs

    FLOATS = "ndarray:float32"
    COLUMNS = {"vertices": FLOATS, "faces": "ndarray:int32", "pcd": FLOATS, "json": "json"}

    def write(job):
        with MDSWriter(out=str(job.target.with_suffix("")), columns=COLUMNS, size_limit="1gb") as writer:
            for shape in job.shapes:
                members = {name.removesuffix(".npy"): array for name, array in arrays(shape).items()}
                writer.write(members | {"json": shape.labels})

    start = time.perf_counter()
    in_pool(write, jobs(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
    print(time.perf_counter() - start)
"""


def main(samples: int = 1500) -> None:
    with scratch() as folder:
        source, out, theirs = folder / "source", folder / "out", []
        make_dataset(source, samples=samples, vertices=45_000, points=8192)
        convert = [*SHARDWRIGHT, "convert", source, out, "--format", "mds", "--samples-per-shard", PER_SHARD]
        runners = {
            "ours": partial(run, *convert),
            "peer": lambda: theirs.append(float(run_with("streaming", PEER, source, out, PER_SHARD))),
        }
        ours = take_turns(runners, between=partial(shutil.rmtree, out))["ours"]
        show_ratio("convert --format mds against MDSWriter", ours, theirs[-len(ours) :])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
