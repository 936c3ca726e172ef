"""Kills the commands that write at random moments, while their source changes in between.

    python -m tests.soak [--kills 1000] [--seed N]

After each kill, every shard must be one that an unbroken run wrote. After a few, a rerun must give the bytes
of an unbroken run. Each run is a fork of this process, so that the kills land in work and not in imports.
"""

import argparse
import hashlib
import os
import random
import shutil
import signal
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

import distributed  # noqa: F401 (loaded once, for every fork)
import zarr  # noqa: F401

import shardwright
import shardwright.cluster.launch
from shardwright import convert, extract, merge, open_dataset, reshard, subset, write_dataset
from shardwright.sources.demo import make_dataset
from tests.support.sources import all_files, change_cloud, listed, relabel, relist

HERE = {"cluster": shardwright.ClusterOptions(dashboard="off")}
FOUR = {"samples_per_shard": 4, **HERE}
COMMANDS = {
    "convert": lambda source, _, out: convert(source, out, zarr=True, **FOUR),
    "convert to MDS": lambda source, _, out: convert(source, out, format="mds", compression="zstd", **FOUR),
    "convert with steps": lambda source, _, out: convert(
        source, out, steps=["resample(points=32)", "normalize"], shard_size="60kB", **HERE
    ),
    "subset": lambda _, shards, out: subset(shards, out, where="genus < 8", **FOUR),
    "reshard": lambda _, shards, out: reshard(shards, out, seed=1, samples_per_shard=3, **HERE),
    "merge": lambda _, shards, out: merge([shards, shards], out, number_keys=True, **FOUR),
    "split": lambda _, shards, out: shardwright.split(shards, out, ratio="a=0.5,b=0.5", **FOUR),
    "extract": lambda _, shards, out: extract(shards, out, overwrite=True, **HERE),
    "write_dataset": lambda _, shards, out: write_dataset(open_dataset(shards), out, **FOUR),
}


def forked(work, kill_after=None):
    """The exit status of `work` in a process of its own, and the seconds that it took."""
    started = time.monotonic()
    if not (child := os.fork()):
        os.setpgid(0, 0)
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), time.monotonic() - started


def finish(work):
    status, seconds = forked(work)
    assert status == 0, "a run that nobody killed has failed"
    return seconds


def digests(out):
    """Of all that readers see, and of the point store's clouds."""
    paths = (p for p in all_files(out) if not p.startswith(".shardwright/") or "/points/c/" in p)
    return {p: hashlib.sha1((out / p).read_bytes()).hexdigest() for p in paths if not p.endswith(".partial")}


def change(source, ids, chance):
    """Change a cloud and a label, and leave out another sample than last time."""
    change_cloud(source, chance.choice(ids))
    relabel(source, chance.choice(ids), sample_code=f"[{chance.randrange(100)}]")
    absent = chance.choice(ids)
    relist(source, "train", [name for name in ids if name != absent])


def soak(root, kills, seed):
    chance, source, shards, landed = random.Random(seed), root / "source", root / "shards", Counter()
    finish(partial(make_dataset, source, samples=20, vertices=300, points=64))
    ids, sound = listed(source, "train"), {name: set() for name in COMMANDS}
    while landed.total() < kills:
        change(source, ids, chance)
        finish(partial(convert, source, shards, **FOUR))
        for name in chance.sample(list(COMMANDS), len(COMMANDS)):
            out, unbroken = root / name, root / "unbroken"
            shutil.rmtree(unbroken, ignore_errors=True)
            seconds = finish(partial(COMMANDS[name], source, shards, unbroken))
            sound[name] |= set((right := digests(unbroken)).items())
            if chance.random() < 0.3:
                shutil.rmtree(out, ignore_errors=True)
            run = partial(COMMANDS[name], source, shards, out)
            for _ in range(chance.randint(1, 5)):
                status, _ = forked(run, kill_after=chance.uniform(0.2, 1) * seconds)
                assert status in (0, -signal.SIGKILL), f"{name} failed after a kill"
                landed[name] += status != 0
                torn = [path for path, digest in digests(out).items() if (path, digest) not in sound[name]]
                assert not [path for path in torn if "/points/c/" not in path], f"{name} left {torn} torn"
            finish(run)
            assert digests(out) == right, f"the rerun of {name} gave other bytes"
            if landed.total() >= kills:
                break
    return landed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    given = parser.parse_args()
    print(f"Seed {given.seed}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        landed = soak(Path(folder), given.kills, given.seed)
    print(f"{landed.total()} kills did no harm: " + ", ".join(f"{n} of {name}" for name, n in landed.items()))
