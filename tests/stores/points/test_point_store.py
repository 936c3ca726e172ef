import io
import json
import shutil
from functools import partial

import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
import xarray
import zarr

import shardwright
from shardwright.sources.obj_pcd import ObjPcdReader
from shardwright.stores.points import blocks, layout, store
from shardwright.stores.points.labels import label_columns, stored_labels
from tests.support import codes, digests, run, tar_members
from tests.support.clouds import pcd
from tests.support.sources import all_files, change_cloud, listed, relabel, relist, spoil_cloud

STORE = ".shardwright/points.zarr"


@pytest.fixture(autouse=True)
def five_clouds_a_file(monkeypatch):
    """So that files and shards (of four) end at different rows."""
    monkeypatch.setattr(layout, "BLOCK_CLOUDS", 5)
    monkeypatch.setattr(layout, "BLOCK_POINTS", 64)


def in_shards(out, split, suffix):
    return [data for (s, name), data in tar_members(out).items() if s == split and name.endswith(suffix)]


def assert_level(out, root=None):
    """The store, as Zarr alone reads it, holds what tarfile finds in the shards."""
    group = zarr.open_group(root or out / STORE, mode="r")
    assert sorted(group) == sorted({split for split, _ in tar_members(out)})
    for split in group:
        clouds = np.stack([np.load(io.BytesIO(data)) for data in in_shards(out, split, ".pcd.npy")])
        assert group[split]["points"][:].tobytes() == clouds.tobytes()
        assert list(group[split]["id"][:]) == [json.loads(d)["id"] for d in in_shards(out, split, ".json")]
        files = all_files((root or out / STORE) / split / "points/c")
        assert len(files) == -(-len(clouds) // 5)
    assert shardwright.validate(out).errors == []


def stamps(root):
    return {name: (root / name).stat().st_mtime_ns for name in all_files(root)}


def changed_clouds(root, before):
    return [name for name, stamp in stamps(root).items() if "points/c" in name and before.get(name) != stamp]


def test_shards_are_the_same_and_each_cloud_leaves_the_source_once(convert, out, clean_shards, monkeypatch):
    read, seen = ObjPcdReader.read_cloud, []
    monkeypatch.setattr(ObjPcdReader, "read_cloud", lambda self, e: seen.append(e.id) or read(self, e))
    monkeypatch.setattr(store.PointStore, "_fill_from_shards", None)
    assert convert(zarr=True).point_store == str(out / STORE)
    assert digests(out) == digests(clean_shards)
    assert len(seen) == len(set(seen)) + 1 == 16  # One is read first, for its size.
    assert_level(out)


def test_other_libraries_open_it(convert, out):
    convert(zarr=True)
    opened = shardwright.open_points(out, "train")
    clouds = opened.points.compute(scheduler="threads")
    assert clouds.shape == (12, 64, 3)
    assert np.array_equal(opened.points[7].compute(scheduler="threads"), clouds[7])
    assert np.array_equal(opened.points[[9, 2]].compute(scheduler="threads"), clouds[[9, 2]])
    assert np.array_equal(da.from_zarr(out / STORE, "train/points").compute(scheduler="threads"), clouds)
    rows = [json.loads(data) for data in in_shards(out, "train", ".json")]
    assert list(opened.ids) == [row.pop("id") for row in rows]
    as_text = [row | {"sample_code": json.dumps(row["sample_code"])} for row in rows]
    assert opened.labels.to_dict("records") == as_text
    dataset = xarray.open_zarr(out / STORE, group="train", chunks=None)
    assert dataset["points"].dims == ("sample", "point", "axis")
    assert list(dataset.coords["id"].values) == list(opened.ids)
    assert len(shardwright.open_points(out / STORE, "test")) == 3
    with pytest.raises(shardwright.UsageError, match="has train, test"):
        shardwright.open_points(out)


def test_a_rerun_rewrites_only_what_changed_even_without_the_flag(convert, source, out):
    convert(zarr=True)
    before = stamps(out / STORE)
    convert(zarr=True)
    assert stamps(out / STORE) == before
    ids = shardwright.open_points(out, "train").ids
    change_cloud(source, ids[6])
    convert()
    assert changed_clouds(out / STORE, before) == ["train/points/c/1/0/0"]
    assert_level(out)
    before, label = stamps(out / STORE), shardwright.open_points(out, "train").labels.columns[0]
    relabel(source, ids[0], **{label: "77"})
    convert()
    assert changed_clouds(out / STORE, before) == []
    assert str(shardwright.open_points(out, "train").labels[label][0]) == "77"


def test_it_follows_the_shards_as_samples_and_splits_go(convert, source, out):
    convert(zarr=True)
    relist(source, "train", listed(source, "train")[:9])
    (source / "splits/full/test.txt").unlink()
    convert(overwrite=True)
    assert_level(out)
    assert not (out / STORE / "test").exists()


@pytest.mark.parametrize("first", [{}, {"zarr": True}])
def test_skipped_samples_leave_no_row(convert, source, out, first):
    spoil_cloud(source, listed(source, "train")[3])
    convert(on_error="skip", **first)
    convert(on_error="skip", zarr=True)
    assert len(shardwright.open_points(out, "train")) == 11
    assert_level(out)


def test_a_failed_rerun_leaves_the_store_as_it_was(convert, refusal, source, out):
    convert(zarr=True)
    before = stamps(out / STORE)
    spoil_cloud(source, listed(source, "train")[3])
    assert refusal(zarr=True)
    assert stamps(out / STORE) == before


def test_mds_shards_fill_it_too(convert, out, tmp_path, source, client):
    convert(format="mds")
    convert(format="mds", zarr=True)
    shardwright.convert(source, tmp_path / "tar", zarr=True, cluster=client)
    ours, theirs = (zarr.open_array(root / STORE / "train/points") for root in (out, tmp_path / "tar"))
    assert np.array_equal(ours[:], theirs[:])
    assert shardwright.validate(out).errors == []


def test_a_broken_off_run_is_refused_by_readers_and_resumes(convert, out, monkeypatch):
    encode, done = blocks.encode_block, []

    def failing(*block):
        done.append(True)
        if len(done) > 2:
            raise shardwright.UsageError("broken off")
        return encode(*block)

    with monkeypatch.context() as patch, pytest.raises(shardwright.UsageError):  # noqa: PT012
        patch.setattr(blocks, "encode_block", failing)
        convert(zarr=True)
    with pytest.raises(shardwright.DataError, match="not finished"):
        shardwright.open_points(out, "train")
    before = stamps(out / STORE)
    arrays = [zarr.open_array(out / STORE / split / "points", mode="r")[:] for split in ("train", "test")]
    assert any(np.isnan(array).any() for array in arrays)
    assert not any((array == 0).all(axis=(1, 2)).any() for array in arrays)
    convert(zarr=True)
    assert len(changed_clouds(out / STORE, before)) == 2
    assert_level(out)


def test_a_run_broken_off_after_the_shards_is_finished_by_the_next(convert, source, out, monkeypatch):
    convert(zarr=True)
    change_cloud(source, listed(source, "test")[0])
    with monkeypatch.context() as patch, pytest.raises(TypeError):  # noqa: PT012
        patch.setattr(store.PointStore, "finish", None)
        convert()
    assert codes(shardwright.validate(out).errors) == ["unfinished"]
    convert()
    assert_level(out)


def flip_a_byte(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 3] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (root / "train/points/c/1/0/0").unlink(),
        lambda root: flip_a_byte(root / "train/points/c/1/0/0"),
        lambda root: (root / "train/points/c/1/0/0").write_bytes(b"cut"),
        lambda root: (root / "train/id/c/0").unlink(),
        lambda root: flip_a_byte(root / "train/id/c/0"),
        lambda root: (root / "train/points/zarr.json").write_text("{"),
    ],
)
def test_damage_is_found_never_read_and_mended(convert, out, damage):
    convert(zarr=True)
    damage(out / STORE)
    assert codes(shardwright.validate(out).errors) == ["damaged-point-store"]
    with pytest.raises(shardwright.DataError, match="train"):
        shardwright.open_points(out, "train").points.compute(scheduler="threads")
    convert()
    assert_level(out)


