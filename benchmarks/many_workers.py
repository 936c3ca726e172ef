"""What a thousand workers and a million samples cost the process that holds the scheduler and the client.

The scheduler, the TLS connections, the workers and the messages are real, but all workers share one other
process, and a task only sleeps and counts. It gets a shard's entries and returns a shard's table rows, copied
from a small conversion. The figures are CPU time, so they hold on a busy machine too.
"""

import argparse
import asyncio
import multiprocessing
import resource
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import dask.config
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Security

import shardwright
from benchmarks.harness import scratch
from shardwright.cluster.fleet import Fleet
from shardwright.cluster.servers import HeadlessScheduler, Host, LeanWorker, lean_settings, quiet_logs
from shardwright.cluster.session import Session
from shardwright.cluster.task import TaskMeter
from shardwright.cluster.tuning import spare_the_collector
from shardwright.model.progress import Amount, Reporter
from shardwright.sources.base import Entry
from shardwright.sources.demo import make_dataset

SETTINGS = lean_settings(profile=False) | {
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.comm.timeouts.connect": "600s",
}
IDLE_SECONDS = 20


def pretend(seconds: int, row: pa.Table, entries: list[Entry]) -> pa.Table:
    meter = TaskMeter()
    for _ in range(seconds):
        time.sleep(1)
        meter.advance(samples=len(entries) // seconds)
    return row.take([0] * len(entries))


def serve(address: str, security: Security, count: int, folder: str) -> None:
    async def workers() -> None:
        options: dict[str, Any] = {"nthreads": 1, "memory_limit": 0, "host": "127.0.0.1", "protocol": "tls"}
        for _ in range(count):
            await LeanWorker(address, security=security, local_directory=folder, **options)
        await asyncio.Event().wait()

    rarely = {f"distributed.admin.{name}.interval": "1h" for name in ("tick", "system-monitor")}
    spare_the_collector()
    with dask.config.set(SETTINGS | rarely), quiet_logs():
        asyncio.run(workers())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--samples-per-shard", type=int, default=600)
    parser.add_argument("--seconds-per-shard", type=int, default=8)
    given = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    spare_the_collector()

    with scratch() as folder, quiet_logs(), ExitStack() as stack:
        make_dataset(folder / "source", samples=5, vertices=20, points=4)
        shardwright.convert(folder / "source", folder / "out")
        row = pq.read_table(folder / "out/.shardwright/samples.parquet").take([0])
        entries = [
            Entry(f"{n:032x}", f"{n:x}-{2**60 + n:x}-{2**60 + n:x}", f"obj/{n:032x}.npz")
            for n in range(given.samples)
        ]
        size = given.samples_per_shard
        shards = [entries[start : start + size] for start in range(0, len(entries), size)]

        host, security = Host(stack, SETTINGS), Security.temporary()
        listening = {"host": "127.0.0.1", "protocol": "tls", "security": security}
        scheduler = host.start(HeadlessScheduler, dashboard=False, **listening)
        client = host.connect(scheduler)
        arguments = (scheduler.address, security, given.workers, host.scratch)
        workers = multiprocessing.get_context("spawn").Process(target=serve, args=arguments)
        workers.start()
        stack.callback(workers.kill)

        started = time.process_time()
        while len(scheduler.workers) < given.workers and workers.is_alive():
            time.sleep(0.5)
        joined = time.process_time()
        time.sleep(IDLE_SECONDS)
        idle = (time.process_time() - joined) / IDLE_SECONDS

        session = Session(
            client, Fleet(scheduler), Reporter(), reads=(), writes=(), at_once=None, has_page=False
        )
        session.wait_until_ready()
        cpu, wall = time.process_time(), time.monotonic()
        task, total = partial(pretend, given.seconds_per_shard, row), Amount(samples=len(entries))
        tables = [table for _, table in session.run(task, shards, stage="write", total=total)]
        cpu, wall = time.process_time() - cpu, time.monotonic() - wall
        assert sum(map(len, tables)) == given.samples

    a_shard = (cpu - idle * wall) / len(shards)
    print(f"{given.workers:,} workers, {given.samples:,} samples, {len(shards):,} shards")
    print(
        f"A worker joins for {1000 * (joined - started) / given.workers:.1f} ms of CPU, with its heartbeats."
    )
    print(f"Idle workers take {idle:.0%} of a core.")
    print(
        f"The run took {cpu:.1f} s of CPU in {wall:.0f} s: {1000 * a_shard:.1f} ms a shard beside heartbeats."
    )
    print(f"One core serves {(1 - idle) / a_shard:,.0f} shards a second.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
