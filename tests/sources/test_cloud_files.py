import numpy as np
import pytest

import shardwright
from shardwright.sources.census import spread
from tests.support.downloads import cloud, npz, spike, table, write


def clouds(*names):
    return {name: npz(points=cloud(0)) if name.endswith("npz") else table(cloud(0)) for name in names}


def convert(tmp_path, files):
    """The ids, and what the notes say."""
    result = shardwright.convert(write(tmp_path / "src", files), tmp_path / "out")
    ids = sorted(sample["json"]["id"] for sample in shardwright.open_dataset(tmp_path / "out"))
    return ids, " ".join(note.cause for note in result.notes)


@pytest.mark.parametrize(
    ("names", "ids", "unused"),
    [
        ("a.npz b.txt c.txt d.txt", "a b c d", ""),
        ("a.npz a.txt b.npz b_normals.txt", "a b", "b_normals.txt"),
        ("a.npz b.npz c.npz d.npz scores.txt", "a b c d", "scores.txt"),
        ("a/p.npz a/poses.txt b/p.npz b/poses.txt", "a/p b/p", "a/poses.txt"),
    ],
)
def test_text_clouds_beside_npz_clouds(tmp_path, names, ids, unused):
    found, said = convert(tmp_path, clouds(*names.split()))
    assert found == ids.split()
    assert unused in said if unused else not said


def test_a_cloud_may_be_named_like_a_document(tmp_path):
    files = clouds("chair.txt", "license_plate.txt", "note.txt") | {"LICENSE.txt": "Use it as you like."}
    assert convert(tmp_path, files) == (["chair", "license_plate", "note"], "")


@pytest.mark.parametrize("name", ["license_plate.txt", "license_plate.png"])
def test_unused_data_that_is_named_like_a_document_is_noted(tmp_path, name):
    assert (
        convert(tmp_path, {"a.obj": spike(1), "README.md": "A."} | clouds(name))[1] == f"did not use {name}"
    )


@pytest.mark.parametrize(
    ("form", "shape"), [("{}_pose.txt", (4, 4)), ("{}_box.txt", (2, 3)), ("cam{}.txt", (3, 3))]
)
def test_small_matrices_are_no_clouds(tmp_path, form, shape):
    names = [f"{n:02}" for n in range(48)]
    files = {form.format(name): table(np.eye(*shape)) for name in names} | {"tiny.txt": table(cloud(0, 4))}
    ids, said = convert(tmp_path, files | clouds(*(f"{name}.txt" for name in names)))
    assert ids == [*names, "tiny"]
    assert "did not use 48 .txt files" in said


@pytest.mark.parametrize("length", [12, 24, 600])
def test_a_spread_sees_both_of_two_kinds_that_alternate(length):
    picked = spread(range(length), 6)
    assert (len(set(picked)), {number % 2 for number in picked}) == (6, {0, 1})
