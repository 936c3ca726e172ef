"""What earlier versions stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import shardwright
from shardwright.storage import locate
from shardwright.stores.objects.format import ObjectStore
from tests.support.objects import empty_scene, inside, make_scene

MDS = {"format": "mds", "compression": "zstd", "hashes": ["xxh64"]}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data/stored/v1", tmp_path / "v1")


def saved(stored, name):
    return json.loads((stored / "states.json").read_text())[name].values()


def source_arrays(stored, sample_id):
    with np.load(stored / f"source/obj/part_0/{sample_id}.npz") as mesh:
        return mesh["vertices"], mesh["faces"], np.load(stored / f"source/pcd/part_0/{sample_id}.npy")


@pytest.mark.parametrize(("name", "options"), [("webdataset", {"zarr": True}), ("mds", MDS)])
def test_shards(stored, client, name, options):
    checked = shardwright.validate(stored / name, cluster=client)
    assert (checked.has_manifest, checked.samples, list(checked.findings)) == (True, 5, [])
    table, dataset = shardwright.stats(stored / name), shardwright.open_dataset(stored / name)
    assert table["genus"].tolist() == table["label.genus"].tolist()
    for sample_id in table["id"]:
        members = [dataset[sample_id][f"{member}.npy"] for member in ("vertices", "faces", "pcd")]
        for ours, original in zip(members, source_arrays(stored, sample_id), strict=True):
            np.testing.assert_array_equal(ours, original.astype(ours.dtype))
    again = shardwright.convert(
        stored / "source", stored / name, samples_per_shard=3, cluster=client, **options
    )
    assert (again.samples, list(again.dropped)) == (5, [])


def lift(sample, rng):
    return sample | {"vertices.npy": sample["vertices.npy"] + np.float32([0, 0, 100])}


@pytest.mark.parametrize("copy", [None, shardwright.reshard, shardwright.subset])
def test_a_cloud_that_was_drawn_from_its_mesh_follows_it_also_in_a_copy(tmp_path, client, copy):
    source = shutil.copytree(Path(__file__).parent / "data/stored/v1-meshes/drawn", tmp_path / "drawn")
    if copy:
        copy(source, source := tmp_path / "copy", cluster=client)
    shardwright.convert(source, tmp_path / "out", steps=[lift], cluster=client)
    heights = shardwright.open_dataset(tmp_path / "out")[0]["pcd.npy"][:, 2]
    assert (len(heights), heights.min() >= 100, heights.max() <= 101) == (16, True, True)


def test_the_point_store(stored):
    clouds = shardwright.open_points(stored / "webdataset", "train")
    assert sorted(clouds.ids) == sorted((stored / "source/splits/full/train.txt").read_text().split())
    originals = [source_arrays(stored, sample_id)[2] for sample_id in clouds.ids]
    np.testing.assert_array_equal(clouds.points.compute(scheduler="sync"), np.float32(originals))


def test_the_loader_s_state(stored):
    state, rest = saved(stored, "loader")
    loader = shardwright.Loader(shardwright.open_dataset(stored / "webdataset"), 1, seed=7)
    loader.load_state_dict(state)
    assert [batch["__key__"][0] for batch in loader] == rest


def test_objects(stored):
    assert shardwright.validate(stored / "objects").ok
    scenes = [make_scene(number) for number in range(2)]
    intensities = [points[inside(points, box), 3] for points, boxes, _ in scenes for box in boxes]
    store = ObjectStore(locate(stored / "objects"))
    np.testing.assert_array_equal(store.points[:, 3], np.concatenate(intensities))

    state, rest = saved(stored, "objects")
    config = {"DB_INFO_PATH": ["objects"], "SAMPLE_GROUPS": ["Car:1"], "NUM_POINT_FEATURES": 4}
    config["PREPARE"] = {"filter_by_min_points": ["Car:1"]}
    sampler = shardwright.ObjectSampler(stored, config, ["Car"], seed=7)
    sampler.load_state_dict(state)
    assert [len(sampler(empty_scene())["points"]) for _ in rest] == rest


def test_fields(stored, client):
    assert shardwright.validate(stored / "fields.zarr", cluster=client).findings == []
    field = ["t", [], [137], [1, 1, 1], [4, 3, 4]]
    whole = shardwright.FieldSampler(stored / "fields.zarr", [field], [4, 270, 360], 1)
    (batch,) = whole.at([[2021, 1, 1, 3, 0, 180]])
    assert batch.sources[0].ravel().tolist() == list(range(48))

    state, rest = saved(stored, "fields")
    sampler = shardwright.FieldSampler(
        stored / "fields.zarr", [[*field[:4], [1, 2, 2]]], [1, 180, 180], 1, seed=7
    )
    sampler.load_state_dict(state)
    assert [batch.sources[0].ravel().tolist() for batch in sampler] == rest


def test_a_manifest_of_version_2_with_its_schema_columns_and_settings(stored, tmp_path, client):
    old = shutil.copytree(Path(__file__).parent / "data/stored/v2/steps", tmp_path / "steps")
    assert shardwright.validate(old, cluster=client).errors == []
    dataset = shardwright.open_dataset(old)
    assert (len(dataset), dataset.schema["sdf.npy"].roles) == (5, ("position",) * 3 + ("length",))
    assert shardwright.stats(old)["sign_trust"].tolist() == [1] * 5
    shardwright.convert(
        stored / "source", tmp_path / "new", config=old / ".shardwright/settings.toml", cluster=client
    )
    assert shardwright.open_dataset(tmp_path / "new").keys() == dataset.keys()
