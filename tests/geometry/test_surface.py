import numpy as np
import pytest
import trimesh
from scipy import stats

from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import draw_points, sample_surface
from shardwright.model.findings import DataError


def draw(vertices, faces, count, normals=False):
    return sample_surface(
        np.float32(vertices), np.int32(faces), count, SampleRng(0, "a", "test"), normals=normals
    )


def test_each_face_gets_its_share_and_flat_ones_none():
    widths = np.random.default_rng(0).integers(4, size=150)
    widths[[0, -1]] = 0
    vertices = [corner for z, width in enumerate(widths) for corner in ([0, 0, z], [width, 0, z], [0, 1, z])]
    points, _ = draw(vertices, np.arange(len(vertices)).reshape(-1, 3), 30_001)
    counts = np.bincount(points[:, 2].astype(int), minlength=len(widths))
    assert not counts[widths == 0].any()
    assert stats.chisquare(counts[widths > 0], widths[widths > 0] / widths.sum() * len(points)).pvalue > 0.01


def test_points_cover_a_square_evenly():
    points, _ = draw([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]], 20_000)
    counts = np.histogram2d(points[:, 0], points[:, 1], 10, [[0, 1], [0, 1]])[0]
    assert counts.sum() == len(points)
    assert stats.chisquare(counts.ravel()).pvalue > 0.01


def test_normals_point_outwards_and_leave_the_points_alone():
    box = trimesh.creation.box([2, 2, 2])
    points, normals = draw(box.vertices, box.faces, 500, normals=True)
    assert np.array_equal(normals, np.trunc(points))
    assert np.array_equal(draw(box.vertices, box.faces, 500)[0], points)


@pytest.mark.parametrize("faces", [[[0, 1, 2], [0, 0, 1]], []])
def test_a_mesh_without_area_is_refused(faces):
    with pytest.raises(DataError) as caught:
        draw([[0, 0, 0], [1, 0, 0], [2, 0, 0]], faces, 5)
    assert caught.value.findings[0].code == "no-surface"


def test_faces_and_weights_give_the_points_back():
    torus = trimesh.creation.torus(2, 0.5)
    drawn = draw_points(np.float32(torus.vertices), np.int32(torus.faces), 300, SampleRng(0, "", ""))
    corners = torus.triangles[drawn.faces]
    assert np.allclose((corners * drawn.weights[..., None]).sum(axis=1), drawn.points, atol=1e-6)


def test_smooth_normals_blend_the_vertex_normals_of_trimesh():
    ball = trimesh.creation.icosphere(1)
    ball.vertices = np.float32(
        ball.vertices * np.random.default_rng(0).uniform(0.9, 1.1, (42, 1)) * [1, 2, 1]
    )
    mesh = np.float32(ball.vertices), np.int32(ball.faces)
    drawn = draw_points(*mesh, 300, SampleRng(0, "", ""), normals=True, smooth=True)
    blended = (ball.vertex_normals[ball.faces[drawn.faces]] * drawn.weights[..., None]).sum(axis=1)
    assert np.allclose(drawn.normals, trimesh.unitize(blended), atol=1e-6)


def test_smooth_normals_of_a_two_sided_sheet_are_flat():
    mesh = np.float32([[0, 0, 0.1], [1, 0.3, 0], [0, 1, 0.7]]), np.int32([[0, 1, 2], [1, 0, 2]])
    flat, smooth = (
        draw_points(*mesh, 50, SampleRng(0, "", ""), normals=True, smooth=s) for s in (False, True)
    )
    assert np.allclose(flat.normals, smooth.normals, atol=1e-6)
