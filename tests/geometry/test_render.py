import numpy as np
import pytest
import trimesh

from shardwright.geometry.render import Renderer, cameras_around
from tests.support.shapes import ball, chair


def first_hits(corners, origin, rays):
    """By solving for every ray and triangle: the distance in ray lengths, or 0, and the face."""
    edges = np.broadcast_to(corners[:, 1:] - corners[:, :1], (len(rays), len(corners), 2, 3))
    systems = np.concatenate([edges, np.broadcast_to(-rays[:, None, None], (*edges.shape[:2], 1, 3))], axis=2)
    u, v, t = np.linalg.solve(systems.swapaxes(2, 3), (origin - corners[:, 0])[..., None])[..., 0].T
    t = np.where((u >= 0) & (v >= 0) & (u + v <= 1), t, np.inf)
    return np.where(np.isfinite(t.min(axis=0)), t.min(axis=0), 0), t.argmin(axis=0)


@pytest.mark.parametrize("up", "xyz")
def test_views_show_what_rays_from_the_cameras_hit(up):
    vertices, faces = chair()
    turned = vertices @ trimesh.transformations.euler_matrix(0.1, 0.2, 0.3)[:3, :3]
    vertices, faces, size = np.float32(turned + 5), np.int32(faces), 32
    renderer, pixels = Renderer(vertices, faces), np.indices((size, size))[::-1].reshape(2, -1) + 0.5
    for camera in cameras_around(vertices, faces, 2, size, 50, up):
        to_world = np.array(camera.to_world())
        assert np.linalg.det(to_world[:3, :3]) == pytest.approx(1)
        assert to_world["xyz".index(up), 1] < 0
        rays = (to_world[:3, :3] @ np.linalg.solve(camera.intrinsics(), [*pixels, np.ones(size**2)])).T
        depth, rows = first_hits(np.float64(vertices[faces]), to_world[:3, 3], rays)
        view, seen = renderer.view(camera, weights=True), depth > 0
        np.testing.assert_allclose(view.depth.ravel(), depth, atol=1e-5)
        corners = vertices[faces[view.hits.ravel()[seen] - 1]]
        places = np.einsum("nk,nkd->nd", view.weights.reshape(-1, 3)[seen], corners)
        np.testing.assert_allclose(places, (to_world[:3, 3] + rays * depth[:, None])[seen], atol=1e-5)
        normals = renderer.normal_map(view).reshape(-1, 4)[seen, :3] / 127.5 - 1
        wanted = trimesh.Trimesh(vertices, faces, process=False).face_normals[rows[seen]]
        assert np.median(np.abs((normals * wanted).sum(axis=1))) > 0.99
        assert (normals * rays[seen]).sum(axis=1).max() < 0.02
        assert ((renderer.shaded(view)[..., 3].ravel() == 255) == seen).all()


def test_a_ball_fills_the_frame_without_gaps_and_cameras_surround_it():
    vertices, faces = np.float32(ball(4)[0]), np.int32(ball(4)[1])
    cameras = cameras_around(vertices, faces, 12, 101, 40, "y")
    assert np.linalg.norm(np.mean([camera.position for camera in cameras], axis=0)) < 0.1
    radius = np.hypot(*np.indices((101, 101)) - 50)
    for camera in cameras[:3]:
        depth = Renderer(vertices, faces).view(camera).depth
        assert ((depth > 0) == (radius < 50.5))[np.abs(radius - 50.5) > 0.3].all()
        assert depth.max() < np.linalg.norm(camera.position)
