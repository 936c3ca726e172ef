"""A sample's time limit, a worker's memory, and what a dry run says of the jobs."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import shardwright
from shardwright.cluster import ClusterOptions
from shardwright.cluster.job_spec import JobSpec
from shardwright.cluster.memory_budget import MemoryBudget
from shardwright.engine import prepare, time_limit
from shardwright.engine.samples import Samples
from shardwright.model.findings import DataError
from tests.support import codes, digests
from tests.support.tasks import until

STEPS = """
import os, time

def dawdle(sample, rng, mark):
    while os.path.exists(f"{mark}-{sample['__key__']}"):
        time.sleep(0.01)
    return sample
"""


@pytest.fixture
def fast_clock(monkeypatch):
    """A sample passes a limit of 60 s in a second."""
    monkeypatch.setattr(time_limit, "time", type("Clock", (), {"monotonic": lambda: 60 * time.monotonic()}))


def test_a_slow_sample_is_skipped_until_the_limit_is_raised(clean_source, tmp_path, client, fast_clock):
    (tmp_path / "steps.py").write_text(STEPS)
    slow = max(clean_source.rglob("*.npz")).stem

    def convert(out, **options):
        steps = [f"{tmp_path}/steps.py:dawdle(mark='{tmp_path}/slow')"]
        return shardwright.convert(clean_source, tmp_path / out, steps=steps, cluster=client, **options)

    whole = convert("whole")
    (mark := tmp_path / f"slow-{slow}").touch()
    result = convert("out", time_limit=90, on_error="skip")
    assert [(one.code, one.sample) for one in result.skipped] == [("sample-too-slow", slow)]
    mark.unlink()
    assert convert("out", time_limit=90, on_error="skip").samples == whole.samples - 1
    assert convert("out", time_limit=9000, on_error="skip").skipped == []
    assert digests(tmp_path / "out") == digests(tmp_path / "whole")


def test_python_code_that_passes_the_limit_is_stopped():
    ended = threading.Event()

    def for_ever():
        try:
            until(lambda: False)
        finally:
            ended.set()

    with pytest.raises(DataError, match=r"longer than 0\.01 s"):
        time_limit.within(0.01, for_ever)
    assert ended.wait(20)


def test_the_time_of_an_import_does_not_count(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time; time.sleep(1); answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    assert time_limit.within(0.7, lambda: __import__("slow_to_import").answer) == 42


def test_samples_share_a_worker_only_while_they_fit(tmp_path):
    budget, inside, seen = MemoryBudget(100, str(tmp_path / "lock")), [], []

    def work(needed):
        with budget.reserved(needed):
            inside.append(needed)
            time.sleep(0.02)
            seen.append(list(inside))
            inside.remove(needed)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [60, 60, 30, 500, 30, 60]))
    assert [together for together in seen if sum(together) > 100] == [[500]]
    with budget.reserved(60), budget.reserved(40):
        pass


def test_a_sample_too_large_for_its_worker_holds_off_those_of_the_other_workers(tmp_path):
    attempt = "import fcntl, sys; fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    command = [sys.executable, "-S", "-c", attempt, tmp_path / "lock"]
    with MemoryBudget(100, str(tmp_path / "lock")).reserved(101):
        assert subprocess.run(command, capture_output=True).returncode == 1
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_a_conversion_reads_large_samples_one_at_a_time(clean_source, out, client, monkeypatch):
    inside, seen, prepared = [], set(), prepare._prepared

    def watched(*arguments):
        inside.append(1)
        time.sleep(0.005)
        seen.add(len(inside))
        result = prepared(*arguments)
        inside.pop()
        return result

    monkeypatch.setattr(prepare, "_prepared", watched)
    monkeypatch.setattr(prepare, "_MEMORY_A_BYTE_READ", 10**12)
    shardwright.convert(clean_source, out, samples_per_shard=4, cluster=client)
    assert seen == {1}


@pytest.mark.parametrize(
    ("system", "walltime", "seconds"),
    [
        ("slurm", None, 1800),
        ("slurm", "90", 5400),
        ("slurm", "10:30", 630),
        ("slurm", "1-2", 93_600),
        ("slurm", "1-2:03", 93_780),
        ("slurm", "01:02:03", 3723),
        ("lsf", "1:30", 5400),
        ("lsf", "01:00:00", 3600),
        ("pbs", "90", 90),
    ],
)
def test_a_wall_time_is_read_as_its_system_reads_it(system, walltime, seconds):
    assert JobSpec(ClusterOptions(system, walltime=walltime)).wall_seconds() == seconds


def test_a_dry_run_estimates_the_work_and_warns_of_jobs_that_do_not_suit_it(clean_source, out, monkeypatch):
    def dry_run(**cluster):
        return shardwright.convert(
            clean_source, out, dry_run=True, cluster=ClusterOptions("slurm", **cluster)
        )

    result = dry_run(jobs=2)
    assert (result.core_seconds > 0, result.warnings) == (True, [])
    assert codes(dry_run(jobs=3).warnings) == ["too-few-shards"]
    monkeypatch.setattr(Samples, "core_seconds", lambda self, samples: 7200.0)
    assert [(one.code, one.file) for one in dry_run().warnings] == [
        ("shard-too-long", "train/train-00000.tar")
    ]
    assert dry_run(walltime="03:00:00").warnings == []
