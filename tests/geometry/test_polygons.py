import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shardwright.geometry.polygons import MAX_CONCAVE_CORNERS, triangulate
from shardwright.model.findings import DataError

SHAPES = {
    "dart": [(0, 0), (2, 1), (4, 0), (2, 4)],
    "ell": [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)],
    "collinear": [(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (3, 2), (1, 1), (0, 2), (0, 1)],
    "repeated": [(0, 0), (0, 0), (4, 0), (4, 4), (2, 1), (2, 1), (0, 4), (0, 0)],
    "keyhole": [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)],
    "slit": [(0, 0), (4, 0), (4, 4), (2, 2), (4, 4), (0, 4)],
    "touching": [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2), (1, 2), (1, 1), (0, 1)],
    "corridor": [(0, 0), (1, 0), (1, 1), (3, 1), (3, 3), (4, 3), (4, 4), (3, 3), (3, 1), (1, 1)],
}


def split(vertices, *polygons):
    return triangulate(
        np.float32(vertices), np.int32(np.concatenate(polygons)), np.array([*map(len, polygons)])
    )


def assert_covers(outline, turn=None):
    """No triangle folds over, and each side is used once in its own direction: so they tile the polygon."""
    x, y = np.transpose(outline).astype(float)
    points, count = np.stack([x, y, 0 * x], axis=1), len(x)
    faces = split(points if turn is None else turn.apply(points), range(count))
    areas = np.cross(*(points[faces[:, 1:]] - points[faces[:, :1]]).swapaxes(0, 1))[:, 2] / 2
    assert len(faces) == count - 2
    assert np.abs(areas).sum() == pytest.approx(abs(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2)
    edges = {(face[i - 1], face[i]) for face in faces.tolist() for i in range(3)}
    assert edges >= {(i, (i + 1) % count) for i in range(count)}
    return areas


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("direction", [1, -1])
def test_awkward_polygons_from_every_corner(name, direction):
    for start in range(len(SHAPES[name])):
        outline = np.roll(SHAPES[name][::direction], start, axis=0)
        assert_covers(outline)
        assert_covers(outline, Rotation.from_rotvec([start, 1, 2]))


def test_collinear_corners_give_no_flat_triangle():
    for start in range(9):
        assert assert_covers(np.roll(SHAPES["collinear"], start, axis=0)).min() > 0


def test_random_outlines_of_grid_cells():
    """They have many collinear corners, and touch themselves."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        outline, cells = [(0, 0), (1, 0), (1, 1), (0, 1)], {(0, 0)}
        for _ in range(rng.integers(2, 40)):
            side = rng.integers(len(outline))
            (ax, ay), (bx, by) = outline[side - 1], outline[side]
            added = [(ax + by - ay, ay + ax - bx), (bx + by - ay, by + ax - bx)]
            cell = min([(ax, ay), (bx, by), *added])
            if cell not in cells:
                cells.add(cell)
                outline[side:side] = added
        assert assert_covers(outline).sum() == len(cells)


def star(count, seed=0):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii = np.random.default_rng(seed).uniform(0.1, 1, count)
    return np.float32(np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1))


@pytest.mark.parametrize("count", [5, 17, 200, 2000])
def test_stars(count):
    assert_covers(star(count, count))


def test_polygons_of_mixed_sizes_keep_their_order():
    points = np.pad(SHAPES["ell"] + SHAPES["dart"], [(0, 0), (0, 1)])
    faces = split(points, [0, 1, 2], [6, 7, 8, 9], [3, 4, 5])
    assert list(map(set, faces[[0, 3]].tolist())) == [{0, 1, 2}, {3, 4, 5}]
    assert sorted(map(sorted, faces[1:3].tolist())) == [[6, 7, 9], [7, 8, 9]]


def test_faces_that_share_two_sides_do_not_share_a_diagonal():
    faces = split([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [0, 1, 2, 3], [0, 3, 2, 1])
    edges = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2))
    assert np.unique(edges, axis=0, return_counts=True)[1].tolist() == [2] * 6


@pytest.mark.parametrize("points", [np.zeros((6, 3)), np.random.default_rng(0).random((12, 3))])
def test_a_polygon_without_an_inside_still_gives_its_triangles(points):
    assert split(points, range(len(points))).shape == (len(points) - 2, 3)


@pytest.mark.parametrize(
    "outline", [star(MAX_CONCAVE_CORNERS + 1), np.random.default_rng(0).random((2000, 2))]
)
def test_a_huge_or_tangled_polygon_is_refused(outline):
    with pytest.raises(DataError) as caught:
        split(np.pad(outline, [(0, 0), (0, 1)]), range(len(outline)))
    assert caught.value.findings[0].code == "polygon-too-complex"
