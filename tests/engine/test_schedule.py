"""Heavy and uneven work keeps every core busy, and gives the same bytes."""

import heapq
import random

import pytest

import shardwright
from shardwright.cluster import ClusterOptions, job_script
from shardwright.cluster.fleet import Capacity
from shardwright.engine.schedule import schedule
from shardwright.sources.base import Entry
from tests.support import digests
from tests.support.tasks import Recorder


def shards_of(sizes):
    return [[Entry("", "", None, size=size) for size in own] for own in sizes]


def busy_share(shards, pieces, threads):
    """If each piece goes to the first free thread, and takes as long as its entries are large."""
    ends = [0] * threads
    for _, number, part in pieces:
        heapq.heapreplace(ends, ends[0] + sum(entry.size for entry in shards[number][part or slice(None)]))
    return sum(ends) / (threads * max(ends))


@pytest.mark.parametrize(("count", "threads"), [(1, 8), (5, 4), (9, 8), (30, 8)])
def test_every_entry_is_in_one_piece_and_no_thread_waits_long(count, threads):
    rng = random.Random(count)
    shards = shards_of([[round(rng.lognormvariate(14, 1.2)) for _ in range(600)] for _ in range(count)])
    pieces = schedule(shards, Capacity(threads, threads), may_split=True)
    covered = [(number, row) for _, number, part in pieces for row in range(600)[part or slice(None)]]
    assert sorted(covered) == [(number, row) for number in range(count) for row in range(600)]
    assert len({piece.shard for piece in pieces if piece.part}) == min(count, threads)
    assert busy_share(shards, pieces, threads) > 0.95


def test_the_heaviest_shards_start_first():
    pieces = schedule(shards_of([[1, 1], [10**9, 1], [1, 10**6]]), Capacity(2, 2), may_split=False)
    assert [(piece.shard, piece.part) for piece in pieces] == [(1, None), (2, None), (0, None)]


def test_threads_of_one_process_share_shards_unless_a_sample_would_hold_them_up():
    assert len(schedule(shards_of([[10**6] * 50]), Capacity(1, 4), may_split=True)) == 1
    first, *_ = schedule(shards_of([[10**6] * 49 + [10**9]]), Capacity(1, 4), may_split=True)
    assert first.part == slice(49, 50)


def test_a_job_has_a_process_for_each_core_if_a_step_holds_the_gil():
    pytest.importorskip("dask_jobqueue")
    options = ClusterOptions("slurm", cores=8)
    assert "--nthreads 4" in job_script(options)
    assert "--nthreads 1" in job_script(options, holds_gil=True)


STEPS = """
import os, pathlib, time

def meet(sample, rng, folder):
    '''After the probe, the first call waits until a second process has come.'''
    folder = pathlib.Path(folder)
    with (folder / "calls").open("a") as calls:
        calls.write(f"{os.getpid()}\\n")
    deadline = time.monotonic() + 60
    while (folder / "wait").exists() and time.monotonic() < deadline:
        later = (folder / "calls").read_text().split()[2:]
        if len(set(later)) != 1:
            break
        time.sleep(0.02)
    sample["pcd.npy"] = sample["pcd.npy"] + rng.normal(size=3).astype("float32")
    return sample
"""


@pytest.mark.slow
def test_a_users_step_has_a_process_on_each_core_also_for_one_shard(clean_source, tmp_path, client):
    (tmp_path / "steps.py").write_text(STEPS)
    options = {"steps": [f"{tmp_path}/steps.py:meet(folder={str(tmp_path)!r})"], "split_ratio": {"all": 1}}
    shardwright.convert(clean_source, tmp_path / "plain", cluster=client, workers=1, **options)
    (tmp_path / "calls").unlink()
    (tmp_path / "wait").touch()
    result = shardwright.convert(
        clean_source, tmp_path / "out", workers=2, reporter=(heard := Recorder()), **options
    )
    calls = (tmp_path / "calls").read_text().split()[2:]
    assert (len(result.shards), len(calls), len(set(calls))) == (1, result.samples, 2)
    assert digests(tmp_path / "out") == digests(tmp_path / "plain")
    done, total = [step[1:] for step in heard.steps if step[0] == "compute"][-1]
    assert done.samples == total.samples == result.samples
    assert not (tmp_path / "out/.shardwright/computed").exists()