def test_validate_names_a_sound_cloud_that_is_the_wrong_one(convert, out):
    convert(zarr=True)
    array = zarr.open_array(out / STORE / "train/points", mode="r+")
    array[6] = array[7]
    [finding] = shardwright.validate(out).errors
    assert finding.sample == shardwright.open_points(out, "train").ids[6]


def assert_samples_match(out, split, *attributes):
    """Through `open_points` and through Zarr alone."""
    opened, group = shardwright.open_points(out, split), zarr.open_group(out / STORE, mode="r")[split]
    assert sorted(opened.attributes) == sorted(attributes)
    for name, suffix in {"points": "pcd", **{name: name for name in attributes}}.items():
        arrays = [np.load(io.BytesIO(data)) for data in in_shards(out, split, f".{suffix}.npy")]
        assert group[name][:].tobytes() == np.concatenate(arrays).tobytes()
        assert all(np.array_equal(opened.sample(n)[name], arrays[n]) for n in (0, 1, -1))
    assert shardwright.validate(out).errors == []


def test_the_store_changes_its_layout_as_clouds_come_to_differ_in_size(convert, source, out):
    def version():
        return json.loads((out / STORE / "zarr.json").read_text())["attributes"]["shardwright"]["version"]

    change_cloud(source, listed(source, "train")[5], lambda cloud: cloud[:50])
    convert(zarr=True)
    sizes = [len(np.load(io.BytesIO(data))) for data in in_shards(out, "train", ".pcd.npy")]
    assert np.diff(shardwright.open_points(out, "train").offsets).tolist() == sizes
    assert (version(), all_files(out / STORE / "test/points")) == (2, ["c.0.0", "c.1.0", "zarr.json"])
    assert xarray.open_zarr(out / STORE, group="train", chunks=None)["points"].dims == ("point", "axis")
    assert_samples_match(out, "train")

    before = stamps(out / STORE)
    change_cloud(source, shardwright.open_points(out, "train").ids[0])
    convert()
    assert changed_clouds(out / STORE, before) == ["train/points/c.0.0"]
    assert_samples_match(out, "train")

    convert(points=32)
    assert (version(), shardwright.open_points(out, "train").points.shape) == (1, (12, 32, 3))
    assert_level(out)


