"""Rechunk a made-up weather store, draw random windows from it, and tile its globe.

python examples/field_windows.py FOLDER
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import zarr

import shardwright


def make_store(path: Path) -> None:
    """Two days of a wave that travels east, on a 2.5 degree grid, in AtmoRep's layout."""
    hours, lats, lons = np.arange(48), np.linspace(0, 180, 73), np.arange(144) * 2.5
    wave = np.sin(np.radians(lats))[:, None] * np.cos(np.radians(3 * lons - 5 * hours[:, None, None]))
    data = (250 + np.array([10, 30])[:, None, None] * wave[:, None, None]).astype(np.float32)
    statistics = np.stack([data.mean(axis=(0, 3, 4)), data.std(axis=(0, 3, 4))])
    attributes = {"fields": ["temperature"], "levels": [96, 137], "res": [2.5, 2.5], "is_global": True}
    group = zarr.open_group(path, mode="w", zarr_format=2, attributes=attributes)
    group.create_array("data", data=data, chunks=(8, *data.shape[1:]))
    group.create_array("time", data=np.datetime64("2021-01-01T00:00:00") + hours * 3600)
    group.create_array("lats", data=lats)
    group.create_array("lons", data=lons)
    group.create_array("normalization/global_norm", data=statistics[None])


def main(folder: Path) -> None:
    usual, rechunked = folder / "usual.zarr", folder / "windows.zarr"
    make_store(usual)
    rechunk = [sys.executable, "-m", "shardwright", "fields", "rechunk", usual, rechunked, "--overwrite"]
    subprocess.run(rechunk, check=True)

    fields = [["temperature", [], [137], [3, 3, 6], [2, 6, 6]]]
    sampler = shardwright.FieldSampler(rechunked, fields, n_size=[6, 45, 90], batch_size=8, seed=0)
    for batch in sampler:
        print(f"batch {batch.number}: {batch.sources[0].shape}, ending at {batch.times[0, -1]}")

    covered = np.zeros((73, 144), bool)
    for batch in sampler.tiles([[2021, 1, 2, 12]], token_overlap=(1, 1)):
        for rows, columns in zip(batch.lat_idx, batch.lon_idx, strict=True):
            covered[np.ix_(rows, columns)] = True
    print(f"the tiles cover {covered.mean():.0%} of the globe")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
