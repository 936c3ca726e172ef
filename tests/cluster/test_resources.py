import os

import pytest

from shardwright.cluster import ClusterOptions, local
from shardwright.cluster.resources import usable_cores, usable_memory
from shardwright.model.progress import Amount

GIB = 1 << 30


@pytest.fixture(autouse=True)
def big_node(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 1 << 26, "SC_PAGE_SIZE": 4096}.get)


@pytest.mark.parametrize(
    ("environment", "cores", "memory"),
    [
        ({}, 64, 256),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_CPU": "1024"}, 4, 8),
        ({"SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_NODE": "2048"}, 8, 2),
        ({"SLURM_CPUS_ON_NODE": "128", "SLURM_MEM_PER_NODE": "0"}, 64, 256),
        ({"NCPUS": "6"}, 6, 256),
        ({"LSB_DJOB_NUMPROC": "3"}, 3, 256),
        ({"NSLOTS": "many"}, 64, 256),
    ],
)
def test_a_job_gets_what_it_was_granted(tmp_path, environment, cores, memory):
    assert (usable_cores(environment, tmp_path), usable_memory(environment, tmp_path)) == (
        cores,
        memory * GIB,
    )


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": 3 * GIB},
        ),
        (
            "4:cpu,cpuacct:/job/step\n3:memory:/job/step",
            {
                "cpu,cpuacct/job/cpu.cfs_quota_us": 300000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/job/step/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/job/step/cpu.cfs_period_us": 100000,
                "memory/job/memory.limit_in_bytes": 3 * GIB,
            },
        ),
    ],
)
def test_a_parent_control_groups_limits_hold(tmp_path, groups, files):
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{n}": t for n, t in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (usable_cores({}, tmp_path), usable_memory({}, tmp_path)) == (3, 3 * GIB)


@pytest.mark.parametrize(
    ("options", "tasks", "threads"),
    [
        ({}, None, (6, 7, 7)),
        ({}, 1, (20,)),
        ({"memory": "1GB"}, None, (4,)),
        ({"workers": 3}, 100, (3,)),
    ],
)
def test_the_local_cluster_fits_cores_memory_and_tasks(monkeypatch, options, tasks, threads):
    monkeypatch.setattr(local, "usable_cores", lambda: 20)
    monkeypatch.setattr(local, "usable_memory", lambda: 64 * GIB)
    assert local.LocalSize.choose(ClusterOptions(**options), tasks).threads == threads


@pytest.mark.parametrize(
    ("samples", "size", "threads"),
    [(500, 4000, (8,)), (50_000, 4000, (1,) * 8), (50_000, 1_700_000, (4, 4)), (50_000, 9_000_000, (8,))],
)
def test_many_small_samples_get_more_processes(samples, size, threads):
    work = Amount(samples=samples, bytes=samples * size)
    assert local.LocalSize.choose(ClusterOptions(workers=8), 100, work).threads == threads