@pytest.fixture
def convert_scans(tmp_path, out, client):
    """Scans with colours and a per-point `label`, which one test scan lacks. A table has a `label` too."""
    rng = np.random.default_rng(0)
    for name, size in {"train/a": 100, "train/b": 7, "train/c": 120, "test/d": 9, "test/e": 9}.items():
        columns = dict(zip("xyz", rng.random((3, size), np.float32), strict=True))
        columns |= {"rgb": rng.integers(0, 1 << 24, size, np.uint32), "label": rng.integers(0, 4, size)}
        if name == "test/e":
            del columns["label"]
        (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"scans/{name}.pcd").write_bytes(pcd("binary", **columns))
    (tmp_path / "scans/metadata.csv").write_text("id,label\na,1\nb,2\nc,3\nd,4\ne,5\n")
    return partial(shardwright.convert, tmp_path / "scans", out, zarr=True, cluster=client)


@pytest.mark.parametrize("points", [None, 16])
def test_attributes_come_and_go_with_the_shards(convert_scans, out, points):
    convert_scans(points=points)
    bare = all_files(out / STORE / "train")
    assert "not-in-point-store" in codes(convert_scans(points=points, attributes="all").notes)
    assert_samples_match(out, "train", "colors", "label")
    assert_samples_match(out, "test", "colors")
    assert sorted(shardwright.open_points(out, "train").labels["label"]) == [1, 2, 3]
    convert_scans(points=points)
    assert all_files(out / STORE / "train") == bare
    assert_samples_match(out, "train")


@pytest.mark.slow
def test_a_lost_or_wrong_attribute_is_found_and_mended(convert_scans, out):
    convert_scans(attributes="all")
    zarr.open_array(out / STORE / "train/label", mode="r+")[-1] = 9
    assert [one.sample for one in shardwright.validate(out).errors] == [
        shardwright.open_points(out, "train").ids[-1]
    ]
    (out / STORE / "train/colors/c.1.0").unlink()
    with pytest.raises(shardwright.DataError, match=r"c\.1\.0"):
        shardwright.open_points(out, "train").attributes["colors"].compute(scheduler="sync")
    convert_scans(attributes="all")
    assert_samples_match(out, "train", "colors", "label")


