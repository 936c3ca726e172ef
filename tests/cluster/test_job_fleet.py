"""Orders of events that a real queue gives only by chance. The queue here answers when the test lets it."""

from contextlib import ExitStack

import pytest

from shardwright.cluster import ClusterOptions
from shardwright.cluster.job_fleet import job_fleet
from shardwright.cluster.job_spec import JobSpec
from shardwright.cluster.servers import HeadlessScheduler, Host, LeanWorker, quiet_logs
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


@pytest.mark.parametrize(
    ("worker", "note"),
    [
        ("job1", "Job 1 has ended."),
        ("job1-0", "Job 1 has ended."),
        ("job10", "Warning: job 1 ended before its worker joined"),
    ],
)
def test_a_worker_that_came_and_went_while_the_queue_was_busy_has_joined(busy_queue, worker, note):
    recorder, spec = Recorder(), JobSpec(ClusterOptions("slurm"))
    with quiet_logs(), ExitStack() as stack:
        listening = spec.scheduler_options() | {"host": "127.0.0.1"}
        scheduler = Host(stack, {}).start(HeadlessScheduler, dashboard=False, **listening)
        stack.enter_context(job_fleet(scheduler, spec, 1, recorder, [locate(busy_queue)]))
        stack.callback((busy_queue / "busy").unlink, missing_ok=True)
        until((busy_queue / "asked").exists)
        with ExitStack() as visit:
            Host(visit, {}).start(LeanWorker, scheduler.address, name=worker, security=scheduler.security)
        until(lambda: not scheduler.workers)
        (busy_queue / "busy").unlink()
        until(lambda: len(recorder.notes) > 1)
    assert recorder.notes[1].startswith(note)
