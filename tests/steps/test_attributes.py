"""Per-point attributes stay with their points, and drawn clouds with their mesh."""

from dataclasses import dataclass

import numpy as np
import pytest

import shardwright
from tests.support import codes, meshes
from tests.support.sources import change_cloud, listed, mesh_file

PROPERTIES = ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue", "int label"]


@pytest.fixture
def scans(tmp_path):
    """A point's colour and label follow from its position."""
    (folder := tmp_path / "scans").mkdir()
    for number in range(3):
        points = np.random.default_rng(number).integers(0, 250, (30 + number, 3)).tolist()
        rows = [[*point, *point, sum(point)] for point in points]
        (folder / f"{number}.ply").write_bytes(meshes.ply(vertex=(PROPERTIES, rows)))
    return folder


def assert_aligned(out, count):
    for sample in shardwright.open_dataset(out):
        assert (sample["colors.npy"].dtype, sample["colors.npy"].shape) == (np.uint8, (count, 3))
        np.testing.assert_array_equal(sample["colors.npy"], sample["pcd.npy"])
        np.testing.assert_array_equal(sample["label.npy"], sample["pcd.npy"].sum(axis=1))


@pytest.mark.parametrize("sampling", ["random", "farthest"])
def test_they_follow_their_points_from_files_and_from_anyone_s_shards(scans, out, client, sampling):
    shardwright.convert(scans, out, attributes="all", points=20, sampling=sampling, cluster=client)
    assert_aligned(out, 20)
    shardwright.convert(
        out / "train/train-00000.tar", fewer := out.with_name("fewer"), points=50, cluster=client
    )
    assert_aligned(fewer, 50)


def test_those_left_out_are_a_note_that_strict_passes(scans, out, client):
    for _ in range(2):
        [note] = shardwright.convert(scans, out, attributes=["colors"], strict=True, cluster=client).notes
        assert (note.cause, "--attributes" in note.remedy) == ("left out label", True)


def test_the_obj_pcd_layout_keeps_further_columns_and_arrays(convert, refusal, source, out):
    for name in listed(source, "train") + listed(source, "test"):
        change_cloud(source, name, lambda points: np.hstack([points, np.tile([0, 1, 0], (len(points), 1))]))
        with np.load(mesh_file(source, name)) as file:
            mesh = dict(file)
        np.savez(mesh_file(source, name), **mesh, heat=mesh["vertices"][:, 0])
    assert "--attributes all" in refusal()[0].remedy
    convert(attributes="all", points=9, weld=0.05)
    for sample in shardwright.open_dataset(out):
        assert sample["normals.npy"].tolist() == [[0, 1, 0]] * 9
        np.testing.assert_allclose(sample["vertex_heat.npy"], sample["vertices.npy"][:, 0], rtol=1e-6)


def test_an_array_of_another_length_than_its_cloud_is_a_finding(out, client):
    def sample(number):
        return {
            "pcd.npy": np.zeros((5 + number, 3), "f4"),
            "label.npy": np.zeros(5 + number - (number == 2), "i4"),
        }

    shardwright.write_dataset(map(sample, range(5)), out, cluster=client)
    assert "row-mismatch" in codes(shardwright.validate(out, cluster=client).findings)
    with pytest.raises(shardwright.DataError, match=r"0000000002.*it has 6 rows, and pcd.npy has 7"):
        shardwright.convert(out, out.with_name("fewer"), points=3, cluster=client)


def lift(sample, rng):
    return sample | {"vertices.npy": sample["vertices.npy"] + [0, 0, 10]}


def test_a_drawn_cloud_is_drawn_again_from_a_new_mesh(tmp_path, out, client):
    (folder := tmp_path / "meshes").mkdir()
    (folder / "a.obj").write_bytes(meshes.obj())
    shardwright.convert(folder, out, points=50, steps=[lift], cluster=client)
    shardwright.convert(out, again := out.with_name("again"), steps=[lift], cluster=client)
    for place, base in ((out, 10), (again, 20)):
        heights = shardwright.open_dataset(place)[0]["pcd.npy"][:, 2]
        assert (len(heights), heights.min() >= base, heights.max() <= base + 3) == (50, True, True)


@dataclass(frozen=True)
class Halves(shardwright.Step):
    name, makes_parts = "halves", True

    def apply(self, sample, rng):
        for side in (0, 1):
            part = sample.part(str(side))
            part.take_rows("pcd.npy", np.arange(side, len(sample.array("pcd.npy")), 2))
            yield part


def test_parts_count_towards_a_shard_s_samples_and_stay_in_their_split(convert, out):
    convert()
    for action in ("write", "keep"):
        result = convert(steps=[Halves()])
        assert ({shard.action for shard in result.shards}, result.dropped) == ({action}, [])
    assert [shard.samples for shard in result.shards] == [4] * 7 + [2]
    table = shardwright.stats(out)
    assert (table.groupby("source_id")["split"].nunique() == 1).all()


def test_a_member_is_declared_by_its_short_name(scans, out, client):
    step = "declare(member='label', rows='pcd', classes=['a'])"
    spec = shardwright.convert(scans, out, attributes="all", steps=[step], cluster=client).schema["label.npy"]
    assert (spec.rows, spec.classes) == ("pcd.npy", ("a",))
