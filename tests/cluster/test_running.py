"""Clusters that someone else started, with Dask's own commands."""

import os
import subprocess
import sys
from pathlib import Path

import dask.config
import pytest
from distributed import Client, Security
from tornado.tcpclient import TCPClient

import shardwright
from shardwright.cluster import connect
from shardwright.model.findings import DataError
from shardwright.storage import locate
from tests.support import PER_SHARD, codes, digests, gate, run
from tests.support.tasks import square, until

pytestmark = pytest.mark.slow


class Cluster:
    """A scheduler on loopback that requires TLS, as Dask's configuration says."""

    def __init__(self, folder, settings):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        serialized = dask.config.serialize(settings)
        self._environment = os.environ | {"DASK_INTERNAL_INHERIT_CONFIG": serialized, "GATE": str(folder)}
        self.scheduler = self._start("scheduler")
        self.client = Client(scheduler_file=self.file, set_as_default=False)

    def add_worker(self, name, *arguments, wrapper=(), **environment):
        options = ["--name", name, "--nthreads", "1", "--no-nanny", *arguments]
        process = self._start("worker", *options, wrapper=wrapper, **environment)
        until(lambda: name in [w["name"] for w in self.client.scheduler_info()["workers"].values()])
        return process

    def stop(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, program, *arguments, wrapper=(), **environment):
        listening = ["--host", "127.0.0.1", "--protocol", "tls", "--dashboard-address", "127.0.0.1:0"]
        listening += ["--port", "0"] if program == "scheduler" else []
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--scheduler-file", self.file]
        with (self.folder / "log").open("a") as log:
            self.processes.append(
                subprocess.Popen(
                    [*wrapper, *command, *listening, *arguments],
                    env=self._environment | environment,
                    cwd=Path(__file__).parents[2],
                    stderr=log,
                )
            )
        return self.processes[-1]


def without(folder):
    """Runs a command as on a node where nothing is mounted on that folder."""
    return ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder]


@pytest.fixture
def cluster(tmp_path):
    keys = Security.temporary()
    (pem := tmp_path / "tls.pem").write_text(keys.tls_worker_key + keys.tls_worker_cert)
    tls = {"ca-file": str(pem)} | {role: {"cert": str(pem)} for role in ("scheduler", "worker", "client")}
    settings = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    flat = {f"distributed.comm.tls.{role}.cert": str(pem) for role in ("scheduler", "worker", "client")}
    with dask.config.set(flat | {"distributed.comm.tls.ca-file": str(pem)}):
        yield (running := Cluster(tmp_path, settings))
        running.stop()


def test_a_scheduler_file_and_an_address_with_tls(cluster, clean_source, clean_shards, tmp_path):
    cluster.add_worker("one")
    out, address = tmp_path / "out", cluster.client.scheduler.address
    result = run("convert", clean_source, out, "--samples-per-shard", PER_SHARD, "--cluster", cluster.file)
    assert digests(out) == digests(clean_shards), result.output
    assert "/shardwright" in result.stderr
    assert sorted(os.listdir(out)) == [".huggingface.yaml", ".shardwright", "test", "train"]
    assert address.startswith("tls://")
    assert run("validate", out, "--cluster", address).exit_code == 0
    assert cluster.client.submit(abs, -1).result() == 1


def test_a_late_worker_takes_over_from_a_killed_one(cluster, clean_source, clean_shards, tmp_path):
    (tmp_path / "closed").touch()
    first = cluster.add_worker("first", "--preload", gate.__file__)

    class Swap(shardwright.Reporter):
        def progress(self, *_):
            if (tmp_path / "holds-first").exists() and first.poll() is None:
                first.kill()
                first.wait()
                cluster.add_worker("late")

    out = tmp_path / "out"
    shardwright.convert(
        clean_source, out, samples_per_shard=PER_SHARD, cluster=cluster.client, reporter=Swap()
    )
    assert first.returncode == -9
    assert digests(out) == digests(clean_shards)
    assert sorted(os.listdir(out / ".shardwright")) == ["manifest.json", "samples.parquet", "settings.toml"]


def test_every_unfit_worker_is_named_before_the_work_starts(cluster, source, tmp_path):
    (out := tmp_path / "out").mkdir()
    cluster.add_worker("fit")
    cluster.add_worker("old", "--preload", "import shardwright; shardwright.__version__ = '0.0.0'")
    cluster.add_worker("bare", "--preload", "import sys; sys.modules['shardwright'] = None")
    for name, hidden in {"no-source": source, "own-output": out}.items():
        cluster.add_worker(name, wrapper=without(hidden))
    with pytest.raises(DataError) as caught:
        shardwright.convert(source, out, cluster=cluster.client)
    named = {(finding.cause.split()[1], finding.code) for finding in caught.value.findings}
    assert named == {
        ("old", "worker-version"),
        ("bare", "worker-version"),
        ("no-source", "worker-cannot-reach"),
        ("own-output", "worker-cannot-reach"),
    }
    assert digests(out) == {}


def test_an_unfit_worker_that_joins_late_does_no_work(cluster, tmp_path):
    (out := tmp_path / "out").mkdir()
    first = cluster.add_worker("fit")
    with connect(cluster.client, writes=[locate(out)]) as session:
        first.kill()
        cluster.add_worker("late", wrapper=without(out))
        with pytest.raises(DataError, match="worker late on"):
            list(session.run(square, [1], stage="write"))


@pytest.mark.parametrize("resets", [False, True])
def test_a_scheduler_that_goes_away_is_put_into_words(cluster, monkeypatch, resets):
    def reset(*_, **__):
        # Tornado's words when a dying process accepts a connection and drops it.
        raise ValueError("IOStream is not idle; cannot convert to SSL")

    cluster.add_worker("one")
    cluster.client.close()
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        with pytest.raises(DataError) as caught, connect(cluster.file) as session:  # noqa: PT012
            if resets:
                monkeypatch.setattr(TCPClient, "connect", reset)
            cluster.scheduler.kill()
            list(session.run(square, range(3), stage="write"))
        assert codes(caught.value.findings) == ["scheduler-lost"]
        with pytest.raises(DataError) as caught, connect(cluster.file):
            pass
    assert codes(caught.value.findings) == ["scheduler-unreachable"]


def test_so_is_one_that_goes_away_before_the_first_worker_joins(cluster):
    class Killer(shardwright.Reporter):
        def note(self, text):
            if text.startswith("Waiting for a worker"):
                cluster.scheduler.kill()

    cluster.client.close()
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(DataError) as caught,
        connect(cluster.file, reporter=Killer()),
    ):
        pass
    assert codes(caught.value.findings) == ["scheduler-lost"]
