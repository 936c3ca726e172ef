import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.geometry.normalize import fit
from shardwright.geometry.points import farthest_rows, random_rows
from shardwright.geometry.rng import SampleRng


def by_brute_force(points, count, first):
    rows, nearest = [first], np.full(len(points), np.inf, np.float32)
    while len(rows) < count:
        x, y, z = (points - points[rows[-1]]).T
        nearest = np.minimum(nearest, x * x + y * y + z * z)
        nearest[rows[-1]] = -1
        rows.append(int(nearest.argmax()))
    return rows


def cloud(kind, size, seed=0):
    rng = np.random.default_rng(seed)
    points = {
        "blob": rng.normal(size=(size, 3)),
        "lattice": rng.integers(4, size=(size, 3)),
        "line": rng.random((size, 1)) * [1, 0, 0] + 1000,
        "outliers": rng.standard_cauchy((size, 3)),
        "one place": np.zeros((size, 3)),
    }
    return points[kind].astype(np.float32)


@given(
    st.sampled_from(["blob", "lattice", "line", "outliers", "one place"]),
    st.integers(1, 400),
    st.integers(0, 999),
)
def test_farthest_sampling_is_exact_to_the_last_point(kind, size, seed):
    points = cloud(kind, size, seed)
    assert farthest_rows(points, size, seed % size).tolist() == by_brute_force(points, size, seed % size)


@pytest.mark.parametrize("scale", [1, 2.0**100, 2.0**-100])
def test_farthest_sampling_at_the_usual_size_in_any_unit(scale):
    points = cloud("blob", 8192)
    scaled = np.asfortranarray(points * np.float32(scale))
    assert farthest_rows(scaled, 1024, 5).tolist() == by_brute_force(points, 1024, 5)


def test_rows_repeat_only_when_all_are_used():
    for rows in (farthest_rows(cloud("blob", 10), 25, 0), random_rows(10, 25, SampleRng(0, "a", "test"))):
        assert sorted(rows[:10]) == list(range(10))
        assert sorted(np.bincount(rows)) == [2] * 5 + [3] * 5


def test_random_rows_favour_none():
    rows = [random_rows(16, 4, SampleRng(seed, "a", "test")) for seed in range(2000)]
    assert np.bincount(np.ravel(rows)) == pytest.approx(500, abs=80)


def test_chance_depends_on_each_part_of_its_name():
    names = [(0, "a", "x"), (1, "a", "x"), (0, "b", "x"), (0, "a", "y"), (1, "1", "x"), (11, "", "x")]
    assert len({SampleRng(*name).fractions(1)[0] for name in names}) == len(names)


def test_normalization_fits_all_arrays_together():
    arrays = [np.float32([[1, 2, 3], [7, 2, 3]]), np.empty((0, 3), np.float32), np.float32([[1, 10, 3]])]
    assert fit(arrays, "cube") == ([4, 6, 3], 1 / 4)
    assert fit(arrays, "sphere") == ([4, 6, 3], 1 / 5)
    assert fit(arrays, "cube").apply(arrays[0]).tolist() == [[-0.75, -1, 0], [0.75, -1, 0]]


@pytest.mark.parametrize("shape", ["sphere", "cube"])
def test_normalization_of_extreme_clouds(shape):
    assert fit([np.float32([[5, 6, 7]])], shape) == ([5, 6, 7], 1)
    assert fit([np.empty((0, 3), np.float32)], shape) == ([0, 0, 0], 1)
    for size in (3e38, 1e-44):
        points = np.float32([[size, 0, 0], [-size, 0, 0]])
        assert fit([points], shape).apply(points).tolist() == [[1, 0, 0], [-1, 0, 0]]
