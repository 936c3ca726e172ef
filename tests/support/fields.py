"""Stores of fields for tests, and AtmoRep's recorded cases."""

import json
from pathlib import Path

import numpy as np
import zarr

RECORDED = Path(__file__).parents[1] / "data/atmorep"
CASES = sorted(path.stem.removeprefix("case_") for path in RECORDED.glob("case_*.json"))
EXACT = ("centres", "time_idx", "lat_idx", "lon_idx", "times", "lats", "lons")


def recorded_store(name):
    """A store's arrays and attributes."""
    with np.load(RECORDED / f"store_{name}.npz") as arrays:
        return dict(arrays), json.loads((RECORDED / f"store_{name}.json").read_text())


def write_store(path, arrays, attributes, *, zarr_format=2, layout=None):
    """`layout` gives `create_array`'s options for an array of maps. By default, 8 steps make a chunk."""
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format, attributes=attributes)
    for name, values in arrays.items():
        options = {"chunks": (8, *values.shape[1:])}
        if layout and values.ndim > 3 and "global" not in name:
            options |= layout(values.shape)
        values = values.astype(options.pop("dtype", values.dtype))
        group.create_array(name, data=values, **options)
    return path


def sharded(shape):
    """Chunks and shards that divide no axis evenly."""
    between = len(shape) - 3
    return {"chunks": (3, *[1] * between, 10, 16), "shards": (6, *[2] * between, 20, 32)}


def read_case(name):
    return json.loads((RECORDED / f"case_{name}.json").read_text())


def check_case(name, store):
    """Assert that the sampler gives what AtmoRep's gave."""
    from shardwright import FieldSampler

    case, expected = read_case(name), np.load(RECORDED / f"case_{name}.npz")
    sampler = FieldSampler(store, case["fields"], case["n_size"], case["batch_size"], case["time_sampling"])
    if "tiling" in case:
        batches = list(sampler.tiles(**case["tiling"]))
    else:
        # AtmoRep ends a strided window early, so ask for the time at which it ended.
        ends = expected["times"][:, -1].tolist()
        rows = zip(ends, case["positions"], strict=True)
        batches = list(sampler.at([[*end.timetuple()[:4], *row[4:]] for end, row in rows]))
    for field in range(len(case["fields"])):
        for part in ("sources", "token_infos"):
            found = np.stack([getattr(batch, part)[field] for batch in batches])
            np.testing.assert_array_equal(found, expected[f"{part}_{field}"], strict=True)
    for part in EXACT:
        found = np.concatenate([getattr(batch, part) for batch in batches])
        np.testing.assert_array_equal(found, expected[part], strict=True, err_msg=part)


def small_sampler(store, **changes):
    """Windows of 4 x 6 x 6 points on the global store: a field on two levels, and one at the surface."""
    from shardwright import FieldSampler

    fields = [
        ["velocity_u", [], [137, 96], [2, 2, 3], [2, 3, 2], []],
        ["t2m", [], [0], [1, 3, 1], [4, 2, 6], [], "local"],
    ]
    return FieldSampler(store, **{"fields": fields, "n_size": [4, 30, 45], "batch_size": 2} | changes)


def points_of(tokens):
    """(..., nt, ny, nx, kt, ky, kx) as (..., Nt, Ny, Nx), element by element."""
    nt, ny, nx, kt, ky, kx = tokens.shape[-6:]
    t, y, x = np.indices((nt * kt, ny * ky, nx * kx))
    return tokens[..., t // kt, y // ky, x // kx, t % kt, y % ky, x % kx]


def summary(batches):
    """What tells batches apart, as plain values."""
    return [[batch.number, *batch.time_idx[0].tolist(), float(batch.sources[0].sum())] for batch in batches]
