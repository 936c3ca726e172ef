"""What the benchmarks share: a scratch folder, turn-about timing and one way to print a ratio."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

SHARDWRIGHT = [sys.executable, "-m", "shardwright"]

# A child's peak memory starts at its parent's, so a small process stands between.
_METER = """
import os, sys
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder in `BENCH_DIR`, or else in memory, where a shared disk's noise cannot reach."""
    parent = os.environ.get("BENCH_DIR") or ("/dev/shm" if os.path.isdir("/dev/shm") else None)
    with tempfile.TemporaryDirectory(prefix="shardwright-bench-", dir=parent) as folder:
        yield Path(folder)


def take_turns(
    runners: Mapping[str, Callable[[], object]],
    rounds: int = 3,
    between: Callable[[], object] | None = None,
    *,
    warm_up: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, list[float]]:
    """Seconds of each runner in each round, after a round of warm-up. `between` is not timed."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds + warm_up):
        for name, runner in runners.items():
            start = clock()
            runner()
            seconds[name].append(clock() - start)
            if between:
                between()
    return {name: times[-rounds:] for name, times in seconds.items()}


def processor_time() -> float:
    """The processor seconds of the commands that have ended."""
    return sum(os.times()[2:4])


def write_in_pool(
    write_shard: Callable[[list[Path], Path], None], source: Path, out: Path, count: int
) -> None:
    """The usual script: a process for each core writes `count` shards from a folder's files."""
    paths, shards = sorted(source.iterdir()), [out / f"train-{number:05d}.tar" for number in range(count)]
    out.mkdir()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)) if sys.platform == "linux" else None) as pool:
        list(pool.map(write_shard, [paths[number::count] for number in range(count)], shards))


def show_ratio(label: str, ours: list[float], peer: list[float]) -> None:
    """Print the median of the rounds' speed ratios: above 1, shardwright is the faster."""
    ratio = statistics.median(theirs / mine for mine, theirs in zip(ours, peer, strict=True))
    print(f"{label}: {ratio:.2f}x ({statistics.median(ours):.3g} s against {statistics.median(peer):.3g} s)")


def run(*command: object) -> float:
    """Run a command quietly, and return the peak memory of its largest process in MB."""
    done = subprocess.run([sys.executable, "-S", "-c", _METER, *map(str, command)], capture_output=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr.decode()}")
    return int(done.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e6
