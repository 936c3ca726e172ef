"""Farthest-point sampling against each exact method of the fpsample package, on one core."""

import argparse
from collections.abc import Callable
from functools import partial

import fpsample
import numpy as np
import trimesh

from benchmarks.harness import show_ratio, take_turns
from shardwright.geometry.points import farthest_rows

CLOUDS = 20


def clouds(kind: str, size: int) -> list[np.ndarray]:
    if kind == "volume":
        return list(np.random.default_rng(0).random((CLOUDS, size, 3), np.float32))
    tori = (trimesh.creation.torus(1 + number / 4, 0.5) for number in range(CLOUDS))
    return [trimesh.sample.sample_surface(torus, size, seed=0)[0].astype(np.float32) for torus in tori]


def on_each(sample: Callable[[np.ndarray], object], points: list[np.ndarray]) -> None:
    for cloud in points:
        sample(cloud)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=8192)
    parser.add_argument("--keep", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    keep = {"n_samples": arguments.keep, "start_idx": 0}
    methods = {
        "shardwright": partial(farthest_rows, count=arguments.keep, first=0),
        "fps_sampling": partial(fpsample.fps_sampling, **keep),
        "bucket_fps_kdtree_sampling": partial(fpsample.bucket_fps_kdtree_sampling, **keep),
        **{
            f"bucket_fps_kdline_sampling(h={h})": partial(fpsample.bucket_fps_kdline_sampling, h=h, **keep)
            for h in (5, 7)
        },
    }
    for kind in ("surface", "volume"):
        points = clouds(kind, arguments.points)
        seconds = take_turns(
            {name: partial(on_each, f, points) for name, f in methods.items()}, arguments.rounds
        )
        ours = seconds.pop("shardwright")
        for name, theirs in seconds.items():
            label = f"{CLOUDS} {kind} clouds, {arguments.points:,} to {arguments.keep:,} points, {name}"
            show_ratio(label, ours, theirs)


if __name__ == "__main__":
    main()
