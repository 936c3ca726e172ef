import io
import json
import shutil

import numpy as np
import pytest

import shardwright
from tests.support import codes, digests, meshes, tar_members
from tests.support.sources import change_cloud, cloud_file, listed, mesh_file, relist


def written(out, suffix):
    """One member of every sample, by id."""
    decode = json.loads if suffix == "json" else lambda data: np.load(io.BytesIO(data))
    members = {name: data for (_, name), data in tar_members(out).items() if name.endswith(suffix)}
    return {name.partition(".")[0]: decode(data) for name, data in members.items()}


def rows(points):
    return set(map(tuple, points.astype(np.float32).tolist()))


@pytest.mark.parametrize("sampling", ["random", "farthest"])
def test_clouds_of_any_size_get_their_own_points(convert, source, out, sampling):
    change_cloud(source, listed(source, "train")[0], lambda points: points[:5])
    convert(points=20, sampling=sampling)
    for name, points in written(out, "pcd.npy").items():
        original = np.load(cloud_file(source, name))
        assert (points.shape, points.dtype) == ((20, 3), "f4")
        assert rows(points) <= rows(original)
        assert len(rows(points)) == min(20, len(original))
    assert set(shardwright.stats(out)["points"]) == {20}


@pytest.mark.parametrize("sampling", ["random", "farthest"])
def test_a_result_depends_only_on_seed_and_id(convert, source, out, sampling):
    convert(points=20, sampling=sampling)
    before = written(out, "pcd.npy")
    train, test = listed(source, "train"), listed(source, "test")
    relist(source, "train", train[3:][::-1])
    relist(source, "test", [*test, *train[:3]])
    convert(points=20, sampling=sampling, samples_per_shard=7, overwrite=True)
    assert all(np.array_equal(points, before[name]) for name, points in written(out, "pcd.npy").items())
    convert(points=20, sampling=sampling, seed=1, overwrite=True)
    assert sum(np.array_equal(points, before[name]) for name, points in written(out, "pcd.npy").items()) < 3


@pytest.mark.parametrize(("shape", "norm"), [("sphere", 2), ("cube", np.inf)])
def test_the_recorded_transform_leads_back_to_the_source(convert, source, out, client, shape, norm):
    convert(normalize=shape)
    vertices, points = written(out, "vertices.npy"), written(out, "pcd.npy")
    table = shardwright.stats(out).set_index("id")
    for name, labels in written(out, "json").items():
        moved, transform = np.concatenate([vertices[name], points[name]]), labels["normalization"]
        original = np.concatenate(
            [np.load(mesh_file(source, name))["vertices"], np.load(cloud_file(source, name))]
        )
        assert np.linalg.norm(moved, norm, axis=1).max() == pytest.approx(1)
        assert np.allclose(moved.min(axis=0), -moved.max(axis=0), atol=1e-6)
        assert np.allclose(moved / transform["scale"] + transform["center"], original, atol=1e-6)
        assert json.loads(table.loc[name, "label.normalization"]) == transform
        assert table.loc[name, "max_x"] == vertices[name][:, 0].max()
    assert codes(shardwright.validate(out, cluster=client).findings) == []


def test_each_option_rewrites_the_shards_and_a_rerun_none(convert, out):
    seen = []
    for options in ({}, {"points": 9}, {"points": 9, "sampling": "farthest"}, {"normalize": "cube"}):
        convert(**options)
        assert digests(out) not in seen
        seen.append(digests(out))
        assert {shard.action for shard in convert(**options).shards} == {"keep"}


@pytest.mark.parametrize("options", [{"points": 1000}, {"points": 7, "normalize": "sphere"}])
def test_planned_sizes_are_exact(convert, options):
    planned = convert(**options, shard_size="100KB", dry_run=True).shards
    assert [shard.size for shard in convert(**options, shard_size="100KB").shards] == [
        s.size for s in planned
    ]


@pytest.mark.parametrize(
    "options", [{"points": 9, "sampling": "farthest"}, {"points": 9, "normalize": "cube"}]
)
def test_the_point_store_holds_the_transformed_clouds(convert, source, out, options):
    change_cloud(source, listed(source, "train")[0], lambda points: points[:5])
    convert(**options)
    without, clouds = digests(out), written(out, "pcd.npy")
    shutil.rmtree(out)
    convert(**options, zarr=True)
    store = shardwright.open_points(out, "train")
    assert digests(out) == without
    assert np.array_equal(store.points.compute(), [clouds[name] for name in store.ids])


def test_normals_stay_with_their_points(tmp_path, out, client):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes/a.obj").write_bytes(meshes.obj())
    options = {"points": 50, "sampling": "farthest", "normals": True, "normalize": "cube"}
    shardwright.convert(tmp_path / "meshes", out, **options, cluster=client)
    on_base = written(out, "pcd.npy")["a"][:, 2] == -1
    assert 0 < on_base.sum() < 50
    assert np.array_equal(written(out, "normals.npy")["a"][:, 2] == -1, on_base)


def test_an_empty_cloud_is_a_finding(refusal, source):
    name = listed(source, "train")[0]
    change_cloud(source, name, lambda points: points[:0])
    assert [(f.code, f.sample) for f in refusal(points=8) if f.is_error] == [("no-points", name)]


def test_a_label_is_never_overwritten(refusal, source):
    table = source / "metadata.csv"
    table.write_text(table.read_text().replace("components", "normalization", 1))
    assert codes(refusal(normalize="cube")) == ["label-taken"]


@pytest.mark.parametrize(
    "options",
    [{"points": 0}, {"points": 1.5}, {"points": 10**12}, {"sampling": "farthest"}, {"normalize": "ball"}],
)
def test_wrong_calls(convert, options):
    with pytest.raises(shardwright.UsageError, match=f"{next(iter(options))}="):
        convert(**options)


def test_points_need_clouds(convert, source):
    shutil.rmtree(source / "pcd")
    with pytest.raises(shardwright.UsageError, match=r"needs pcd\.npy"):
        convert(points=8)
