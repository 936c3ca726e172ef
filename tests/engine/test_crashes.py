"""Runs that are broken off: before each change to the disk in turn, and by real signals."""

import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

import shardwright
from shardwright.sources.demo import make_dataset
from tests.support import codes, digests, gate
from tests.support.sources import all_files, expected

RECORDS = [
    ".huggingface.yaml",
    ".shardwright/manifest.json",
    ".shardwright/samples.parquet",
    ".shardwright/settings.toml",
]


def assert_whole_and_unmixed(out, old, new):
    held = digests(out)
    assert held.items() <= old.items() or held.items() <= new.items()
    assert [name for name in all_files(out) if not name.startswith((".shardwright/", RECORDS[0]))] == list(
        held
    )
    verdict = shardwright.validate(out, quick=True)
    assert held in (old, new) if verdict.ok else "unfinished" in codes(verdict.findings)


@pytest.mark.parametrize("reshuffle", [False, True])
def test_a_rerun_finishes_from_every_state_that_the_disk_passes_through(
    convert, source, out, client, tmp_path, monkeypatch, reshuffle
):
    old = {}
    if reshuffle:
        convert(samples_per_shard=5, seed=1)
        old = digests(out)
    new, states, counter = expected(source, tmp_path, 6), [], itertools.count()

    def recording(change):
        def changed(path, *rest, **options):
            if (
                os.fspath(path).startswith(str(out))
                and "/lease/" not in os.fspath(path)
                and os.path.exists(path)
            ):
                # A copy is what a kill would leave, without the cost of a process for each state.
                state = tmp_path / f"state-{next(counter)}"
                states.append(shutil.copytree(out, state, ignore=shutil.ignore_patterns("lease")))
            return change(path, *rest, **options)

        return changed

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", recording(os.replace))
        patch.setattr(os, "unlink", recording(os.unlink))
        convert(samples_per_shard=6, workers=1)
    assert len(states) > 8
    for state in states[1:]:
        assert_whole_and_unmixed(state, old, new)
        shardwright.convert(source, state, samples_per_shard=6, cluster=client)
        assert digests(state) == new
        assert all_files(state) == RECORDS + list(new)


def start(source, out, *options, program=("-m", "shardwright"), **environment):
    return subprocess.Popen(
        [sys.executable, *program, "convert", source, out, "--samples-per-shard", "8", *options],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.002)


def start_held(source, out, folder):
    """A run that stays in its first shards until `folder/closed` is removed."""
    (folder / "closed").touch()
    process = start(source, out, "--workers", "2", program=["-P", gate.__file__], GATE=str(folder))
    wait_for(lambda: any(folder.glob("holds-*")), process)
    return process


@pytest.fixture(scope="module")
def larger(tmp_path_factory):
    root = tmp_path_factory.mktemp("larger") / "source"
    make_dataset(root, samples=160, vertices=4000, points=256)
    return root


@pytest.mark.parametrize(
    ("sign", "seed"),
    [
        (signal.SIGKILL, 0),
        (signal.SIGINT, 1),
        *(pytest.param(signal.SIGKILL, seed, marks=pytest.mark.slow) for seed in range(2, 10)),
        *(
            pytest.param(s, seed, marks=pytest.mark.slow)
            for s in (signal.SIGINT, signal.SIGTERM)
            for seed in (10, 11)
        ),
    ],
)
def test_real_signals(larger, out, client, tmp_path, sign, seed):
    rng, old, new = random.Random(seed), {}, expected(larger, tmp_path, 8)
    if seed % 2:
        shardwright.convert(larger, out, samples_per_shard=7, seed=1, cluster=client)
        old = digests(out)
    process, receipts = start(larger, out), rng.randrange(len(new))
    wait_for(lambda: len(list(out.glob(".shardwright/receipts/*"))) > receipts, process)
    time.sleep(rng.uniform(0, 0.02))
    process.send_signal(sign)
    output = process.communicate()[0]
    assert "Traceback" not in output
    assert process.returncode in (0, -sign, 128 + sign)
    assert_whole_and_unmixed(out, old, new)
    shardwright.convert(larger, out, samples_per_shard=8, cluster=client)
    assert digests(out) == new
    assert all_files(out) == RECORDS + list(new)


