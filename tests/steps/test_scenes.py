"""`grid` and `tiles`, against plain loops over the points."""

import math
import shutil
from collections import Counter

import numpy as np
import pytest

import shardwright
from shardwright.engine import computed
from shardwright.geometry import cells
from tests.support import clouds, codes, digests

RNG = np.random.default_rng(0)
POINTS = np.float32(RNG.integers(-40, 41, (600, 3)) / [4, 8, 32])
LABELS = RNG.integers(-1, 3, 600, np.int32)
ON_THE_MAP = np.array([512_301, 5_403_100, 300])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(cells, "_BATCH", 50)


@pytest.fixture
def scenes(tmp_path, client):
    """Converts scenes, whose attribute `row` says where each point was."""

    def convert(*steps, points=POINTS, names=("train/a",), **options):
        columns = dict(zip("xyz", points.T, strict=True)) | {"label": LABELS, "row": np.arange(600.0)}
        for name in names:
            file = tmp_path / f"scenes/{name}.pcd"
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(clouds.pcd("binary", **columns))
        out = tmp_path / "out"
        shardwright.convert(
            tmp_path / "scenes", out, attributes="all", steps=steps, cluster=client, **options
        )
        return {sample["json"]["id"]: sample for sample in shardwright.open_dataset(out)}

    return convert


def by_cell(points, size):
    rows = {}
    for row, point in enumerate(points.tolist()):
        rows.setdefault(tuple(math.floor(value / size) for value in point), []).append(row)
    return rows


@pytest.mark.parametrize("shift", [0, ON_THE_MAP])
def test_grid_keeps_the_central_point_with_the_commonest_label(scenes, shift):
    points, expected = POINTS.astype(float) + shift, {}
    for cell, rows in by_cell(points, 2).items():
        central = min(rows, key=lambda row: math.dist(points[row], np.multiply(cell, 2) + 1))
        votes = Counter(LABELS[rows].tolist())
        expected[central] = min(votes, key=lambda label: (-votes[label], label))
    [sample] = scenes("grid(size=2)", points=points).values()
    rows = sorted(expected)
    assert sample["row.npy"].tolist() == rows
    assert sample["label.npy"].tolist() == [expected[row] for row in rows] != LABELS[rows].tolist()
    assert np.array_equal(sample["pcd.npy"].astype(float) + sample["json"].get("origin", 0), points[rows])


def test_a_stray_point_far_away_changes_no_other_cell():
    points = np.float32([*POINTS, [1e12, 1e12, 1e12]])
    near = cells.Grid(POINTS, 2).central_rows(POINTS)
    assert cells.Grid(points, 2).central_rows(points).tolist() == [*near, 600]


@pytest.mark.parametrize(("size", "overlap"), [(5, 0), (6, 0), (6, 2), (8, 6), (50, 10)])
def test_tiles_hold_the_points_of_their_squares(size, overlap):
    offsets, stride, expected = POINTS[:, :2] - POINTS[:, :2].min(axis=0), size - overlap, {}
    across, along = (
        next(n for n in range(1, 99) if (n - 1) * stride + size >= extent) for extent in offsets.max(axis=0)
    )
    for tile in np.ndindex(across, along):
        start, is_last = np.multiply(tile, stride), np.equal(tile, [across - 1, along - 1])
        expected[tile] = np.flatnonzero(
            ((offsets >= start) & ((offsets < start + size) | is_last)).all(axis=1)
        )
    found = cells.tile_rows(POINTS[:, :2], size, overlap)
    assert {tile: rows.tolist() for tile, rows in found.items()} == {
        t: r.tolist() for t, r in expected.items()
    }


def test_tiles_keep_attributes_origin_and_split(scenes, tmp_path):
    points, names = POINTS.astype(float) + ON_THE_MAP, [f"scene{number}" for number in range(6)]
    tiles = scenes("tiles(size=10)", points=points, names=names, split_ratio={"train": 0.5, "test": 0.5})
    assert sorted(tiles) == [f"{name}/{i}_0" for name in names for i in (0, 1)]
    for tile in tiles.values():
        rows = tile["row.npy"].astype(int)
        assert np.array_equal(tile["pcd.npy"].astype(float) + tile["json"]["origin"], points[rows])
        assert np.array_equal(tile["label.npy"], LABELS[rows])
    assert sorted([*tiles["scene0/0_0"]["row.npy"], *tiles["scene0/1_0"]["row.npy"]]) == list(range(600))
    table = shardwright.stats(tmp_path / "out")
    assert (table["split"].nunique(), table.groupby("source_id")["split"].nunique().max()) == (2, 1)


def test_tiles_of_a_released_format_leave_the_whole_scene_out(tmp_path, client):
    (tmp_path / "scenes").mkdir()
    np.save(tmp_path / "scenes/a.npy", POINTS)
    steps = ['tiles(size=2, up="x")', "resample(points=8)", "normalize"]
    shardwright.convert(tmp_path / "scenes", tmp_path / "out", steps=steps, cluster=client)
    dataset = shardwright.open_dataset(tmp_path / "out")
    assert (len(dataset), list(dataset.schema)) == (10, ["pcd.npy", "json"])
    assert shardwright.validate(tmp_path / "out").ok


@pytest.mark.parametrize(
    "step", ["grid(size=0)", "grid(size='1')", "tiles(size=1, overlap=1)", "tiles(size=1, up=2)"]
)
def test_wrong_arguments(scenes, step):
    with pytest.raises(shardwright.UsageError, match="takes"):
        scenes(step)


@pytest.mark.parametrize("step", ["grid(size=1e-300)", "tiles(size=1e-300)", "tiles(size=1, overlap=0.9)"])
def test_sizes_past_the_limit(scenes, step, monkeypatch):
    monkeypatch.setattr(cells, "MAX_TILES", 1000)
    with pytest.raises(shardwright.DataError) as caught:
        scenes(step)
    assert codes(caught.value.findings) == ["cells-too-small"]


@pytest.mark.slow
@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_large_scene_waits_on_disk_and_is_read_a_tile_at_a_time(scenes, tmp_path, monkeypatch, is_damaged):
    scenes("tiles(size=5)")
    expected, read, offsets = digests(tmp_path / "out"), computed._read, []
    shutil.rmtree(tmp_path / "out")

    def watched(place, offset, size, meter):
        offsets.append(offset)
        return (
            memoryview(bytes(size)) if is_damaged and len(offsets) == 4 else read(place, offset, size, meter)
        )

    monkeypatch.setattr(computed, "_READ_AT_ONCE", 0)
    monkeypatch.setattr(computed, "_read", watched)
    assert len(scenes("tiles(size=5)")) == 8
    assert (digests(tmp_path / "out"), len(offsets)) == (expected, 4 if is_damaged else 9)