def test_a_store_elsewhere_moves_with_the_shards(convert, source, out, tmp_path, client):
    convert(zarr_path=tmp_path / "clouds.zarr")
    with pytest.raises(shardwright.UsageError, match="overwrite="):
        shardwright.convert(source, tmp_path / "other", zarr_path=tmp_path / "clouds.zarr", cluster=client)
    (tmp_path / "moved").mkdir()
    for name in ("out", "clouds.zarr"):
        shutil.move(tmp_path / name, tmp_path / "moved")
    assert_level(tmp_path / "moved/out", tmp_path / "moved/clouds.zarr")
    shutil.rmtree(tmp_path / "moved/clouds.zarr")
    assert codes(shardwright.validate(tmp_path / "moved/out").errors) == ["damaged-point-store"]
    assert shardwright.convert(source, tmp_path / "moved/out", cluster=client).point_store is None
    assert shardwright.validate(tmp_path / "moved/out").ok


def test_places_that_would_harm_other_files_are_refused(convert, source, out, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    for place in (out, out / "train/z", out / ".shardwright/tmp", source / "pcd/z", tmp_path / "mine"):
        with pytest.raises(shardwright.UsageError):
            convert(zarr_path=place)
    assert all_files(tmp_path / "mine") == ["notes.txt"]
    with pytest.raises(shardwright.UsageError, match=r"no pcd\.npy"):
        convert(zarr=True, members=["json"])
    assert "visible-point-store" in codes(convert(zarr_path=out / "points.zarr").warnings)


def test_a_dry_run_writes_no_store(source, out):
    assert run("convert", source, out, "--zarr", "--dry-run").exit_code == 0
    assert not out.exists()


def test_labels_of_any_name_and_with_gaps_come_back_as_they_were():
    columns = {
        "points": [1, None, 3],
        "../a/b": ["x", "", None],
        "Size": [2**62 + 1, None, 0],
        "size": [0.5, None, 1.0],
        "ok": [True, None, False],
        "": [None, None, None],
    }
    table = pa.table({"id": ["a", "b", "c"]} | {f"label.{name}": v for name, v in columns.items()})
    labels, arrays = stored_labels(table)
    assert len({name.lower() for name in arrays} | {"points"}) == len(arrays) + 1
    assert all(name.replace("_", "").isalnum() for name in arrays)
    assert np.isnan(arrays[labels[0].array][1])
    assert {name: c.to_pylist() for name, c in label_columns(labels, arrays.get).items()} == columns


@pytest.mark.slow
def test_on_s3(s3, source, client, tmp_path):
    url = f"{s3.url}/out"
    for _ in range(2):
        shardwright.convert(source, url, samples_per_shard=4, zarr=True, cluster=client)
        copy = s3.download("out", tmp_path / "copy")
        assert_level(copy)
        assert shardwright.validate(url, cluster=client).errors == []
        remote, local = (shardwright.open_points(place, "train") for place in (url, copy))
        assert np.array_equal(remote.points.compute(), local.points.compute())
        change_cloud(source, listed(source, "train")[0])


def test_a_store_has_one_owner(convert, source, out, tmp_path, client):
    root, copy = tmp_path / "points.zarr", tmp_path / "copy"
    convert(zarr_path=root)
    shutil.copytree(out, copy)
    assert len(shardwright.open_points(copy, "test")) == 3
    assert shardwright.convert(source, copy, points=8, cluster=client).point_store is None
    assert_level(out, root)

    shardwright.convert(source, copy, points=8, zarr_path=root, overwrite=True, cluster=client)
    with pytest.raises(shardwright.DataError, match="now holds the clouds of"):
        shardwright.open_points(out, "test")
    with pytest.raises(shardwright.UsageError, match="other shards"):
        convert(zarr=True)
    convert()
    assert_level(copy, root)

    moved = copy.rename(tmp_path / "moved")
    assert shardwright.convert(source, moved, points=4, cluster=client).point_store
    assert_level(moved, root)


def test_a_dry_run_refuses_the_place_that_the_run_would(convert, source):
    with pytest.raises(shardwright.UsageError, match="another zarr_path="):
        convert(zarr_path=source / "obj/points.zarr", dry_run=True)


def test_an_open_store_may_be_touched_but_not_replaced(convert, out):
    convert(zarr=True)
    opened = shardwright.open_points(out, "train")
    first = opened.points[0].compute(scheduler="sync")
    (out / STORE / "zarr.json").touch()
    convert(zarr=True)
    assert np.array_equal(opened.points[0].compute(scheduler="sync"), first)
    convert(zarr=True, seed=5)
    with pytest.raises(shardwright.DataError, match="written anew"):
        opened.points[0].compute(scheduler="sync")
