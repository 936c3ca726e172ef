"""Folders with scans, glTF text and gzipped files, through `convert`."""

import gzip

import numpy as np
import pytest

import shardwright
from tests.support import clouds, codes, digests, meshes

POINTS = np.random.default_rng(0).integers(-64, 64, (20, 3)) / 8
LABELS = np.arange(20, dtype=np.uint8) // 5
PCD = clouds.pcd("binary_compressed", **dict(zip("xyz", np.float32(POINTS).T, strict=True)), label=LABELS)
ON_THE_MAP = [512_300, 5_403_100, 300]


@pytest.fixture
def converted(tmp_path, client):
    """Adds files to the source and converts it. Gives the samples by id, and the findings."""

    def convert(files, **options):
        for path, data in files.items():
            (tmp_path / "scans" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "scans" / path).write_bytes(data)
        result = shardwright.convert(tmp_path / "scans", tmp_path / "out", cluster=client, **options)
        samples = {sample["json"]["id"]: sample for sample in shardwright.open_dataset(tmp_path / "out")}
        return samples, [*result.warnings, *result.notes]

    return convert


def test_scans_are_stored_once_and_far_ones_from_an_origin(converted):
    files = {
        "street/a.PCD": PCD,
        "street/b.v2.pts.gz": gzip.compress(clouds.table(POINTS)),
        "field/c.las": clouds.las(POINTS + ON_THE_MAP),
        "metadata.csv": b"id,day\na.PCD,1\nstreet/b.v2.pts.gz,2\nc,3\n",
    }
    samples, _ = converted(files)
    assert {name: sample["json"]["day"] for name, sample in samples.items()} == {
        "street/a": 1,
        "street/b.v2": 2,
        "field/c": 3,
    }
    for name, sample in samples.items():
        assert [suffix for suffix in sample if suffix.endswith(".npy")] == ["pcd.npy"]
        place = sample["pcd.npy"].astype(float) + sample["json"].get("origin", 0)
        assert np.array_equal(place, POINTS + (ON_THE_MAP if name == "field/c" else 0))


def test_normalizing_a_far_scan_records_the_way_back(converted):
    samples, _ = converted({"a.las": clouds.las(POINTS + ON_THE_MAP)}, normalize="cube")
    move = samples["a"]["json"]["normalization"]
    back = samples["a"]["pcd.npy"].astype(float) / move["scale"] + move["center"]
    assert np.allclose(back, POINTS + ON_THE_MAP, rtol=0, atol=1e-5)
    assert "origin" not in samples["a"]["json"]


def test_normalizing_scales_splats(converted):
    corners = [[0, 0, 0], [8, 4, 2]]
    samples, _ = converted({"a.ply": clouds.splats(corners, [1, 2, 4])}, normalize="cube", attributes="all")
    assert np.allclose(np.exp(samples["a"]["scale.npy"]), [0.25, 0.5, 1])
    assert samples["a"]["rot.npy"].tolist() == [[19, 20, 21, 22]] * 2


def test_a_gzipped_mesh_is_the_same_sample(converted, tmp_path):
    converted({"chair/train/chair_1.off": meshes.off()})
    plain = digests(tmp_path / "out")
    (tmp_path / "scans/chair/train/chair_1.off").unlink()
    converted({"chair/train/chair_1.off.gz": gzip.compress(meshes.off())}, overwrite=True)
    assert digests(tmp_path / "out") == plain


@pytest.mark.parametrize("path", ["chair/train/a.pcd", "chair/train/a.off.gz", "stray.pcd"])
def test_a_further_format_changes_no_sample_and_no_id(converted, tmp_path, path):
    converted({"chair/train/a.off": meshes.off()})
    before = digests(tmp_path / "out")
    _, findings = converted({path: PCD}, overwrite=True)
    assert (digests(tmp_path / "out"), codes(findings)) == (before, ["unread-format"])


def test_a_rerun_keeps_to_the_formats_that_made_the_dataset(converted):
    converted({"a.obj": meshes.obj()})
    samples, findings = converted({"b.pcd": PCD})
    assert (list(samples), sorted(codes(findings))) == (["a"], ["earlier-reading", "unread-format"])
    samples, _ = converted({}, source="shape_folder", overwrite=True)
    assert (samples["b"]["pcd.npy"].tolist(), len(samples["a"]["faces.npy"])) == (POINTS.tolist(), 6)


def test_bin_files_are_sweeps_only_where_they_read_as_such_and_are_alone(converted):
    with pytest.raises(shardwright.DataError, match="holds no meshes"):
        converted({"0.bin": bytes(range(160))})
    samples, _ = converted({"0.bin": np.float32(np.c_[POINTS, LABELS]).tobytes()}, attributes="all")
    assert samples["0"]["intensity.npy"].tolist() == LABELS.tolist()
    assert list(converted({"a.pcd": PCD}, overwrite=True)[0]) == ["a"]
