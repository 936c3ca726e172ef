"""Run atheris on each target in turn: `python -m fuzz --help`."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

from fuzz.bounds import check_bounds, compiled_modules

WORK = Path(".fuzz")
LIMITS = ["-timeout=10", "-rss_limit_mb=2000", "-malloc_limit_mb=1000", "-max_len=16384"]
SECONDS_A_PROCESS = 100
"""Code that atheris has instrumented leaks a few kB an input, which would in time pass the memory limit."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=int, default=20, help="for each target (default: 20)")
    parser.add_argument("--runs", type=int, help="try this many inputs a target, from the seeds alone")
    parser.add_argument("--seed", type=int, default=0, help="by default, a random one")
    options = parser.parse_args()

    # The hook stays, because most modules are imported on first use.
    with atheris.instrument_imports(include=["shardwright"], exclude=compiled_modules()):
        check_bounds()
        from fuzz.target import all_targets

        targets = all_targets()
        if unknown := set(options.targets) - targets.keys():
            parser.error(f"there is no target {min(unknown)}. Choose from: {' '.join(targets)}")
        failed = [name for name in options.targets or targets if not fuzz(targets[name], options)]
    sys.exit(f"Faults in: {' '.join(failed)}" if failed else 0)


def fuzz(target, options) -> bool:
    """The seeds run here, so that their imports and compiling are done once and are not timed."""
    kept = WORK / target.name
    (kept / "corpus").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as scratch:
        seeds, folder = Path(scratch, "seeds"), Path(scratch, "folder")
        seeds.mkdir()
        folder.mkdir()
        for number, data in enumerate([*target.seeds(), *target.found()]):
            (seeds / str(number)).write_bytes(data)
            target.run(data, folder)
        inputs = 0
        for budget in _budgets(options, kept / "corpus"):
            arguments = [
                "fuzz",
                *LIMITS,
                f"-seed={options.seed}",
                f"-artifact_prefix={kept}/",
                *budget,
                seeds,
            ]
            status = _in_child(list(map(str, arguments)), lambda data: target.run(data, folder), kept / "log")
            log = (kept / "log").read_text(errors="replace")
            if status or not (done := re.search(r"^Done (\d+) runs", log, re.MULTILINE)):
                break
            inputs += int(done[1])
        else:
            print(f"{target.name}: {inputs:,} inputs, no fault", flush=True)
            return True
    report = [line for line in log.splitlines() if not re.match(r"#\d|INFO|\s+#\d|\tNEW_FUNC", line)]
    print(f"{target.name}: FAULT, see {kept}/", *report[-60:], sep="\n  ", flush=True)
    return False


def _budgets(options, corpus: Path) -> list[list]:
    """The arguments of each process in turn. Each goes on from the corpus that the last one left."""
    if options.runs:
        return [[f"-runs={options.runs}"]]
    starts = range(0, options.seconds, SECONDS_A_PROCESS)
    return [
        [f"-max_total_time={min(SECONDS_A_PROCESS, options.seconds - start)}", corpus] for start in starts
    ]


def _in_child(arguments, run, log: Path) -> int:
    """libFuzzer ends the process that it runs in."""
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    try:
        with log.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        atheris.Setup(arguments, run)
        atheris.Fuzz()
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
