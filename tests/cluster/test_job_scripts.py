"""What is said to each batch system, and what is made of its answers. test_slurm.py has the real one."""

import json
import subprocess
import sys

import dask.config
import pytest
import yaml

from shardwright import UsageError
from shardwright.cluster import ClusterOptions, job_script
from shardwright.cluster.job_folder import job_folder
from shardwright.cluster.job_queue import QUEUES, JobId, QueueError
from shardwright.cluster.job_spec import TLS_FILES, JobSpec
from shardwright.storage import locate
from tests.support import run

FLAGS = {"cores": 12, "memory": "16GiB", "queue": "short", "account": "lab", "walltime": "1-02:30:00"}


@pytest.mark.parametrize(
    ("system", "directive", "lines"),
    [
        ("slurm", "#SBATCH", ["-p short", "-A lab", "--cpus-per-task=12", "--mem=16G", "-t 1-02:30:00"]),
        ("pbs", "#PBS", ["-q short", "-A lab", "-l select=1:ncpus=12:mem=16GB", "-l walltime=26:30:00"]),
        ("lsf", "#BSUB", ["-q short", '-P "lab"', "-n 12", "-W 26:30"]),
        ("sge", "#$", ["-q short", "-P lab", "-l h_rt=26:30:00"]),
    ],
)
def test_flags_reach_each_systems_script(system, directive, lines):
    script = job_script(ClusterOptions(system, **FLAGS))
    assert {f"{directive} {line}" for line in lines} <= set(script.splitlines())
    assert all(words in script for words in (" tls://", "--tls-key", "--nthreads 4", "--nworkers 3"))
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_dasks_configuration_fills_in_what_the_flags_leave():
    configured = {"cores": 2, "memory": "8GiB", "queue": "long", "job-script-prologue": ["module load x"]}
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in configured.items()}):
        lines = job_script(ClusterOptions("slurm", queue="short")).splitlines()
    assert {"#SBATCH --cpus-per-task=2", "#SBATCH --mem=8G", "#SBATCH -p short", "module load x"} <= set(
        lines
    )


@pytest.mark.parametrize(
    "call",
    [
        "convert SRC OUT",
        "extract SHARDS OUT",
        "reshard SHARDS OUT",
        "validate SHARDS",
        "stats SHARDS",
        "diff SHARDS SHARDS",
        "objects build SRC OUT",
        "objects import SRC OUT",
        "fields rechunk SRC OUT",
    ],
)
def test_a_dry_run_prints_the_script_and_writes_nothing(clean_source, clean_shards, tmp_path, call):
    places = {"SRC": clean_source, "SHARDS": clean_shards, "OUT": tmp_path / "out"}
    words = [places.get(word, word) for word in call.split()]
    result = run(*words, "--cluster", "slurm", "--dry-run", "--json")
    assert "#SBATCH -J shardwright" in json.loads(result.stdout)["job_script"]
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_with_no_plan_and_no_script_to_show_is_a_wrong_call(clean_shards):
    result = run("validate", clean_shards, "--dry-run")
    assert (result.exit_code, "--cluster slurm" in result.stderr) == (2, True)


def test_loading_dask_jobqueue_leaves_ctrl_c_alone():
    script = (
        "import signal; from shardwright.cluster import job_script; before = signal.getsignal(2);"
        "job_script('slurm'); assert signal.getsignal(2) is before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_output_whose_name_would_be_code_does_not_hold_the_jobs_files(tmp_path, monkeypatch):
    (out := tmp_path / "my $(data)").mkdir()
    (out / ".shardwright-jobs-of-a-killed-run").mkdir()
    monkeypatch.chdir(tmp_path)
    with job_folder(JobSpec(ClusterOptions("slurm")), [locate(out)], dict.fromkeys(TLS_FILES, "")) as folder:
        assert folder.parent == tmp_path
    assert list(tmp_path.rglob("*")) == [out]


PBS_LIST = """
head:
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
41.head.exampl* me       workq    shardwrig*    --    1   4    5gb 00:30 Q   --
42.head.exampl* me       workq    shardwrig*   1234   1   4    5gb 00:30 R 00:01
43.head.exampl* me       workq    shardwrig*   1235   1   4    5gb 00:30 C 00:02
"""
SGE_LIST = """\
job-ID  prior   name       user         state submit/start at     queue          slots ja-task-ID
--------------------------------------------------------------------------------------------------
     41 0.00000 shardwrigh me           qw    01/02/2026 10:00:00                    1
     42 0.55500 shardwrigh me           r     01/02/2026 10:00:00 all.q@node1        1
     43 0.55500 shardwrigh me           Eqw   01/02/2026 10:00:00                    1
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Put a program on PATH that only prints the given answer."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    def install(name, answer, status=0):
        (tmp_path / name).write_text(f"#!/bin/sh\ncat <<'END'\n{answer}\nEND\nexit {status}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("system", "submitted", "job", "listed", "states"),
    [
        (
            "slurm",
            "41;east",
            "41",
            "41 PENDING (Priority)\n42 RUNNING (None)",
            ["PENDING (Priority)", "RUNNING"],
        ),
        ("pbs", "41.head.example.org", "41.head.example.org", PBS_LIST, ["Q", "R"]),
        ("lsf", "Job <41> is submitted to queue <q2>.", "41", "41 PEND\n42 RUN\n43 EXIT", ["PEND", "RUN"]),
        ("sge", "41", "41", SGE_LIST, ["qw", "r"]),
    ],
)
def test_each_systems_answers_are_understood(command, system, submitted, job, listed, states):
    queue = QUEUES[system]
    command(queue.submit_command[0], f"Note: 500 core hours are left\n{submitted}")
    command(queue.list_command[0], listed)
    jobs = [queue.submit("script"), JobId("42"), JobId("43")]
    assert jobs[0].id == job
    assert queue.states(jobs) == dict(zip(jobs[:2], states, strict=True))
    command(queue.list_command[0], "the controller is busy", status=1)
    with pytest.raises(QueueError, match="busy"):
        queue.states(jobs)


def configured_script(system, settings, **flags):
    with dask.config.set({f"jobqueue.{system}.{key}": value for key, value in settings.items()}):
        return job_script(ClusterOptions(system, **flags)).splitlines()


def test_a_configuration_as_people_write_it(tmp_path):
    settings = {"job-script-prologue": "module load x", "job-cpu": 2, "job-mem": "2G"}
    lines = configured_script(
        "slurm", settings | {"log-directory": str(tmp_path / "logs")}, cores=16, memory="64GiB"
    )
    assert {"module load x", "#SBATCH --cpus-per-task=16", "#SBATCH --mem=64G"} <= set(lines)
    assert any(line.startswith(f"#SBATCH -o {tmp_path}/logs/") for line in lines)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("text", "words"), [("walltime: 12:00:00", "quotes"), ("memory: 16", "like 16GB")])
def test_what_yaml_takes_for_a_number_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        configured_script("slurm", yaml.safe_load(text))


@pytest.mark.parametrize("walltime", ["1-12", "1-12:00"])
def test_days_are_spelled_out_for_other_systems(walltime):
    assert "#PBS -l walltime=36:00:00" in configured_script("pbs", {}, walltime=walltime)
