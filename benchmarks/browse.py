"""The browser in a pseudo-terminal: the first rows, the answer to a key, frames a second, and the gallery.

The peer is the least that a Textual app can do with the same table: a stock DataTable of four columns.
"""

import argparse
import fcntl
import os
import pty
import re
import select
import shutil
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import psutil
import pyarrow as pa
import xxhash

import shardwright
from benchmarks.harness import SHARDWRIGHT, scratch, show_ratio
from shardwright.shards.manifest import MANIFEST, TABLE, read_manifest
from shardwright.shards.table import encode_table, read_table
from shardwright.sources.demo import make_dataset
from shardwright.storage import locate

PER_SHARD = 600
REAL_SAMPLES = 8
TILES = 24
PATIENCE_SECONDS = 60

STOCK_TABLE = """
import sys, pyarrow.parquet as pq
from textual.app import App
from textual.widgets import DataTable

class Stock(App):
    BINDINGS = [("q", "quit")]
    def compose(self):
        table, rows = DataTable(), pq.read_table(sys.argv[1], columns=["key", "genus", "faces", "area"])
        table.add_columns(*rows.column_names)
        table.add_rows(zip(*rows.to_pydict().values()))
        yield table

Stock().run()
"""


class Terminal:
    """A program on a terminal that draws nothing, so that only the program's own time counts."""

    def __init__(self, *command, size=(120, 40), cache):
        self._screen, side = pty.openpty()
        fcntl.ioctl(side, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        env = {
            name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")
        }
        env |= {
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "XDG_CACHE_HOME": str(cache),
            "XDG_STATE_HOME": str(cache),
        }
        self._since = time.perf_counter()
        self._process = subprocess.Popen(
            list(map(str, command)), stdin=side, stdout=side, stderr=side, env=env
        )
        os.close(side)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._screen)

    def type(self, keys):
        self._since = time.perf_counter()
        os.write(self._screen, keys.encode())
        return self

    def until(self, text):
        """Seconds from the start, or from the last keys, until this text is written."""
        output = b""
        while text.encode() not in output:
            if time.perf_counter() - self._since > PATIENCE_SECONDS:
                sys.exit(f"{text!r} never appeared")
            output = output[-len(text.encode()) :] + self._read(1)
        return time.perf_counter() - self._since

    def output(self, seconds):
        end, parts = time.perf_counter() + seconds, []
        while (left := end - time.perf_counter()) > 0:
            parts.append(self._read(left))
        return b"".join(parts)

    def cpu_seconds(self):
        return sum(psutil.Process(self._process.pid).cpu_times()[:2])

    def peak_megabytes(self):
        with open(f"/proc/{self._process.pid}/status") as status:
            return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1]) / 1000

    def _read(self, seconds):
        data = os.read(self._screen, 1 << 20) if select.select([self._screen], [], [], seconds)[0] else b""
        if b"\x1b[5n" in data:  # Asked for its status, as every terminal answers.
            os.write(self._screen, b"\x1b[0n")
        return data


def enlarged(real, out, samples):
    """Records of many samples, with values as varied as real ones. Only the first shard holds any data.

    With a manifest the browser opens no other shard, so the rest are files of holes.
    """
    shutil.copytree(real, out)
    manifest = read_manifest(locate(real))
    first, table, random = manifest.shards[0], read_table(locate(real), manifest), np.random.default_rng(0)
    shards = [first]
    for number, start in enumerate(range(first.samples, samples, PER_SHARD), 1):
        shards.append(
            replace(first, path=f"train/train-{number:05}.tar", samples=min(PER_SHARD, samples - start))
        )
        with open(out / shards[-1].path, "wb") as file:
            file.truncate(first.size)
    shutil.rmtree(out / "test")

    count = samples - first.samples
    made_up = table.take(random.integers(len(table), size=count))
    columns = dict(zip(made_up.column_names, made_up.columns, strict=True))
    columns["id"] = columns["key"] = pa.array(
        f"s{n:016x}" for n in random.integers(2**63, size=count).tolist()
    )
    columns["split"] = pa.repeat("train", count)
    columns["shard"] = pa.array(shard.path for shard in shards[1:] for _ in range(shard.samples))
    columns |= {field.name: random.random(count) for field in table.schema if field.type == pa.float64()}
    members = made_up["members"].combine_chunks()
    suffixes, *numbers = members.flatten().flatten()
    numbers = [
        pa.array(random.integers(top, size=len(suffixes)), old.type)
        for old, top in zip(numbers, (10**9, 10**6, 2**63), strict=True)
    ]
    fields = list(members.type.value_type)
    columns["members"] = pa.ListArray.from_arrays(
        members.offsets, pa.StructArray.from_arrays([suffixes, *numbers], fields=fields), members.type
    )
    data = encode_table(pa.concat_tables([table.slice(0, first.samples), pa.table(columns, table.schema)]))
    (out / TABLE).write_bytes(data)
    (out / MANIFEST).write_bytes(
        replace(manifest, shards=shards, table_xxh3=xxhash.xxh3_64_hexdigest(data)).encode()
    )
    return out


def key_milliseconds(terminal, presses=20):
    """How long the cursor takes to move down a row: the median and the worst."""
    seconds = [terminal.type("j").until(f" {row} / ") for row in range(2, presses + 2)]
    return f"{statistics.median(seconds) * 1000:.0f} ms (worst {max(seconds) * 1000:.0f})"


