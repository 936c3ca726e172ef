"""Codecs for the point store, and the store beside tar shards and beside a run without it.

python -m benchmarks.point_store
"""

import shutil
import time
from functools import partial

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

import shardwright
from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns
from shardwright.sources.demo import make_dataset

SAMPLES = 1280
CODECS = {
    "none": [],
    "zstd": [ZstdCodec()],
    "blosc lz4, shuffled": [BloscCodec(cname="lz4", clevel=5, shuffle="shuffle", typesize=4)],
    "blosc zstd, shuffled": [BloscCodec(cname="zstd", clevel=3, shuffle="shuffle", typesize=4)],
    "blosc lz4, bit-shuffled": [BloscCodec(cname="lz4", clevel=5, shuffle="bitshuffle", typesize=4)],
}


def compare_codecs(clouds: np.ndarray) -> None:
    plain: list[float] = []
    for name, codecs in CODECS.items():
        writes, reads = [], []
        for _ in range(5):
            array = zarr.create_array(
                {},
                shape=clouds.shape,
                dtype=clouds.dtype,
                chunks=(1, *clouds.shape[1:]),
                shards=(256, *clouds.shape[1:]),
                compressors=[*codecs, Crc32cCodec()],
            )
            start = time.process_time()
            array[:] = clouds
            written = time.process_time()
            array[:]
            writes.append(written - start)
            reads.append(time.process_time() - written)
        plain = plain or [min(writes), min(reads)]
        print(
            f"{name}: {array.nbytes_stored() / clouds.nbytes:.0%} of the size, for "
            f"{min(writes) / plain[0]:.2f} times the CPU of no codec to write and "
            f"{min(reads) / plain[1]:.2f} to read"
        )


def main() -> None:
    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        make_dataset(source, samples=SAMPLES, vertices=45_000, points=8192)
        convert = partial(run, *SHARDWRIGHT, "convert", source, out, "--samples-per-shard", 150)
        runs = {"without": convert, "with": partial(convert, "--zarr")}
        seconds = take_turns(runs, between=partial(shutil.rmtree, out))
        show_ratio("convert --zarr against convert", seconds["with"], seconds["without"])
        convert("--zarr")
        compare_codecs(shardwright.open_points(out, "train").points[:512].compute())


if __name__ == "__main__":
    main()
