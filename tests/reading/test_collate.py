import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright import MemberSpec, Schema, UsageError, collate_packed, collate_padded

BOTH = pytest.mark.parametrize("collate", [collate_padded, collate_packed])


@st.composite
def meshes(draw):
    random = np.random.default_rng(draw(st.integers(0, 99)))
    vertices, faces = draw(st.integers(1, 200)), draw(st.integers(0, 9))
    return {
        "vertices.npy": random.random((vertices, 3), "f4"),
        "faces.npy": random.integers(vertices, size=(faces, 3)).astype(
            draw(st.sampled_from(["u1", ">i4", "u8"]))
        ),
    }


@given(st.lists(meshes(), min_size=1, max_size=5))
def test_masks_give_each_mesh_back(samples):
    batch = collate_padded(samples, fill=np.nan)
    for number, sample in enumerate(samples):
        for name, array in sample.items():
            assert np.array_equal(batch[name][number][batch[f"{name}.mask"][number]], array)
    assert batch["vertices.npy"].dtype == np.float32
    assert batch["faces.npy"].dtype.kind in "iu"
    assert np.isnan(batch["vertices.npy"][~batch["vertices.npy.mask"]]).all()
    assert not batch["faces.npy"][~batch["faces.npy.mask"]].any()


@given(st.lists(meshes(), min_size=1, max_size=5))
def test_packed_faces_have_the_same_corners(samples):
    corners = [sample["vertices.npy"][sample["faces.npy"]] for sample in samples]
    batch = collate_packed(samples)
    packed = np.split(batch["vertices.npy"][batch["faces.npy"]], batch["faces.npy.offsets"][1:-1])
    for sample, before, after in zip(samples, corners, packed, strict=True):
        assert np.array_equal(before, after)
        assert np.array_equal(before, sample["vertices.npy"][sample["faces.npy"]])
    assert np.diff(batch["vertices.npy.offsets"]).tolist() == [len(one["vertices.npy"]) for one in samples]


def test_a_mesh_in_an_npz_is_renumbered_too():
    mesh = {"npz": {"vertices": np.zeros((3, 3)), "faces": np.array([[0, 1, 2]])}}
    assert collate_packed([mesh, mesh])["npz"]["faces"].tolist() == [[0, 1, 2], [3, 4, 5]]


@BOTH
def test_labels(collate):
    first = {"genus": 1, "area": 1, "ok": True, "name": "a", "code": [1], "id": 2**63 + 1, "rare": 3}
    second = {"genus": np.int32(2), "area": np.nan, "ok": False, "name": "b", "code": [1, 2], "id": -1}
    labels = collate([{"json": first}, {"json": second}])["json"]
    assert {name: value.dtype.kind for name, value in labels.items() if hasattr(value, "dtype")} == {
        "genus": "i",
        "area": "f",
        "ok": "b",
    }
    assert labels["genus"].tolist() == [1, 2]
    assert [labels[name] for name in ("name", "code", "id", "rare")] == [
        ["a", "b"],
        [[1], [1, 2]],
        [2**63 + 1, -1],
        [3, None],
    ]


def test_a_missing_array_is_an_empty_one():
    samples = [{}, {"x": np.zeros(0)}, {"x": np.ones((2, 3), "f4")}]
    assert collate_padded(samples)["x.mask"].sum(axis=1).tolist() == [0, 0, 2]
    assert collate_packed(samples)["x.offsets"].tolist() == [0, 0, 0, 2]


@BOTH
def test_what_cannot_be_collated_is_named(collate):
    with pytest.raises(UsageError, match=r"png has the shape \(2, 3\) in a and \(2, 4\) in b"):
        collate([{"__key__": "a", "png": np.ones((2, 3))}, {"__key__": "b", "png": np.ones((2, 4))}])
    for value in (1, np.ones(1)):
        with pytest.raises(UsageError, match="a name that collation needs"):
            collate([{"x": np.ones(1), "x.mask": value, "x.offsets": value}])
    with pytest.raises(UsageError, match="a list of samples"):
        collate({"x": np.ones(1)})


def test_the_padding_of_polygons_is_not_renumbered():
    mesh = {"vertices.npy": np.zeros((4, 3)), "faces.npy": np.array([[0, 1, 2, -1]])}
    assert collate_packed([mesh, mesh])["faces.npy"].tolist() == [[0, 1, 2, -1], [4, 5, 6, -1]]


@pytest.mark.parametrize(("dtype", "padded"), [("i4", "i4"), ("u1", "i2"), ("u8", "i8")])
def test_labels_can_be_padded_with_minus_one(dtype, padded):
    samples = [
        {
            "pcd.npy": np.ones((n, 3), "f4"),
            "colors.npy": np.ones((n, 3), "u1"),
            "segment.npy": np.full(n, 255, dtype),
        }
        for n in (1, 2)
    ]
    batch = collate_padded(samples, label_fill=-1)
    assert (batch["segment.npy"].tolist(), batch["segment.npy"].dtype) == ([[255, -1], [255, 255]], padded)
    assert batch["pcd.npy"][0, 1].tolist() == batch["colors.npy"][0, 1].tolist() == [0, 0, 0]
    assert collate_padded(samples[:1], label_fill=-1)["segment.npy"].dtype == padded


def test_the_schema_says_what_is_an_index():
    samples = [{"pcd.npy": np.ones((n, 3)), "nearest.npy": np.arange(n)} for n in (2, 3)]
    schema = Schema({"nearest.npy": MemberSpec("index", indexes="pcd.npy")})
    assert collate_packed(samples, schema=schema)["nearest.npy"].tolist() == [0, 1, 2, 3, 4]
    assert collate_packed(samples)["nearest.npy"].tolist() == [0, 1, 0, 1, 2]
    assert collate_padded(samples, schema=schema, label_fill=-1)["nearest.npy"][0].tolist() == [0, 1, 0]
