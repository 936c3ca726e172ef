"""Tasks on a real cluster: their results, names, progress and ends."""

import hashlib
import json
import os
import subprocess
import sys
import tarfile
import threading

import dask.array as da
import pytest
from distributed import get_task_stream
from distributed.utils import key_split

from shardwright.cluster import ClusterOptions, connect, local, run
from shardwright.cluster.task import TaskMeter
from shardwright.engine.receipts import STAGED
from shardwright.model.findings import DataError
from shardwright.model.progress import Amount
from tests.support import PER_SHARD, codes, digests
from tests.support.tasks import Recorder, die_of_poison, die_once, square, until

SEEN = []
GO_ON = threading.Event()


@pytest.fixture(autouse=True)
def _fresh():
    SEEN.clear()
    GO_ON.clear()
    yield
    GO_ON.set()


def test_every_item_gives_its_result_and_its_counts_once(client, monkeypatch):
    monkeypatch.setattr(run, "_TASKS_SUBMITTED", 8)
    with connect(client, reporter=(heard := Recorder())) as session:
        results = list(session.run(square, range(30), stage="write", total=Amount(samples=60)))
    assert sorted(results) == [(number, number**2) for number in range(30)]
    assert heard.steps[0] == ("write", Amount(), Amount(30, 60))
    assert heard.steps[-1] == ("write", Amount(30, 60, 300), Amount(30, 60))
    assert client.submit(abs, -1).result() == 1


def test_dask_knows_tasks_by_their_stage_and_split(client):
    splits = ["train", "test", "fold-1", "deadbeef", "café bar"]
    with connect(client) as session, get_task_stream(client) as stream:
        list(session.run(square, range(5), stage="write", groups=splits))
    names = {key_split(task["key"]) for task in stream.data}
    assert names == {"write-train", "write-test", "write_fold_1", "write_deadbeef", "write-café-bar"}


def note_start_and_end(number):
    SEEN.extend([number])
    GO_ON.wait(0.01)
    SEEN.extend([number])


def test_workers_limits_the_tasks_at_once_on_a_running_cluster(client):
    with connect(client, workers=1) as session:
        list(session.run(note_start_and_end, range(4), stage="write"))
    assert SEEN == [0, 0, 1, 1, 2, 2, 3, 3]


def fail_or_spin(fails):
    if fails:
        until(lambda: SEEN)
        raise KeyError("from the task")
    try:
        SEEN.append("started")
        until(lambda: TaskMeter().advance())
    finally:
        SEEN.append("ended")


def test_a_tasks_error_is_raised_only_when_the_others_have_stopped(client):
    with connect(client) as session:
        with pytest.raises(KeyError, match="from the task"):
            list(session.run(fail_or_spin, [False, True], stage="write"))
        assert SEEN == ["started", "ended"]


def hold_the_last(block):
    if block[0] == 3:
        GO_ON.wait(120)
    return block + 1


def test_computing_an_array_reports_progress_on_the_way(client):
    class Opener(Recorder):
        def progress(self, stage, done, total):
            super().progress(stage, done, total)
            if done.samples:
                GO_ON.set()

    array = da.arange(4, chunks=1).map_blocks(hold_the_last, meta=da.arange(0)._meta)
    with connect(client, reporter=(heard := Opener())) as session:
        (result,) = session.compute(array, stage="points", total=Amount(samples=100))
    assert result.tolist() == [1, 2, 3, 4]
    samples = [done.samples for _, done, _ in heard.steps]
    assert (samples[0], samples[-1], sorted(samples)) == (0, 100, samples)
    assert any(0 < count < 100 for count in samples)


@pytest.fixture
def processes(monkeypatch):
    monkeypatch.setattr(local, "THREADS_A_PROCESS", 2)
    return ClusterOptions(workers=4, dashboard="off")


@pytest.mark.slow
def test_a_sample_that_kills_its_worker_is_named_and_the_other_shards_are_finished(processes):
    shards = [["a", "b"], ["c", "poison", "d"], ["e"], ["f"], ["g"]]
    files, results = [f"train-{number:05d}.tar" for number in range(5)], {}
    with connect(processes) as session, pytest.raises(DataError) as caught:
        results.update(session.run(die_of_poison, shards, stage="write", files=files))
    assert results == {0: ["a", "b"], 2: ["e"], 3: ["f"], 4: ["g"]}
    (finding,) = caught.value.findings
    assert (finding.code, finding.sample, finding.file) == ("worker-killed", "poison", "train-00001.tar")