SIGNALLED = """
import asyncio, atexit, os, distributed
from shardwright.cli.main import main

def signalled(step):
    async def slowed(server, *arguments, **options):
        if not sent:
            sent.append(os.kill(os.getpid(), 15))
        await asyncio.sleep(0.2)
        return await step(server, *arguments, **options)
    return slowed

sent, (kind, _, name) = [], os.environ["MOMENT"].partition(".")
if name:
    setattr(kind := getattr(distributed, kind), name, signalled(getattr(kind, name)))
else:
    atexit.register(lambda: os.kill(os.getpid(), 15) or sum(range(10**6)))
main()
"""


@pytest.mark.parametrize(
    "moment",
    [
        "Worker.close",
        *(
            pytest.param(moment, marks=pytest.mark.slow)
            for moment in (
                *("Scheduler.start_unsafe", "Worker.start_unsafe", "Client._start"),
                *("Client._close", "Scheduler.close", "exit"),
            )
        ),
    ],
)
def test_a_signal_while_the_cluster_starts_or_stops(clean_source, out, moment):
    process = start(clean_source, out, "--workers", "2", program=["-c", SIGNALLED], MOMENT=moment)
    output = process.communicate()[0]
    assert process.returncode == (-signal.SIGTERM if moment == "exit" else 128 + signal.SIGTERM), output
    assert not re.search("Traceback|error|ERROR|Warning", output), output
    assert not list(out.glob(".shardwright/lease/*"))


HANGING = """
import os, pathlib, time
from shardwright.cli.main import main
from shardwright.storage import LocalLocation

def hanging(read):
    def hang(file):
        if file.name.endswith(".npz"):
            pathlib.Path(os.environ["MARK"]).touch()
            time.sleep(600)
        return read(file)
    return hang

LocalLocation.read_bytes = hanging(LocalLocation.read_bytes)
main()
"""


def test_while_a_read_hangs_ctrl_c_says_stopping_and_a_second_ends_the_run(
    clean_source, out, client, tmp_path
):
    mark = tmp_path / "hangs"
    with start(clean_source, out, "--dashboard", "off", program=["-c", HANGING], MARK=str(mark)) as process:
        try:
            wait_for(lambda: mark.exists() and any(out.glob(".shardwright/tmp/*")), process)
            process.send_signal(signal.SIGINT)
            assert any(line.startswith("Stopping.") for line in process.stdout)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()
    shardwright.convert(clean_source, out, samples_per_shard=8, cluster=client)
    assert digests(out) == expected(clean_source, tmp_path, 8)


def test_a_second_run_is_refused_until_the_first_is_dead(larger, out, client, tmp_path):
    first = start_held(larger, out, tmp_path)
    try:
        with pytest.raises(shardwright.DataError, match=f"in use by process {first.pid}"):
            shardwright.convert(larger, out, cluster=client)
    finally:
        first.kill()
        first.communicate()
    assert shardwright.convert(larger, out, cluster=client).samples == 160


@pytest.mark.slow
def test_a_disk_that_fills_up_on_the_way(larger, tmp_path, client):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk takes root")
    out, new = disk / "out", expected(larger, tmp_path, 8)
    try:
        process = start_held(larger, out, tmp_path)
        (disk / "filler").write_bytes(bytes(54 << 20))
        (tmp_path / "closed").unlink()
        output = process.communicate()[0]
        assert (process.returncode, "no-space" in output, "Traceback" in output) == (1, True, False)
        assert_whole_and_unmixed(out, {}, new)
        (disk / "filler").unlink()
        shardwright.convert(larger, out, samples_per_shard=8, cluster=client)
        assert digests(out) == new
        assert all_files(out) == RECORDS + list(new)
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_killed_run_never_leaves_a_point_store_that_reads_as_zeros(larger, out, client, seed):
    process = start(larger, out, "--zarr")
    wait_for((out / ".shardwright/points.zarr").exists, process)
    time.sleep(random.Random(seed).uniform(0, 0.4 * seed))
    process.kill()
    process.communicate()
    with suppress(shardwright.ShardwrightError):
        assert shardwright.open_points(out, "train").points.compute().any(axis=(1, 2)).all()
    shardwright.convert(larger, out, samples_per_shard=8, zarr=True, cluster=client)
    clouds = [sample["pcd.npy"] for sample in shardwright.open_dataset(out, "train")]
    assert np.array_equal(shardwright.open_points(out, "train").points.compute(), clouds)
    assert shardwright.validate(out, cluster=client).ok
