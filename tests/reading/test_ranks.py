import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import pytest

from shardwright import UsageError
from shardwright.reading.loader.ranks import Ranks, ReaderId, generator, whole_number

STEP = {"SLURM_PROCID": "3", "SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "4"}


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    for name in ("RANK", "WORLD_SIZE", "SLURM_PTY_PORT", *STEP):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, (0, 1)),
        ({"RANK": "2", "WORLD_SIZE": "16"} | STEP, (2, 16)),
        ({"WORLD_SIZE": "16"}, (0, 1)),
        (STEP, (3, 4)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1)),
        (STEP | {"SLURM_PTY_PORT": "4000"}, (3, 4)),
    ],
    ids=["alone", "torchrun under srun", "half of a pair", "srun", "batch script", "srun from salloc"],
)
def test_rank_from_the_environment(monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert Ranks().reader_id() == ReaderId(*expected)
    assert Ranks(1, 2).reader_id() == ReaderId(1, 2)


@pytest.mark.parametrize(("has_terminal", "expected"), [(True, (0, 1)), (False, (0, 4))])
def test_the_first_task_is_alone_only_if_it_is_the_interactive_shell(monkeypatch, has_terminal, expected):
    ours, theirs = os.openpty()
    login = "import os, sys; os.login_tty(int(sys.argv[1])); " if has_terminal else "import os; os.setsid(); "
    ready, tell = os.pipe()
    script = login + f"os.write({tell}, b'1'); import signal; signal.pause()"
    task = subprocess.Popen([sys.executable, "-c", script, str(theirs)], pass_fds=[theirs, tell])
    try:
        os.read(ready, 1)
        inherited = {"SLURM_PROCID": "0", "SLURM_PTY_PORT": "4000", "SLURM_TASK_PID": str(task.pid)}
        for name, value in (STEP | inherited).items():
            monkeypatch.setenv(name, value)
        assert Ranks().reader_id() == ReaderId(*expected)
    finally:
        task.kill()
        task.wait()
        for descriptor in (ours, theirs, ready, tell):
            os.close(descriptor)


def test_a_copy_remembers_the_process_group_that_it_cannot_see(monkeypatch):
    group = SimpleNamespace(
        is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: 5, get_world_size=lambda: 6
    )
    ranks = Ranks()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch.distributed", group)
        sent = pickle.dumps(ranks)
    assert pickle.loads(sent).reader_id() == ReaderId(5, 6)


@pytest.mark.parametrize("arguments", [(1, None), (None, 2), (2, 2), (-1, 2), (0.5, 2)])
def test_impossible_ranks_are_refused(arguments):
    with pytest.raises(UsageError, match="rank"):
        Ranks(*arguments)


def test_a_garbled_environment_is_named(monkeypatch):
    monkeypatch.setenv("RANK", "first")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match="RANK and WORLD_SIZE"):
        Ranks().reader_id()


def test_every_seed_epoch_rank_and_worker_has_its_own_stream():
    def first(seed, epoch, rank, worker):
        return ReaderId(rank, 2, worker, 2).generator(seed, epoch).integers(2**62)

    combinations = [(n >> 3, n >> 2 & 1, n >> 1 & 1, n & 1) for n in range(16)]
    assert len({first(*numbers) for numbers in combinations}) == 16
    assert first(1, 0, 1, 0) == first(1, 0, 1, 0)
    assert generator(1, 0).random() != generator(1, 0, 0).random()


@pytest.mark.parametrize("value", [-1, 1.0, "1", True, None])
def test_whole_number_refuses_all_else(value):
    with pytest.raises(UsageError, match="seed must be"):
        whole_number("seed", value)
