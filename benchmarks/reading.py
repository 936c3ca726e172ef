"""Samples a second from `open_dataset` and `Loader` beside webdataset, in one process, on full-size shapes.

    python -m benchmarks.reading [SAMPLES]

The shards are in the page cache, so this is the cost of the readers and not of a disk. shardwright
checks each member against its checksum, which webdataset does not.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import webdataset

import shardwright
from benchmarks.harness import scratch, show_ratio, take_turns
from shardwright.sources.demo import make_dataset

CLOUDS = ["pcd.npy", "json"]
BATCH = 16
ROUNDS = 5
SDF, SDF_ROWS, DRAWN = "sdf.npy", 250_000, 4096


def theirs(shards: list[str], members: list[str] | None = None, shuffle: int = 0) -> webdataset.WebDataset:
    """With `select_files`, the fastest way it has to leave members out."""
    wanted = members and (lambda name: name.partition(".")[2] in members)
    return webdataset.WebDataset(shards, shardshuffle=shuffle, select_files=wanted).shuffle(shuffle).decode()


def their_batches(shards: list[str]) -> Iterable[object]:
    return theirs(shards, CLOUDS, shuffle=100).to_tuple(*CLOUDS).batched(BATCH)


def our_batches(folder: Path) -> Iterable[object]:
    return shardwright.Loader(shardwright.open_dataset(folder, members=CLOUDS), BATCH)


def check_agreement(folder: Path, shards: list[str]) -> int:
    count = 0
    for ours, peer in zip(shardwright.open_dataset(folder), theirs(shards), strict=True):
        assert ours["json"] == peer["json"]
        assert all(np.array_equal(ours[name], peer[name]) for name in ours if name.endswith(".npy"))
        count += 1
    return count


def race(label: str, count: int, **readers: Callable[[], Iterable[object]]) -> None:
    """Opening is timed too."""
    seconds = take_turns({name: lambda one=one: deque(one(), 0) for name, one in readers.items()}, ROUNDS)
    rates = " against ".join(f"{count / np.median(times):,.0f}" for times in seconds.values())
    show_ratio(f"{label}, {rates} samples/s", seconds["ours"], seconds["peer"])


def race_drawn_rows(out: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    shardwright.write_dataset(({SDF: rng.random((SDF_ROWS, 4), "f4")} for _ in range(count)), out)
    shards = [str(shard.location) for shard in shardwright.open_dataset(out).shards]

    def draw(sample: dict[str, np.ndarray]) -> tuple[np.ndarray]:
        return (sample[SDF][rng.integers(SDF_ROWS, size=DRAWN)],)

    race(
        f"Batches of {DRAWN:,} rows out of {SDF_ROWS:,}",
        count,
        ours=lambda: shardwright.Loader(shardwright.open_dataset(out), BATCH, rows={SDF: DRAWN}),
        peer=lambda: theirs(shards, shuffle=100).map(draw).batched(BATCH),
    )


def main(samples: int = 600) -> None:
    with scratch() as folder:
        make_dataset(folder / "source", samples=samples, vertices=45_000, points=8192, compressed=False)
        out, bare = folder / "out", folder / "bare"
        shardwright.convert(folder / "source", out, samples_per_shard=max(1, samples // 5))
        files = sorted(out.glob("*/*.tar"))
        shards = [str(shard.location) for shard in shardwright.open_dataset(out).shards]
        bare.mkdir()
        for file in files:
            (bare / file.name).hardlink_to(file)
        count = check_agreement(out, shards)
        print(f"{count:,} samples of {sum(file.stat().st_size for file in files) / count / 1e6:.2f} MB")

        whole, clouds = partial(theirs, shards), partial(theirs, shards, CLOUDS)
        read = shardwright.open_dataset
        race("Whole samples (target 7x)", count, ours=partial(read, out), peer=whole)
        race("Clouds and labels (target 25x)", count, ours=partial(read, out, members=CLOUDS), peer=clouds)
        race("Whole samples, no manifest", count, ours=partial(read, bare), peer=whole)
        race("Clouds and labels, no manifest", count, ours=partial(read, bare, members=CLOUDS), peer=clouds)
        batches = {"ours": partial(our_batches, out), "peer": partial(their_batches, shards)}
        race("Shuffled batches of clouds and labels (target 20x)", count, **batches)
        race_drawn_rows(folder / "rows", max(BATCH, samples // 5))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
