"""The command and the function: what they take, where they run and what they print."""

import csv
import json
import subprocess
import sys

import pytest

import shardwright
from tests.support import SAMPLES, run
from tests.support.shards import places, tetrahedra, tree_state, write_tar


class Listener(shardwright.Reporter):
    def __init__(self):
        self.findings, self.last = [], None

    def found(self, findings):
        self.findings += findings

    def progress(self, stage, done, total):
        self.last = stage, done.shards, total.shards


@pytest.fixture
def mislabelled(tmp_path):
    samples = tetrahedra(range(8))
    for sample in samples.values():
        sample["json"]["genus"] = 1
    return write_tar(tmp_path / "data/a.tar", samples).parent


def test_every_way_to_name_shards(clean_shards):
    train = sorted(clean_shards.glob("train/*.tar"))
    for path, samples in [
        (clean_shards, SAMPLES),
        (f"{clean_shards}/train/", 12),
        (train[1], 4),
        (f"{clean_shards}/*/*.tar", SAMPLES),
        (f"{clean_shards}/train/train-{{00001..00002}}.tar", 8),
        (train, 12),
        (iter(train), 12),
        ([train[0], train[0]], 4),
    ]:
        result = shardwright.validate(path, strict=True)
        assert (result.findings, result.samples) == ([], samples), path
    assert shardwright.validate(clean_shards, split="test").samples == 3


def test_a_cluster_finds_the_same_and_the_reporter_hears_of_all(shards, client):
    (shards / "train/train-00001.tar").unlink()
    (shards / "train/train-00002.tar").write_bytes(b"")
    write_tar(shards / "test/test-00001.tar", {"lone": {"txt": b""}})
    before, results = tree_state(shards), []
    for cluster in (None, client):
        listener = Listener()
        results.append(shardwright.validate(shards, cluster=cluster, reporter=listener).findings)
        assert set(listener.findings) == set(results[-1])
        assert listener.last == ("validate", 4, 4)
    assert results[0] == results[1]
    assert {finding.code for finding in results[0]} >= {"numbering-gap", "empty-shard", "missing-member"}
    assert tree_state(shards) == before


def test_only_a_small_job_with_no_cluster_option_goes_without_dask(clean_shards, monkeypatch):
    assert "Dashboard" not in run("validate", clean_shards).stderr
    assert "Dashboard" in run("validate", clean_shards, "--dashboard", 0).stderr
    monkeypatch.setattr("shardwright.reading.shard_jobs.SMALL_JOB_BYTES", 1000)
    result = run("validate", clean_shards)
    assert ("Dashboard" in result.stderr, result.exit_code) == (True, 0)


def test_warnings_fail_only_with_strict(mislabelled):
    lenient, strict = run("validate", mislabelled), run("validate", mislabelled, "--strict")
    assert (lenient.exit_code, strict.exit_code) == (0, 1)
    assert "Passed: 0 errors, 8 warnings." in lenient.stdout
    assert "Failed by --strict" in strict.stdout
    assert shardwright.validate(mislabelled)
    assert not shardwright.validate(mislabelled, strict=True)


def test_a_few_findings_are_on_screen_and_all_in_a_file_or_json(mislabelled, tmp_path):
    screen = run("validate", mislabelled).stdout
    assert all(words in screen for words in ("label-disagrees (8)", "and 3 more", "--output"))
    result = run("validate", mislabelled, "--json", "--output", tmp_path / "all.csv")
    document = json.loads(result.stdout)
    assert (document["ok"], document["samples"], document["shards"]) == (True, 8, 1)
    with open(tmp_path / "all.csv", newline="") as file:
        assert list(csv.DictReader(file)) == document["findings"]
    assert [finding["sample"] for finding in document["findings"]] == [f"s{n}" for n in range(8)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "does not exist"),
        (["*.tgz"], "Nothing matches"),
        ([".", "--split", "val"], "It has: test, train"),
        ([".", "--output", "train/train-00000.tar"], "must name a .csv file"),
        ([".", "--output", ".shardwright/findings.csv"], "dataset's own files"),
    ],
)
def test_a_wrong_call_exits_2(clean_shards, monkeypatch, arguments, words):
    monkeypatch.chdir(clean_shards)
    result = run("validate", *arguments)
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_a_folder_without_shards_fails(clean_source):
    result = run("validate", clean_source)
    assert (result.exit_code, "no-shards" in result.stdout) == (1, True)


def test_names_cannot_steer_the_terminal(tmp_path):
    write_tar(tmp_path / "a.tar", [("\x1b[2Jx.json", b"{"), ("caf\udce9.json", b"{")])
    result = run("validate", tmp_path)
    assert (result.exit_code, "\x1b" in result.output, "\\x1b[2Jx" in result.output) == (1, False, True)
    assert len(json.loads(run("validate", tmp_path, "--json").stdout)["findings"]) == 3


def test_a_quick_look_loads_no_heavy_library(clean_converted):
    script = (
        "import sys, shardwright; assert shardwright.validate(sys.argv[1], quick=True);"
        "print(*{'distributed', 'pandas', 'numba', 'llvmlite'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, clean_converted], text=True).strip() == ""


@pytest.mark.slow
def test_a_sample_that_kills_its_worker_is_named_and_the_rest_are_checked(tmp_path):
    from distributed import Client, WorkerPlugin

    class Fatal(WorkerPlugin):
        def setup(self, worker):
            import os

            from shardwright.checks import shard_check

            check = shard_check.check_sample
            shard_check.check_sample = lambda key, *a, **k: (
                os._exit(1) if key == "s4" else check(key, *a, **k)
            )

    for number in range(3):
        write_tar(tmp_path / f"{number}.tar", tetrahedra(range(3 * number, 3 * number + 3)))
    scheduler = {"allowed_failures": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(
        n_workers=1, threads_per_worker=1, scheduler_kwargs=scheduler, set_as_default=False
    ) as client:
        client.register_plugin(Fatal())
        result = shardwright.validate(tmp_path, cluster=client)
    assert (places(result.findings), result.samples) == ([("worker-killed", "s4", None)], 6)
