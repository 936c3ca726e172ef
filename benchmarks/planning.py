"""Planning where each look at a file waits a millisecond for a server, as on Lustre.

    python -m benchmarks.planning [SAMPLES]

The wait is put into `os.scandir` and into the `stat` of its entries. We plan a whole conversion. The peer
only walks the folder and looks at each file in turn.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import scratch
from benchmarks.scale import make_source, torus
from shardwright import convert

_WAIT = 0.001
_scandir = os.scandir


class _SlowEntry:
    def __init__(self, entry: os.DirEntry[str]) -> None:
        self.name, self.path, self.is_symlink, self.is_dir = (
            entry.name,
            entry.path,
            entry.is_symlink,
            entry.is_dir,
        )

    def stat(self) -> os.stat_result:
        time.sleep(_WAIT)
        return os.stat(self.path)


@contextmanager
def _slow_scandir(folder: str) -> Iterator[list[_SlowEntry]]:
    time.sleep(_WAIT)
    with _scandir(folder) as entries:
        yield list(map(_SlowEntry, entries))


def look_in_turn(folder: str) -> None:
    with _slow_scandir(folder) as entries:
        for entry in entries:
            entry.stat()
            if entry.is_dir():
                look_in_turn(entry.path)


def folder_a_sample(root: Path, samples: int) -> Path:
    for number in range(samples):
        (folder := root / f"{number % 10:08d}/m{number}/models").mkdir(parents=True)
        (folder / "model_normalized.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    return root


if __name__ == "__main__":
    samples = int(sys.argv[1]) if sys.argv[1:] else 20_000
    with scratch() as folder:
        sources = {
            f"{samples:,} samples in two large folders": make_source(folder / "flat", samples, torus(4, 4)),
            f"{samples // 4:,} samples in a folder each": folder_a_sample(folder / "deep", samples // 4),
        }
        for label, source in sources.items():
            convert(source, folder / "out", dry_run=True, geometry=False)
            started = time.perf_counter()
            look_in_turn(str(source))
            theirs = time.perf_counter() - started
            with patch.object(os, "scandir", _slow_scandir):
                convert(source, folder / "out", dry_run=True, geometry=False)
            ours = time.perf_counter() - started - theirs
            print(f"{label}: {theirs / ours:.1f}x ({ours:.1f} s against {theirs:.1f} s)")
