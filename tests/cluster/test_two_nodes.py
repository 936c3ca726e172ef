"""A conversion on two nodes with their own names and addresses, which a real network joins."""

import os
import sys

import pytest

import shardwright
from tests.support import digests
from tests.support.slurm import Slurm, slurm_daemons
from tests.support.tasks import until

pytestmark = pytest.mark.slow

STEPS = """
import os, pathlib, socket, time

def jitter(sample, rng, gate):
    gate = pathlib.Path(gate)
    while (gate / "closed").exists() and any(gate.glob("out/.shardwright/receipts/*")):
        (gate / f"holds-{socket.gethostname()}").touch()
        time.sleep(0.2)
    sample["pcd.npy"] = sample["pcd.npy"] + rng.normal(size=3).astype("float32")
    return sample
"""


@pytest.fixture
def slurm(tmp_path):
    (folder := tmp_path / "slurm").mkdir()
    with slurm_daemons(folder, "two"):
        running = Slurm(folder, tmp_path)
        del running.environment["DASK_JOBQUEUE__SLURM__INTERFACE"]
        running.environment["DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP"] = "11s"
        yield running
        running.stop()


def test_a_node_is_lost_and_the_others_link_is_cut_and_restored(slurm, clean_source, tmp_path, client):
    (tmp_path / "steps.py").write_text(STEPS)
    step, out = f"{tmp_path}/steps.py:jitter(gate={str(tmp_path)!r})", tmp_path / "out"
    shardwright.convert(clean_source, tmp_path / "local", steps=[step], samples_per_shard=2, cluster=client)

    (tmp_path / "closed").touch()
    command = [sys.executable, "-m", "shardwright", "convert", clean_source, out, "--step", step]
    process = slurm.start(*command, "--samples-per-shard", 2, "--cluster", "slurm", "--jobs", 2)
    until(lambda: slurm.held_jobs() == ["node1", "node2"] or process.poll() is not None)
    assert process.poll() is None, slurm.log()

    # With its link cut first, node1 dies without closing a connection.
    slurm.ask("ip", "link", "set", "link1", "down")
    (tmp_path / "slurm/off-node1").touch()
    slurm.ask("ip", "link", "set", "link2", "down")
    told = slurm.log().count("Waiting for a worker")
    # Cut off, node2 still sees the files, and goes on with its shard.
    (tmp_path / "closed").unlink()
    until(lambda: slurm.log().count("Waiting for a worker") > told)
    slurm.ask("ip", "link", "set", "link2", "up")

    assert process.wait(300) == 0, slurm.log()
    assert "Another takes its place" in slurm.log()
    assert digests(out) == digests(tmp_path / "local")
    assert sorted(os.listdir(out / ".shardwright")) == sorted(os.listdir(tmp_path / "local/.shardwright"))
    assert shardwright.validate(out, cluster=client).ok