def with_manifest(folder, real, key, samples, rounds, peer):
    data = enlarged(real, folder / f"{samples}", samples)
    ours, stock = [], []
    for _ in range(rounds):
        with Terminal(*SHARDWRIGHT, "browse", data, cache=folder) as terminal:
            ours.append(terminal.until(key))
        if peer:
            with Terminal(sys.executable, "-c", STOCK_TABLE, data / TABLE, cache=folder) as terminal:
                stock.append(terminal.until(key))
    if peer:
        show_ratio(f"{samples:,} samples, first rows against a stock DataTable", ours, stock)
    else:
        print(f"{samples:,} samples, first rows: {statistics.median(ours):.2f} s")
    with Terminal(*SHARDWRIGHT, "browse", data, cache=folder) as terminal:
        terminal.until(key)
        terminal.output(1)
        keys = key_milliseconds(terminal)
        sort = terminal.type("s").until("id↑")
        found = terminal.type("/\x1b[200~genus >= 3 and area < 0.5\x1b[201~\r").until(" match")
        overview = terminal.type("2").until("vertices.npy")
        print(
            f"  a key {keys}, sort by id {sort:.2f} s, filter {found:.2f} s, overview {overview:.2f} s,"
            f" peak {terminal.peak_megabytes():.0f} MB"
        )
    shutil.rmtree(data)


def without_manifest(folder, shards):
    """Every shard is a link to the same file, and is scanned anew."""
    make_dataset(folder / "small", samples=PER_SHARD * 5 // 4, vertices=100, points=32)
    shardwright.convert(folder / "small", geometry=False)
    data = folder / "bare"
    data.mkdir()
    for number in range(shards):
        os.link(folder / "small/train/train-00000.tar", data / f"train-{number:05}.tar")
    with Terminal(*SHARDWRIGHT, "browse", data, cache=folder) as terminal:
        first = terminal.until(" 1 / ")
        print(f"{shards} shards with no manifest, first rows: {first:.2f} s")
        print(f"  a key during the scan {key_milliseconds(terminal)}")


def turning(folder, real, key, size, seconds=3):
    with Terminal(*SHARDWRIGHT, "browse", real, size=size, cache=folder) as terminal:
        terminal.until(key)
        terminal.type("\r").until("✓ no findings")
        terminal.type("s").output(0.5)
        output = terminal.output(seconds)
    # Each frame moves the cursor once to the start of the picture's middle row.
    frames = max(Counter(re.findall(rb"\x1b\[%d;\d+H" % (size[1] // 2), output)).values())
    kilobytes = len(output) / frames / 1000
    print(f"  {size[0]}x{size[1]}: {frames / seconds:.1f} frames/s, {kilobytes:.0f} kB a frame")


def tiles_drawn(output):
    """The tiles of a 6 by 4 gallery in which this output writes a part of a picture."""
    tiles = set()
    for row, column, text in re.findall(r"\x1b\[(\d+);(\d+)H(.*?)(?=\x1b\[\d+;\d+H|$)", output, re.DOTALL):
        for block in re.finditer("▀+", re.sub(r"\x1b\[[\d;]*m", "", text)):
            tiles.add(((int(column) + block.start() - 2) // 33, (int(row) - 3) * 4 // 51))
    return tiles


def gallery(folder, rounds):
    """Pages of full-size meshes at 200x55: the time to fill one, and the cursor's delay meanwhile."""
    make_dataset(folder / "many", samples=TILES * 5 // 2, vertices=45_000, points=8192, seed=4)
    shardwright.convert(folder / "many", data := folder / "gallery")
    fills, work, keys = [], [], []
    for _ in range(rounds):
        with Terminal(*SHARDWRIGHT, "browse", data, size=(200, 55), cache=folder) as terminal:
            terminal.until("▀")
            terminal.output(3)
            output, tiles, start, before = b"", set(), time.perf_counter(), terminal.cpu_seconds()
            terminal.type("4")
            while len(tiles) < TILES:
                if time.perf_counter() - start > PATIENCE_SECONDS:
                    sys.exit("the gallery was never filled")
                output = output[max(output.rfind(b"\x1b[", 0, output.rfind(b"H")), 0) :] + terminal.output(
                    0.03
                )
                tiles |= tiles_drawn(output.decode(errors="replace"))
            fills.append(time.perf_counter() - start)
            work.append(terminal.cpu_seconds() - before)
            terminal.type("\x06").until(f" {TILES + 1} / ")
            keys += [terminal.type("l").until(f" {TILES + row} / ") for row in range(2, 12)]
    faces = shardwright.stats(data)["faces"].mean()
    print(
        f"A gallery of {TILES} meshes of {faces:,.0f} faces: filled in {statistics.median(fills):.2f} s"
        f" ({statistics.median(work):.2f} s of CPU), a key meanwhile {statistics.median(keys) * 1000:.0f} ms"
        f" (worst {max(keys) * 1000:.0f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gallery", action="store_true", help="measure only the gallery")
    arguments = parser.parse_args()
    rounds = arguments.rounds
    with scratch() as folder:
        gallery(folder, rounds)
        if arguments.gallery:
            return
        make_dataset(folder / "source", samples=REAL_SAMPLES, vertices=45_000, points=8192, seed=3)
        shardwright.convert(folder / "source", real := folder / "real")
        first = shardwright.stats(real).iloc[0]
        with_manifest(folder, real, first["id"], 30_000, rounds, peer=True)
        with_manifest(folder, real, first["id"], 1_000_000, rounds, peer=False)
        without_manifest(folder, 500)
        print(f"A spinning mesh of {first['faces']:,} faces, at most 30 frames/s:")
        for size in ((80, 24), (120, 40), (200, 60)):
            turning(folder, real, first["id"], size)


if __name__ == "__main__":
    main()
