"""What a shard costs the scheduler and the client, in a small run and in a large one.

Both are real conversions of one tiny sample a shard. Scheduler, worker and client are three processes,
and each is charged the CPU time that it used, so the figures hold on a busy machine too.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from distributed import Client

import shardwright
from benchmarks.harness import scratch
from shardwright.sources.demo import make_dataset

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[Client, dict[str, psutil.Process]]]:
    file, processes = folder / "scheduler.json", {"client": psutil.Process()}
    with ExitStack() as stack:
        for role, options in {"scheduler": ["--port=0"], "worker": ["--nthreads=1", "--no-nanny"]}.items():
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", f"--scheduler-file={file}"]
            process = stack.enter_context(
                subprocess.Popen([*command, *LOOPBACK, *options], stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            processes[role] = psutil.Process(process.pid)
        client = stack.enter_context(Client(scheduler_file=file))
        client.wait_for_workers(1)
        yield client, processes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, nargs=2, default=[100, 10_000], metavar=("FEW", "MANY"))
    few, many = parser.parse_args().shards

    with scratch() as folder, cluster(folder) as (client, processes):

        def cpu_seconds() -> dict[str, float]:
            return {role: sum(process.cpu_times()[:2]) for role, process in processes.items()}

        def milliseconds_a_shard(shards: int, rounds: int) -> dict[str, float]:
            spent = dict.fromkeys(processes, 0.0)
            for _ in range(rounds):
                before = cpu_seconds()
                result = shardwright.convert(
                    folder / str(shards), folder / "out", samples_per_shard=1, geometry=False, cluster=client
                )
                for role, seconds in cpu_seconds().items():
                    spent[role] += seconds - before[role]
                assert len(result.shards) == shards
                shutil.rmtree(folder / "out")
            return {role: 1000 * seconds / (shards * rounds) for role, seconds in spent.items()}

        for shards in (few, many):
            make_dataset(folder / str(shards), samples=shards, vertices=20, points=4)
        milliseconds_a_shard(few, 1)  # Loads the code in all three.
        small, large = milliseconds_a_shard(few, 10), milliseconds_a_shard(many, 1)

    print(f"CPU ms a shard  {few:>8,} shards {many:>8,} shards   ratio")
    for role in ("scheduler", "client", "worker"):
        print(f"{role:<15} {small[role]:15.2f} {large[role]:15.2f} {large[role] / small[role]:6.2f}x")
    # In a cluster that shardwright launches, the two share a process and so a core.
    print(
        f"Scheduler and client together serve {1000 / (large['scheduler'] + large['client']):,.0f} shards/s."
    )


if __name__ == "__main__":
    main()
