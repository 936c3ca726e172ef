"""Orders of events that a real queue gives only by chance. The queue here answers when the test lets it."""

from contextlib import ExitStack, contextmanager

import pytest

from shardwright.cluster import ClusterOptions
from shardwright.cluster.job_fleet import job_fleet
from shardwright.cluster.job_queue import QUEUES, JobId
from shardwright.cluster.job_spec import JobSpec
from shardwright.cluster.servers import HeadlessScheduler, Host, LeanWorker, quiet_logs
from shardwright.cluster.signals import exit_at_once
from shardwright.storage import locate
from tests.support.tasks import Recorder, until

COMMANDS = {
    "sbatch": "cat >>scripts; grep -c '^#!' scripts",
    "squeue": "touch asked; while [ -e busy ]; do sleep 0.02; done",
    "scancel": "",
}


@pytest.fixture
def busy_queue(tmp_path, monkeypatch):
    for name, text in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "busy").touch()
    return tmp_path


@contextmanager
def one_job(folder, recorder, **flags):
    spec = JobSpec(ClusterOptions("slurm", **flags))
    with quiet_logs(), ExitStack() as stack:
        listening = spec.scheduler_options() | {"host": "127.0.0.1"}
        scheduler = Host(stack, {}).start(HeadlessScheduler, dashboard=False, **listening)
        stack.enter_context(job_fleet(scheduler, spec, 1, recorder, [locate(folder)]))
        stack.callback((folder / "busy").unlink, missing_ok=True)
        until((folder / "asked").exists)
        yield scheduler


def test_flags_come_before_sbatch_variables_which_fill_the_gaps(busy_queue, monkeypatch):
    (busy_queue / "sbatch").write_text("#!/bin/sh\nenv | grep ^SBATCH_ | sort >variables; echo 7\n")
    for name in ("ACCOUNT", "TIMELIMIT", "PARTITION", "QOS", "MEM_PER_CPU", "OUTPUT", "WAIT"):
        monkeypatch.setenv(f"SBATCH_{name}", "1")
    with one_job(busy_queue, Recorder(), account="lab", walltime="01:00:00"):
        assert (busy_queue / "variables").read_text().split() == ["SBATCH_PARTITION=1", "SBATCH_QOS=1"]


def test_a_job_on_another_cluster_is_watched_and_cancelled_there(busy_queue):
    commands = {
        "sbatch": "echo '7;other'",
        "squeue": 'touch asked; case "$*" in *--clusters=other*) echo "CLUSTER: other"; cat queue;; esac',
        "scancel": 'echo "$*" >cancelled; : >queue',
    }
    for name, text in commands.items():
        (busy_queue / name).write_text(f"#!/bin/sh\n{text}\n")
    (busy_queue / "queue").write_text("7 PENDING (Priority)\n")
    assert list(QUEUES["slurm"].states([JobId("7", "other"), JobId("7")])) == [("7", "other")]
    with one_job(busy_queue, recorder := Recorder()):
        until(lambda: recorder.notes)
    assert (busy_queue / "cancelled").read_text() == "--clusters=other 7\n"
    assert [note.rpartition(": ")[2] for note in recorder.notes] == ["7 on other"]


@pytest.mark.filterwarnings("ignore:subprocess .* is still running")
def test_a_second_ctrl_c_still_cancels_the_jobs(busy_queue, monkeypatch):
    (busy_queue / "scancel").write_text('#!/bin/sh\ntouch "cancelled-$1"\n')
    monkeypatch.setattr("os._exit", lambda status: None)
    with one_job(busy_queue, Recorder()):
        exit_at_once(130)
        assert until((busy_queue / "cancelled-1").exists, seconds=20)


@pytest.mark.parametrize(
    ("worker", "note"),
    [
        ("job1", "Job 1 has ended."),
        ("job1-0", "Job 1 has ended."),
        ("job10", "Warning: job 1 ended before its worker joined"),
    ],
)
def test_a_worker_that_came_and_went_while_the_queue_was_busy_has_joined(busy_queue, worker, note):
    with one_job(busy_queue, recorder := Recorder()) as scheduler:
        with ExitStack() as visit:
            Host(visit, {}).start(LeanWorker, scheduler.address, name=worker, security=scheduler.security)
        until(lambda: not scheduler.workers)
        (busy_queue / "busy").unlink()
        until(lambda: len(recorder.notes) > 1)
    assert recorder.notes[1].startswith(note)
