"""`grid` and `tiles`, against plain loops over the points."""

import json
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


def east(sample, rng):
    return sample | {"cls": int(sample["pcd.npy"][0, 0] + sample["json"]["origin"][0])}


def shifted(sample, rng):
    return sample | {"pcd.npy": sample["pcd.npy"] - 3, "json": {"id": "a", "origin": [*(ON_THE_MAP + 3.0)]}}


@pytest.mark.parametrize("steps", [["grid(size=7)"], ["normalize"], [east], [east, "normalize"]])
def test_far_scenes_take_steps_from_shards_as_from_their_files(scenes, tmp_path, client, steps):
    points = POINTS.astype(float) + ON_THE_MAP
    scenes(points=points)
    shardwright.convert(tmp_path / "out", tmp_path / "later", steps=steps, cluster=client)
    [sample] = scenes(*steps).values()
    assert digests(tmp_path / "later") == digests(tmp_path / "out")
    assert sample.get("cls") == (int(points[0, 0]) if east in steps else None)
    assert ("origin" in sample["json"]) != ("normalize" in steps)


def test_an_origin_that_a_function_changes_holds_for_later_steps(scenes):
    points = POINTS.astype(float) + ON_THE_MAP
    [sample] = scenes(shifted, "normalize", points=points).values()
    move = sample["json"]["normalization"]
    np.testing.assert_allclose(
        sample["pcd.npy"].astype(float) / move["scale"] + move["center"], points, 0, 1e-4
    )


def test_a_users_origin_neither_replaces_ours_nor_is_replaced(scenes, tmp_path, client):
    scenes(points=POINTS.astype(float) + ON_THE_MAP)
    (table := tmp_path / "labels.csv").write_text("id,origin\na,France\n")
    for attempt in (
        lambda: scenes(metadata=table),
        lambda: scenes(lambda sample, rng: sample | {"json": {"origin": "France"}}),
        lambda: shardwright.reshard(tmp_path / "out", tmp_path / "copy", labels=table, cluster=client),
    ):
        with pytest.raises(shardwright.DataError) as caught:
            attempt()
        assert codes(caught.value.findings) == ["label-taken"]
    assert scenes("normalize", metadata=table)["train/a"]["json"]["origin"] == "France"


@pytest.mark.parametrize("label", ["France", [1.0, 2.0, 3.0], [512_301.5, 5_403_100.0, 0.0]])
def test_other_peoples_origins_are_plain_labels(out, client, label):
    samples = [{"pcd.npy": np.float32([[0, 0, 0], [2, 0, 0]]), "json": {"origin": label}}]
    shardwright.write_dataset(samples, out, steps=["normalize"], cluster=client)
    expected = {"origin": label, "normalization": {"center": [1, 0, 0], "scale": pytest.approx(1)}}
    assert shardwright.open_dataset(out)[0]["json"] == expected


@pytest.mark.parametrize("limits", [{}, {"shard_size": "1MB"}])
def test_each_dropped_tile_is_recorded(scenes, tmp_path, limits):
    def few(sample, rng):
        return sample if sample["json"]["id"] == "a/3_1" else None

    assert list(scenes("tiles(size=2.5)", few, names=["a", "b"], **limits)) == ["a/3_1"]
    manifest = json.loads((tmp_path / "out/.shardwright/manifest.json").read_text())
    skipped = [(one["code"], one["sample"]) for shard in manifest["shards"] for one in shard["skipped"]]
    tiles = {f"{name}/{i}_{j}" for name in "ab" for i, j in np.ndindex(8, 4)}
    assert sorted(skipped) == [("dropped-by-step", tile) for tile in sorted(tiles - {"a/3_1"})]


def test_later_splits_keep_the_tiles_of_a_scene_together(scenes, tmp_path, client):
    def splits(name):
        table = shardwright.stats(tmp_path / name)
        return {
            (tile.partition("/")[0], split) for tile, split in zip(table["id"], table["split"], strict=True)
        }

    tiles, ratio = tmp_path / "out", "train=0.5,test=0.5"
    scenes("tiles(size=8, overlap=2)", names=[f"scene{number}" for number in range(6)])
    assert not shardwright.convert(tiles, tmp_path / "hashed", split_ratio=ratio, cluster=client).notes
    shardwright.split(tiles, tmp_path / "dealt", ratio=ratio, cluster=client)
    assert Counter(split for _, split in splits("dealt")) == {"train": 3, "test": 3}
    scenes(split_ratio=ratio, overwrite=True, names=())
    assert splits("hashed") == splits("out")


def test_forgetting_the_ratio_does_not_pour_tiles_into_one_split(scenes, tmp_path, client):
    scenes("tiles(size=10)", names=[f"scene{number}" for number in range(6)])
    shardwright.convert(
        tmp_path / "out", tmp_path / "split", split_ratio="train=0.5,test=0.5", cluster=client
    )
    with pytest.raises(shardwright.DataError) as caught:
        shardwright.convert(tmp_path / "out", tmp_path / "split", cluster=client)
    assert codes(caught.value.findings) == ["split-lost"]
