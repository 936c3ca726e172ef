import numpy as np
import pytest
import trimesh

from shardwright.geometry.tree import TriangleTree


def brute_force(vertices, faces, points):
    """The distance from each point to each face, by trimesh."""
    triangles = np.tile(vertices[faces].astype(np.float64), (len(points), 1, 1))
    repeated = np.repeat(points.astype(np.float64), len(faces), axis=0)
    closest = trimesh.triangles.closest_point(triangles, repeated)
    return np.linalg.norm(closest - repeated, axis=1).reshape(len(points), -1)


def soup(count, rng):
    corners = (
        rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(size=(count, 3, 3)) * rng.random((count, 1, 1)) / 4
    )
    return corners.reshape(-1, 3).astype(np.float32), np.arange(3 * count).reshape(-1, 3)


@pytest.mark.parametrize("count", [1, 16, 17, 256, 257, 4100])
def test_the_nearest_triangle_is_the_one_that_a_full_search_finds(count):
    rng = np.random.default_rng(count)
    vertices, faces = soup(count, rng)
    points = rng.normal(size=(min(300, 40_000 // count + 10), 3)).astype(np.float32)
    tree, wanted = TriangleTree(vertices, faces), brute_force(vertices, faces, points)
    distances, rows = tree.nearest(points)
    np.testing.assert_allclose(distances, wanted.min(axis=1), atol=2e-6)
    np.testing.assert_allclose(wanted[np.arange(len(points)), rows], distances, atol=2e-6)
    closest = np.einsum("nk,nkd->nd", tree.barycentric(points, rows), vertices[faces[rows]])
    np.testing.assert_allclose(np.linalg.norm(closest - points, axis=1), distances, atol=2e-6)


@pytest.mark.parametrize(("size", "offset"), [(1e-30, 0), (1e30, 0), (1, 1000)])
def test_size_and_place_do_not_cost_precision(size, offset):
    rng = np.random.default_rng(0)
    vertices, faces = soup(40, rng)
    vertices, points = (np.float32(one * size + offset) for one in (vertices, rng.normal(size=(100, 3))))
    wanted = brute_force((np.float64(vertices) - offset) / size, faces, (np.float64(points) - offset) / size)
    found = TriangleTree(vertices, faces).nearest(points).distances
    np.testing.assert_allclose(found / size, wanted.min(axis=1), atol=2e-6)


def test_faces_without_area_are_segments_and_points():
    vertices = np.float32([[0, 0, 0], [1, 0, 0], [2, 0, 0], [0, 5, 0]])
    tree = TriangleTree(vertices, np.array([[0, 1, 2], [3, 3, 3]] * 20))
    found = tree.nearest(np.float32([[1, 1, 0], [5, 0, 4], [0, 5, 2], [-3, 0, 0], [1.5, 0, 0]]))
    np.testing.assert_allclose(found.distances, [1, 5, 2, 3, 0], atol=1e-6)
    assert TriangleTree(vertices, np.array([[3, 3, 3]])).nearest(vertices[:1]).distances.tolist() == [5]


@pytest.mark.parametrize("direction", [(1, 1, 1), (-1, 0.5, 0.25), (0.3, -0.9, 0.2)])
def test_a_line_through_an_edge_or_a_corner_crosses_once(direction):
    box = trimesh.creation.box([2, 2, 2]).subdivide().subdivide().subdivide()
    points = (np.indices((12, 12, 12)).reshape(3, -1).T - 5.5) / 4
    tree = TriangleTree(box.vertices, box.faces)
    queries = tree.queries(points)
    found = tree.crossings(queries.points, np.array(direction), tree.by_slot(np.ones(len(box.faces))))
    inside = np.abs(points).max(axis=1) < 1
    assert (queries.unsorted(found[:, 0]) == inside[:, None]).all()
