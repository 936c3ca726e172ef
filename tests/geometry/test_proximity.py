import numpy as np
import pytest

from shardwright.geometry.proximity import far_points
from tests.support.shards import CORNERS, TRIANGLES


def distances(vertices, faces, points):
    from trimesh.triangles import closest_point

    triangles = vertices[faces].astype(float)
    nearest = (
        closest_point(triangles, np.tile(point, (len(faces), 1))) - point for point in points.astype(float)
    )
    return np.array([np.linalg.norm(gaps, axis=1).min() for gaps in nearest])


@pytest.mark.parametrize("seed", range(12))
def test_far_points_are_those_that_trimesh_finds_far(seed):
    rng = np.random.default_rng(seed)
    corners = rng.normal(size=(40, 1, 3)) + rng.normal(size=(40, 3, 3)) * [0.05, 0.3, 2][seed % 3]
    vertices = (corners.reshape(-1, 3) * [1, 5, 0.2] + 100 * (seed % 2)).astype("f4")
    faces = np.arange(120, dtype="i4").reshape(-1, 3)
    points = (vertices[rng.integers(0, 120, 64)] + rng.normal(size=(64, 3)) * 0.3).astype("f4")
    expected = distances(vertices, faces, points)
    for rank in (0, 10, 32, 62):
        reach = np.sort(expected)[rank : rank + 2].mean()
        assert far_points(vertices, faces, points, reach) == np.flatnonzero(expected > reach).tolist()


def test_faces_without_area_count_as_their_edges_and_corners():
    faces = np.array([[0, 1, 1], [3, 3, 3]], "i4")
    points = np.array([[0.5, 0.09, 0], [0.5, 0.11, 0], [0, 0, 1.09], [0, 0, 1.11], [1.2, 0, 0]], "f4")
    assert far_points(CORNERS, faces, points, 0.1) == [1, 3, 4]


def test_one_point_with_no_reach_and_none_at_all():
    assert far_points(CORNERS, TRIANGLES, CORNERS[1:2], 0) == []
    assert far_points(CORNERS, TRIANGLES, CORNERS[1:2] * 3e38, 0) == [0]
    assert far_points(CORNERS, TRIANGLES, CORNERS[:0], 1) == []
    with pytest.raises(ValueError, match="at most 64"):
        far_points(CORNERS, TRIANGLES, np.zeros((65, 3), "f4"), 1)
