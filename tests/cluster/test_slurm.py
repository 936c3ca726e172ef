"""Against a real Slurm of one node."""

import json
import os
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest

from tests.support import PER_SHARD, digests
from tests.support.slurm import Slurm, slurm_daemons
from tests.support.tasks import until

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SHARDWRIGHT = [sys.executable, "-m", "shardwright"]


@pytest.fixture(scope="module")
def slurm_folder(tmp_path_factory):
    with slurm_daemons(tmp_path_factory.mktemp("slurm"), "one") as folder:
        yield folder


@pytest.fixture
def slurm(slurm_folder, tmp_path):
    (home := tmp_path / "home").mkdir()
    shutil.copy(ROOT / "Makefile", home)
    yield (running := Slurm(slurm_folder, home))
    running.stop()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def make_convert(clean_source, out):
    """With no BASE, make takes this environment as it is."""
    where = [f"DATA={clean_source}", f"OUT={out}", "CLUSTER=slurm", "JOBS=2"]
    return ["make", "convert", *where, f"ARGS=--samples-per-shard {PER_SHARD}", f"VENV={sys.prefix}", "BASE="]


@pytest.fixture
def convert(clean_source, out):
    return [*SHARDWRIGHT, "convert", clean_source, out, "--cluster", "slurm", "--jobs", 2]


def test_make_convert_gives_the_reference_bytes_and_leaves_nothing_behind(
    slurm, make_convert, out, clean_shards
):
    log = slurm.run(*make_convert)
    assert digests(out) == digests(clean_shards)
    assert slurm.jobs() == []
    assert "Submitted 2 Slurm jobs" in log
    assert sorted(os.listdir(out)) == [".huggingface.yaml", ".shardwright", "test", "train"]

    log = slurm.run(*SHARDWRIGHT, "validate", out, "--cluster", "slurm", "--jobs", 1, "--json")
    assert json.loads(log[log.index("{\n") :])["ok"]
    assert "Submitted 1 Slurm job " in log
    assert slurm.jobs() == []
    assert not list(slurm.home.glob(".shardwright*"))


def test_a_job_cancelled_in_the_middle_of_a_shard_is_replaced(slurm, make_convert, out, clean_shards):
    slurm.close_gate()
    process = slurm.start(*make_convert)
    until(lambda: len(slurm.held_jobs()) == 2)
    (folder,) = out.glob(".shardwright-jobs-*")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "worker.key")] == [0o700, 0o600]
    victim = slurm.held_jobs()[0]
    slurm.ask("scancel", victim)
    until(lambda: len(slurm.held_jobs()) == 3)
    (slurm.home / "closed").unlink()
    assert process.wait(180) == 0, slurm.log()
    assert f"Job {victim} has ended" in slurm.log()
    assert digests(out) == digests(clean_shards)
    assert slurm.jobs() == []
    assert sorted(os.listdir(out / ".shardwright")) == ["manifest.json", "samples.parquet", "settings.toml"]


def test_a_shard_that_outlasts_every_job_is_blamed_on_the_time_limit(slurm, convert, out):
    """Slurm looks at time limits only twice a minute, so the test ends each job, in Slurm's words."""
    slurm.close_gate()
    process, ended = slurm.start(*convert, "--jobs", 1, "--split-ratio", "all=1"), set()
    while process.poll() is None:
        until(lambda: process.poll() is not None or set(slurm.held_jobs()) - ended)
        for job in set(slurm.held_jobs()) - ended:
            with next(out.glob(f".shardwright-jobs-*/*-{job}.out")).open("a") as log:
                log.write(f"slurmstepd: error: *** JOB {job} ON n CANCELLED AT 12:00 DUE TO TIME LIMIT ***\n")
            slurm.ask("scancel", job)
            ended.add(job)
    assert process.returncode == 1
    assert ("out-of-time" in slurm.log(), "--memory" in slurm.log()) == (True, False), slurm.log()


def test_the_queue_flag_comes_before_its_variable(slurm, convert):
    slurm.environment["SBATCH_PARTITION"] = "main"
    assert "invalid partition" in slurm.run(*convert, "--queue", "nowhere", status=1).lower()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_waiting_is_shown_and_a_signal_cancels_the_waiting_jobs(slurm, convert, number):
    process = slurm.start("env", "--default-signal", *convert, "--queue", "closed")
    until(lambda: "2 jobs PENDING (PartitionDown)" in slurm.log())
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert slurm.jobs() == []
    assert "Traceback" not in slurm.log()


def test_sigterm_cancels_the_running_jobs_of_a_python_script(slurm, clean_source, out):
    slurm.close_gate()
    script = "import shardwright, sys; shardwright.convert(*sys.argv[1:], cluster='slurm')"
    process = slurm.start(sys.executable, "-c", script, clean_source, out)
    until(slurm.held_jobs)
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    assert slurm.jobs() == []
    assert not list(out.glob(".shardwright-*"))


def test_a_refused_job_is_explained_in_slurms_words(slurm, convert):
    log = slurm.run(*convert, "--queue", "nowhere", status=1)
    assert "invalid partition" in log.lower()
    assert "Traceback" not in log


def test_jobs_that_cannot_start_a_worker_end_the_run_with_their_last_words(slurm, convert):
    slurm.environment["DASK_JOBQUEUE__SLURM__PYTHON"] = "/no/such/python"
    log = slurm.run(*convert, status=1)
    assert "workers-failed" in log
    assert "/no/such/python: No such file" in log
    assert slurm.jobs() == []


def test_the_sbatch_example_keeps_to_the_jobs_cores(slurm, clean_source, out, clean_shards):
    slurm.environment["SHARDWRIGHT"] = f"{sys.prefix}/bin/shardwright"
    submit = ["sbatch", "--cpus-per-task=1", "--mem=2G", "--output=job.log", ROOT / "examples/convert.sbatch"]
    slurm.run(*submit, clean_source, out, "--samples-per-shard", PER_SHARD)
    until(lambda: not slurm.jobs())
    log = (slurm.home / "job.log").read_text()
    assert digests(out) == digests(clean_shards), log
    assert "1 thread" in log
    assert "0 errors" in log or "No errors" in log, log
