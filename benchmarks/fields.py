"""FieldSampler beside a sampler that loads whole time slices through dask.array.

The store has seven fields, and one is asked for. Each sampler runs in a process of its own, so that its peak
memory is its own. The batches of all three are compared.
"""

import argparse
import hashlib
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio

# ERA5 as AtmoRep keeps it, on a grid of 0.5 degrees in place of 0.25. A window covers the same degrees.
FIELDS, LEVELS, ROWS, COLUMNS, RES = 7, [96, 105, 114, 123, 137], 361, 720, 0.5
STEPS, STEPS_A_CHUNK = 48, 8
TOKENS, TOKEN_SIZE = (12, 3, 6), (3, 9, 9)
WINDOW = tuple(count * size for count, size in zip(TOKENS, TOKEN_SIZE, strict=True))
ASKED = 2


def write_usual_store(path):
    import numcodecs
    import zarr

    names = [f"field_{number}" for number in range(FIELDS)]
    attributes = {"fields": names, "fields_sfc": [], "levels": LEVELS, "res": [RES, RES], "is_global": True}
    group = zarr.open_group(path, mode="w", zarr_format=2, attributes=attributes)
    lats, lons = np.arange(ROWS) * RES, np.arange(COLUMNS) * RES
    group["time"] = np.datetime64("2021-01-01", "s") + np.arange(STEPS) * np.timedelta64(1, "h")
    group["lats"], group["lons"] = lats, lons
    norm = np.empty((1, 2, FIELDS, len(LEVELS)), np.float32)
    norm[:, 0], norm[:, 1] = 280, 15
    group["normalization/global_norm"] = norm
    chunk = (STEPS_A_CHUNK, FIELDS, len(LEVELS), ROWS, COLUMNS)
    # Zarr v2's default compressor.
    data = group.create_array(
        "data", shape=(STEPS, *chunk[1:]), chunks=chunk, dtype="f4", compressors=numcodecs.Blosc()
    )
    # Smooth weather with noise, at the 16 bits of precision that ERA5 has.
    weather = 280 + 20 * np.outer(np.sin(np.radians(lats)), np.cos(np.radians(3 * lons))).astype(np.float32)
    block = np.round((weather + np.random.default_rng(0).random(chunk, np.float32)) * 512) / 512
    for start in range(0, STEPS, STEPS_A_CHUNK):
        data[start : start + STEPS_A_CHUNK] = np.roll(block, start, axis=-1)


def draw_positions(batches, batch_size):
    """For each batch its last step, and its windows' first rows and columns."""
    rng = np.random.default_rng(1)
    return [
        (
            int(rng.integers(WINDOW[0] - 1, STEPS)),
            rng.integers(ROWS - WINDOW[1] + 1, size=batch_size),
            rng.integers(COLUMNS, size=batch_size),
        )
        for _ in range(batches)
    ]


def baseline(path, positions):
    import dask.array as da
    import zarr

    group = zarr.open_group(path, mode="r")
    data, (mean, deviation) = da.from_zarr(group["data"]), group["normalization/global_norm"][0, :, ASKED]
    split = [side for pair in zip(TOKENS, TOKEN_SIZE, strict=True) for side in pair]

    def batch(number):
        last, rows, columns = positions[number]
        slices = data[last + 1 - WINDOW[0] : last + 1].compute()
        sources = np.empty((len(LEVELS), len(rows), *TOKENS, *TOKEN_SIZE), np.float32)
        for sample, (row, column) in enumerate(zip(rows, columns, strict=True)):
            band = slices[:, ASKED, :, row : row + WINDOW[1]]
            window = band[..., np.arange(column, column + WINDOW[2]) % COLUMNS].swapaxes(0, 1)
            window = (window - mean[:, None, None, None]) / deviation[:, None, None, None]
            sources[:, sample] = window.reshape(-1, *split).transpose(0, 1, 3, 5, 2, 4, 6)
        return sources

    return batch


def ours(path, positions):
    from shardwright import FieldSampler

    field = [f"field_{ASKED}", [], LEVELS, TOKENS, TOKEN_SIZE]
    sampler = FieldSampler(path, [field], (WINDOW[0], WINDOW[1] * RES, WINDOW[2] * RES), len(positions[0][1]))
    batches = sampler.at(
        [
            2021,
            1,
            1 + last // 24,
            last % 24,
            90 - (row + WINDOW[1] // 2) * RES,
            (column + WINDOW[2] // 2) * RES,
        ]
        for last, rows, columns in positions
        for row, column in zip(rows, columns, strict=True)
    )
    return lambda number: batches[number].sources[0]


def measure(sampler, path, batches, batch_size):
    """In a process of its own. The first batch warms up, and is the one that is compared."""
    batch = {"baseline": baseline, "ours": ours}[sampler](path, draw_positions(batches + 1, batch_size))
    digest = hashlib.sha1(batch(0)).hexdigest()
    wall, cpu = time.perf_counter(), time.process_time()
    for number in range(1, batches + 1):
        batch(number)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )
    return {"digest": digest, "wall": wall / batches, "cpu": cpu / batches, "MB": peak}


def in_own_process(function, *arguments):
    call = f"import json, benchmarks.fields as module; print(json.dumps(module.{function}(*{arguments!r})))"
    checkout = Path(__file__).parents[1]
    return json.loads(subprocess.check_output([sys.executable, "-c", call], cwd=checkout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=96)
    parser.add_argument("--batches", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with scratch() as folder:
        usual, rechunked = str(folder / "usual.zarr"), str(folder / "rechunked.zarr")
        in_own_process("write_usual_store", usual)
        start = time.perf_counter()
        peak = run(*SHARDWRIGHT, "fields", "rechunk", usual, rechunked, "--dashboard", "off")
        size = STEPS * FIELDS * len(LEVELS) * ROWS * COLUMNS * 4 / 1e9
        print(f"fields rechunk of {size:.2f} GB: {time.perf_counter() - start:.1f} s, {peak:.0f} MB")
        runs = {"baseline": ("baseline", usual), "usual": ("ours", usual), "rechunked": ("ours", rechunked)}
        results = {name: [] for name in runs}
        for _ in range(options.rounds):
            for name, call in runs.items():
                results[name].append(in_own_process("measure", *call, options.batches, options.batch_size))
    if len({each["digest"] for rounds in results.values() for each in rounds}) != 1:
        sys.exit("The samplers' batches differ.")
    peer = results.pop("baseline")
    for name, rounds in results.items():
        for clock in ("wall", "cpu"):
            label = f"{name} store, {clock} time of a batch of {options.batch_size}"
            show_ratio(label, [each[clock] for each in rounds], [each[clock] for each in peer])
        mine, theirs = (statistics.median(each["MB"] for each in side) for side in (rounds, peer))
        print(f"{name} store, peak memory: {mine / theirs:.2f}x ({mine:.0f} MB against {theirs:.0f})")


if __name__ == "__main__":
    main()
