"""A rerun finishes what was broken off."""

import os
import shutil
import subprocess
import sys
import time

import pytest

import shardwright
from shardwright.sources.demo import make_dataset
from tests.support.sources import all_files


def contents(root):
    """All but the records, which hold stamps."""
    return {path: not path.startswith(".") and (root / path).read_bytes() for path in all_files(root)}


@pytest.mark.parametrize("command", ["extract", "write"])
def test_from_every_state_that_the_disk_passes_through(
    request, clean_converted, out, tmp_path, monkeypatch, command
):
    function, states, replace = request.getfixturevalue(command), [], os.replace
    given, options = clean_converted, {"take": 2, "seed": 1}
    if command == "write":
        given, options = [{"cls": number} for number in range(4)], {"samples_per_shard": 2}

    def recording(path, target):
        if "/lease/" not in os.fspath(target):
            state = tmp_path / f"state-{len(states)}"
            states.append(shutil.copytree(out, state, ignore=shutil.ignore_patterns("lease")))
        replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", recording)
        # No helper thread writes while the folder is being copied.
        patch.setattr(
            "shardwright.commands.extraction.task.prefetch_map",
            lambda work, items, **_: (work(i) for i in items),
        )
        function(given, out, workers=1, **options)
    assert len(states) >= 8
    for state in states:
        function(given, state, **options)
        assert contents(state) == contents(out)


@pytest.fixture(scope="module")
def larger(tmp_path_factory, client):
    root = tmp_path_factory.mktemp("larger")
    make_dataset(root / "source", samples=300, vertices=4000, points=256)
    shardwright.convert(
        root / "source", root / "mds", format="mds", compression="zstd", samples_per_shard=60, cluster=client
    )
    return root / "mds"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "first_files"),
    [
        (["reshard", "--seed", "1", "--samples-per-shard", "5"], ".shardwright/tmp/unpacked-*"),
        (["subset", "--take", "250", "--samples-per-shard", "5"], "train/shard.*"),
        (["merge", "--samples-per-shard", "5", "--format", "webdataset"], "train/*.tar"),
        (["extract"], "pcd/*/*.npy"),
    ],
)
def test_a_real_kill(larger, out, tmp_path, arguments, first_files):
    def command(target):
        name, *options = arguments
        output = ["--output", target] if name == "merge" else [target]
        return [sys.executable, "-m", "shardwright", name, larger, *output, *options, "--dashboard", "off"]

    with subprocess.Popen(command(out)) as process:
        while not list(out.glob(first_files)) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    subprocess.run(command(out), check=True)
    subprocess.run(command(tmp_path / "unbroken"), check=True)
    assert contents(out) == contents(tmp_path / "unbroken")
