import numpy as np
import pytest

from shardwright.codecs.attributes import to_attributes, unnamed_attributes

RNG = np.random.default_rng(0)
COLORS = RNG.integers(0, 256, (200, 3), np.uint8)
NORMALS = RNG.normal(size=(200, 3))
NORMALS /= np.linalg.norm(NORMALS, axis=1, keepdims=True)
LABELS = RNG.integers(0, 13, 200)
TRUTH = {"colors": COLORS, "normals": NORMALS, "segment": LABELS, "intensity": RNG.integers(0, 256, 200)}


@pytest.mark.parametrize(
    ("stored", "is_scaled"),
    [
        (COLORS, False),
        (COLORS.astype(">u2"), False),
        (COLORS.astype(float), False),
        (COLORS / 255, True),
        (COLORS / 127.5 - 1, True),
        (COLORS.astype("u2") * 256, True),
        (COLORS.astype("u2") * 257, True),
    ],
)
def test_colours_of_any_range_become_bytes_and_scaling_is_noted(stored, is_scaled):
    for named in ({"RGB": stored}, dict(zip(["Red", "Green", "Blue"], stored.T, strict=True))):
        arrays, _, findings = to_attributes(named)
        assert arrays["colors"].dtype == np.uint8
        assert np.array_equal(arrays["colors"], COLORS)
        assert [finding.is_note for finding in findings] == [True] * is_scaled


def test_labels_become_integers_only_where_nothing_is_lost():
    named = {"label": [[1.0], [-1.0]], "instance_id": [0, 2**40], "class": [0.5, 1], "time": [1.0, 2.0]}
    arrays, _, (finding,) = to_attributes({name: np.array(values) for name, values in named.items()})
    assert {name: (array.dtype.name, array.tolist()) for name, array in arrays.items()} == {
        "label": ("int32", [1, -1]),
        "instance": ("int64", [0, 2**40]),
        "class": ("float64", [0.5, 1]),
        "time": ("float64", [1, 2]),
    }
    assert "'class'" in finding.cause


def test_awkward_names_are_made_safe_and_distinct_with_a_note_each():
    names = ["pcd", "faces", "../a.b", "a b", "a_b", "", "colors", "intensity", "remission"]
    arrays, _, findings = to_attributes({name: np.full(2, at) for at, name in enumerate(names)})
    assert {name: names[int(array[0])] for name, array in arrays.items()} == {
        "point_pcd": "pcd",
        "point_faces": "faces",
        "a_b": "a_b",
        "a_b_2": "../a.b",
        "a_b_3": "a b",
        "attribute": "",
        "colors_2": "colors",
        "intensity": "intensity",
        "remission": "remission",
    }
    assert len(findings) == 6


def test_attributes_are_asked_for_by_our_name_or_the_files():
    named = {"color": COLORS, "normal": NORMALS, "label": LABELS}
    assert to_attributes(named, None) == ({}, ("label", "colors", "normals"), ())
    arrays, left_out, _ = to_attributes(named, ("colors", "normal"))
    assert (list(arrays), left_out) == (["colors", "normals"], ("label",))


@pytest.mark.parametrize(
    "order",
    [
        "normals",
        "colors",
        "segment",
        "normals segment",
        "colors segment",
        "colors normals",
        "normals colors segment",
        "intensity colors",
        "intensity colors normals",
        "intensity segment",
    ],
)
def test_unnamed_columns_are_named_by_their_values(order):
    arrays, _, findings = unnamed_attributes(np.column_stack([TRUTH[n] for n in order.split()]).astype(float))
    assert sorted(arrays) == sorted(order.split())
    for name, array in arrays.items():
        assert np.allclose(array, TRUTH[name])
    assert [finding.code for finding in findings] == ["columns-guessed"]


def test_columns_like_nothing_known_keep_their_number():
    assert list(unnamed_attributes(NORMALS * 7).arrays) == ["column_4", "column_5", "column_6"]


def test_labels_after_a_few_flat_colours_are_not_taken_for_blue():
    colors = np.array([[200, 30, 30], [30, 200, 30], [90, 90, 250]])[LABELS % 3]
    arrays, _, _ = unnamed_attributes(np.column_stack([colors, LABELS % 3]).astype(float))
    np.testing.assert_equal(arrays, {"colors": colors, "segment": LABELS % 3})


@pytest.mark.parametrize("order", ["colors segment", "intensity colors", "intensity", "segment"])
def test_the_attributes_that_are_asked_for_settle_what_fits_both(order):
    truth = TRUTH | {"segment": TRUTH["intensity"]}
    table = np.column_stack([truth[name] for name in order.split()]).astype(float)
    arrays, _, _ = unnamed_attributes(table, tuple(order.split()))
    np.testing.assert_equal(arrays, {name: truth[name] for name in order.split()})


def test_one_channel_out_of_range_does_not_change_the_scale_of_all():
    arrays, _, findings = to_attributes({"colors": np.array([[1.02, 0.4, -0.03], [1, 0.2, 0]])})
    assert arrays["colors"].tolist() == [[255, 102, 0], [255, 51, 0]]
    assert "cut off at 0 and 1" in findings[0].cause
