import numpy as np
import pytest
import scipy.stats

from shardwright.geometry.rng import SampleRng
from shardwright.geometry.sharp import sharp_edges
from tests.geometry.test_interior import EXACT
from tests.support.shapes import ball, box


def edges_of(mesh, angle=30):
    return sharp_edges(np.float32(mesh[0]), np.int32(mesh[1]), angle)


@pytest.mark.parametrize("flaw", EXACT)
def test_a_box_has_twelve_sharp_edges_however_it_is_stored(flaw):
    edges = edges_of(EXACT[flaw](box(1, 2, 5)))
    assert len(edges.starts) == 12
    points, normals = np.hsplit(edges.draw(4000, SampleRng(0, "box", "sharp")), 2)
    on_side = np.abs(points) == [0.5, 1, 2.5]
    np.testing.assert_allclose((~on_side).mean(axis=0), [1 / 8, 2 / 8, 5 / 8], atol=0.03)
    np.testing.assert_allclose(np.abs(normals), on_side * 0.5**0.5, atol=1e-6)
    if flaw == "clean":
        assert (normals * points >= 0).all()


def test_the_angle_decides_and_a_rim_is_not_sharp():
    # An icosahedron bends by 41.8 degrees at each of its 30 edges.
    assert [len(edges_of(ball(0), angle).starts) for angle in (41, 42)] == [30, 0]
    assert not len(edges_of((np.eye(3), [[0, 1, 2]])).starts)
    assert not len(edges_of((np.eye(3), [[0, 1, 1]])).starts)


def test_gaussians_are_normal():
    assert scipy.stats.kstest(SampleRng(0, "a", "b").gaussians(50_001), "norm").pvalue > 0.01
