import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import shardwright
from tests.support import PER_SHARD, SAMPLES
from tests.support import s3 as s3_support
from tests.support.terminal import Tmux

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=1500)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Indexes go to a temporary folder. Compiled kernels lie beside the source, so all tests share them."""
    real = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        for name, tool in {"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv"}.items():
            patch.setenv(name, os.environ.get(name, str(real / tool)))
        patch.delenv("SHARDWRIGHT_CACHE_DIR", raising=False)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_cloud():
    """No test can reach a developer's buckets, or ask a cloud machine for its credentials."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in s3_support.environment("http://127.0.0.1:1").items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def s3_server():
    with s3_support.S3Server() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """A new bucket on a real S3 server, which this process and its children reach. Mark the test slow."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server.endpoint)
    return s3_server.new_bucket()


@pytest.fixture
def tmux(tmp_path):
    """A real terminal. Mark the test slow."""
    with closing(Tmux(tmp_path)) as terminal:
        yield terminal


@pytest.fixture(scope="session")
def client():
    """A real Dask cluster in this process. Passing it as `cluster=` spares each test the start of one."""
    import dask.config
    from distributed import Client
    from distributed.comm.inproc import global_manager

    from shardwright.cluster.servers import lean_settings

    # Or else Dask looks for a route to the internet, and opens its web ports on that interface.
    global_manager._ip = "127.0.0.1"
    # Textual's pilot waits after each key until the process is idle, which Dask's monitors would prevent.
    monitors = ("distributed.admin.", "distributed.worker.profile.")
    quiet = {key: value for key, value in lean_settings(profile=False).items() if key.startswith(monitors)}
    with dask.config.set(quiet):
        running = Client(
            processes=False,
            n_workers=1,
            threads_per_worker=2,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            set_as_default=False,
        )
    with running:
        yield running


@pytest.fixture(scope="session")
def clean_source(tmp_path_factory):
    """A small dataset in the obj/pcd layout: 12 samples in train, 3 in test. Never change it."""
    from shardwright.sources.demo import make_dataset

    root = tmp_path_factory.mktemp("clean") / "source"
    make_dataset(root, samples=SAMPLES, vertices=300, points=64)
    return root


@pytest.fixture(scope="session")
def clean_shards(clean_source, tmp_path_factory):
    """The shards of `clean_source` as the baseline writes them, with no manifest. Never change them."""
    from benchmarks.baseline import write_all

    out = tmp_path_factory.mktemp("baseline") / "shards"
    write_all(clean_source, out, PER_SHARD)
    return out


@pytest.fixture(scope="session")
def clean_converted(clean_source, client, tmp_path_factory):
    """The same shards as `convert` writes them, with records. Never change them."""
    out = tmp_path_factory.mktemp("converted") / "out"
    shardwright.convert(clean_source, out, samples_per_shard=PER_SHARD, cluster=client)
    return out


@pytest.fixture
def source(clean_source, tmp_path):
    return Path(shutil.copytree(clean_source, tmp_path / "source"))


@pytest.fixture
def shards(clean_shards, tmp_path):
    return Path(shutil.copytree(clean_shards, tmp_path / "shards"))


@pytest.fixture
def converted(clean_converted, tmp_path):
    return Path(shutil.copytree(clean_converted, tmp_path / "converted"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("there is no ../shared folder")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def convert(source, out, client):
    """Convert `source` into `out`, four samples a shard unless told otherwise."""

    def run(**options):
        return shardwright.convert(
            source, out, **{"samples_per_shard": PER_SHARD, "cluster": client} | options
        )

    return run


@pytest.fixture
def refusal(convert):
    """The findings of a conversion that must fail."""

    def run(**options):
        with pytest.raises(shardwright.DataError) as caught:
            convert(**options)
        return caught.value.findings

    return run
