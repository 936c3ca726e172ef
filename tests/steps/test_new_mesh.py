"""What becomes of a drawn cloud when a step changes its mesh."""

import numpy as np
import pytest

import shardwright
from tests.support import codes
from tests.support.downloads import write

CORNERS = "v 1 1 1 1 0 0\nv 1 -1 -1 0 1 0\nv -1 1 -1 0 0 1\nv -1 -1 1 1 1 0\n"
INSIDE_OUT = CORNERS + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "src", {"a.obj": INSIDE_OUT})


def converted(source, out, **options):
    return shardwright.convert(source, out, **options), shardwright.open_dataset(out)[0]


def outward(sample):
    return set(np.sign((sample["pcd.npy"] * sample["normals.npy"]).sum(axis=1)))


def test_repairing_shards_keeps_their_points_and_colours_and_turns_the_normals(source, tmp_path):
    options = {"points": 64, "sampling": "farthest", "normals": True, "attributes": "colors"}
    _, old = converted(source, tmp_path / "old", **options)
    _, new = converted(tmp_path / "old", tmp_path / "new", steps=["repair"])
    assert (outward(old), outward(new)) == ({-1}, {1})
    for member in ("pcd.npy", "colors.npy"):
        np.testing.assert_array_equal(new[member], old[member])


def doubled(sample, rng):
    return sample | {"vertices.npy": 2 * sample["vertices.npy"]}


def test_colours_that_a_new_surface_cannot_have_are_refused_with_the_way_out(source, tmp_path):
    converted(source, tmp_path / "old", attributes="colors")
    with pytest.raises(shardwright.DataError) as raised:
        converted(tmp_path / "old", tmp_path / "new", steps=[doubled])
    (finding,) = raised.value.findings
    assert (finding.code, finding.member) == ("stale-member", "colors.npy")
    assert "mesh files" in finding.remedy


def test_a_dropped_member_does_not_come_back_with_a_new_cloud(source, tmp_path):
    result, sample = converted(
        source, tmp_path / "out", normals=True, steps=['drop(members="normals")', "repair"]
    )
    assert "cloud-redrawn" in codes(result.notes)
    assert "normals.npy" not in {*sample, *result.schema}


def test_drawing_anew_names_the_attributes_that_go(source, tmp_path):
    converted(source, tmp_path / "old", attributes="colors")
    result, _ = converted(tmp_path / "old", tmp_path / "new", steps=["draw(points=5)"])
    assert [note.cause for note in result.notes] == ["the new cloud has no colors.npy"]