def test_a_killed_worker_is_replaced_and_its_task_runs_again(tmp_path):
    with connect(ClusterOptions(workers=1, dashboard="off"), apart=True) as session:
        ((_, pid),) = session.run(die_once, [tmp_path / "died"], stage="write")
    assert (tmp_path / "died").exists()
    assert pid != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_worker_processes_that_cannot_start_end_the_run(processes, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    monkeypatch.setattr(local, "_FAILED_STARTS_ALLOWED", 1)
    with pytest.raises(DataError) as caught, connect(processes):
        pass
    assert codes(caught.value.findings) == ["workers-failed"]


_WATCHED = """
import json, sys
from shardwright.cluster import ClusterOptions, connect
addresses = []
sys.addaudithook(lambda event, a: event in ("socket.bind", "socket.connect") and addresses.append(a[1][0]))
with connect(ClusterOptions(workers=1), apart=sys.argv[1] == "apart") as session:
    list(session.run(abs, [1], stage="write"))
print(json.dumps([sorted(set(addresses)), "bokeh" in sys.modules]))
"""


@pytest.mark.parametrize("where", ["inside", pytest.param("apart", marks=pytest.mark.slow)])
def test_a_local_cluster_stays_on_loopback_and_is_silent(where):
    done = subprocess.run([sys.executable, "-c", _WATCHED, where], capture_output=True, text=True)
    assert (done.stderr, json.loads(done.stdout)) == ("", [["127.0.0.1"], False])


_POISON = """
import os, signal
from shardwright.sources.obj_pcd import ObjPcdReader

def read(reader, entry, *rest, read=ObjPcdReader.read):
    if entry.id == os.environ["POISON"]:
        os.kill(os.getpid(), signal.SIGKILL)
    return read(reader, entry, *rest)

ObjPcdReader.read = read
"""
_KILL_BEFORE_A_RECEIPT = """
from shardwright.engine import task

def write_receipt(*arguments, write_receipt=task.write_receipt):
    if not os.path.exists(killed := f"{__file__}.killed"):
        os.mkdir(killed)
        os.kill(os.getpid(), signal.SIGKILL)
    write_receipt(*arguments)

task.write_receipt = write_receipt
"""


@pytest.mark.slow
@pytest.mark.parametrize("also", ["", _KILL_BEFORE_A_RECEIPT], ids=["alone", "and-before-a-receipt"])
def test_a_sample_that_kills_the_command_is_named_every_time(clean_source, clean_shards, tmp_path, also):
    (tmp_path / "sitecustomize.py").write_text(_POISON + also)
    with tarfile.open(clean_shards / "train/train-00001.tar") as shard:
        poison = shard.getnames()[5].partition(".")[0]
    out, environment = tmp_path / "out", os.environ | {"PYTHONPATH": str(tmp_path), "POISON": poison}
    call = [sys.executable, "-m", "shardwright", "convert", clean_source, out, "--workers=2", "--json"]
    call.append(f"--samples-per-shard={PER_SHARD}")
    for _ in range(2):
        done = subprocess.run(call, env=environment, capture_output=True)
        (finding,) = [one for one in json.loads(done.stdout)["findings"] if one["severity"] == "error"]
        assert (done.returncode, finding["code"], finding["sample"]) == (1, "worker-killed", poison)
        assert finding["file"].endswith("train/train-00001.tar")
    # A kill can leave a shard without its receipt. The shards built after that wait in the staging folder.
    staged = [hashlib.sha1(path.read_bytes()).hexdigest() for path in (out / STAGED).glob("*")]
    others = {k: v for k, v in digests(clean_shards).items() if k != "train/train-00001.tar"}
    assert digests(out) == {path: digest for path, digest in others.items() if digest not in staged}
    assert "--exclude" in finding["remedy"]
    (tmp_path / "poison.txt").write_text(poison)
    done = subprocess.run([*call, "--exclude", tmp_path / "poison.txt"], env=environment, capture_output=True)
    assert json.loads(done.stdout)["samples"] == 14
