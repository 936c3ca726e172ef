import numpy as np
import pytest

from shardwright.geometry.weld import has_three_corners, weld


def welded(points, tolerance=0.0):
    """The kept points, and which of them each point became."""
    kept, faces = weld(
        np.float32(points), np.arange(len(points), dtype=np.int32).repeat(3).reshape(-1, 3), tolerance
    )
    return kept, faces[:, 0].tolist()


def test_equal_numbers_weld_and_neighbouring_ones_do_not():
    above = np.nextafter(np.float32(1), np.float32(2))
    assert welded([[1, 0, 0], [above, 0, 0], [1, -0.0, 0], [0, 1, 0], [above, 0, 0]])[1] == [0, 1, 0, 2, 1]


@pytest.mark.parametrize("tolerance", [0, 1e-300, 1e-30, 0.02, 0.1, 0.7, 1e300])
def test_against_comparing_every_pair(tolerance):
    rng = np.random.default_rng(0)
    points = np.float32(rng.uniform(-0.5, 0.5, (400, 3)))[rng.integers(400, size=600)]
    kept, expected = [], []
    for point in points.astype(float):
        near = np.flatnonzero(np.linalg.norm(np.reshape(kept, (-1, 3)) - point, axis=1) <= tolerance)
        expected.append(near[0] if len(near) else len(kept))
        kept += [] if len(near) else [point]
    vertices, indices = welded(points, tolerance)
    assert indices == expected
    assert np.array_equal(vertices, kept)


def test_a_chain_of_close_points_does_not_collapse():
    assert welded([[x, 0, 0] for x in range(6)], 1)[1] == [0, 0, 1, 1, 2, 2]


def test_collapsed_faces():
    assert has_three_corners(np.int32([[0, 0, 1], [0, 1, 2], [2, 1, 2], [0, 1, 1]])).tolist() == [0, 1, 0, 0]
