import numpy as np
import pytest
from rich.style import Style
from scipy import ndimage

from shardwright_tui.drawing import mesh as meshes
from shardwright_tui.drawing.camera import Camera, rotation
from shardwright_tui.drawing.cells import Colours, braille
from shardwright_tui.drawing.cloud import Cloud
from shardwright_tui.drawing.mesh import Mesh
from shardwright_tui.drawing.palette import CLEAR
from shardwright_tui.drawing.raster import rasterise
from shardwright_tui.drawing.subject import NothingToDraw
from tests.support.browsing import torus


def holes(covered):
    return ndimage.label(~np.pad(covered, 1))[1] - 1


@pytest.mark.parametrize("turn", [(0, 0), (90, 0), (0, 90), (37, 64), (-120, 15)])
@pytest.mark.parametrize("size", [(34, 38), (120, 100)])
def test_a_torus_opens_as_one_ring_however_it_lies(turn, size):
    vertices, faces = torus(60, 30)
    light, covered, *_ = Mesh(vertices @ rotation(*turn) * 1e6 + 3e6, faces).shade(Camera(), *size)
    assert (ndimage.label(covered)[1], holes(covered)) == (1, 1)
    assert np.ptp(light[covered]) > 0.5


def test_a_torus_from_the_side_has_no_hole():
    assert holes(Mesh(*torus(60, 30)).shade(Camera().turned(0, -56), 80, 80)[1]) == 0


def test_a_coarsened_mesh_keeps_its_outline(monkeypatch):
    exact = Mesh(*torus(300, 150)).shade(Camera(), 60, 60)[1]
    monkeypatch.setattr(meshes, "MAX_FACES", 1000)
    coarse = Mesh(*torus(300, 150)).shade(Camera(), 60, 60)[1]
    assert (exact != coarse).sum() < 0.02 * exact.sum()


def test_the_depth_buffer_agrees_with_a_ray_through_each_pixel():
    triangles = np.random.default_rng(0).uniform([-4, -4, -1], [28, 20, 1], (30, 3, 3)).astype("f4")
    face, _ = rasterise(triangles.reshape(-1, 3).T.copy(), np.arange(90).reshape(-1, 3).T.copy(), 24, 16)
    for row, column in np.ndindex(16, 24):
        hits = {}
        for index, corners in enumerate(triangles):
            weights = np.linalg.solve([*corners.T[:2], [1, 1, 1]], [column + 0.5, row + 0.5, 1])
            if (weights >= 0).all():
                hits[index] = weights @ corners[:, 2]
        assert face[row, column] == max(hits, key=hits.get, default=-1)


def test_braille_dots_lie_where_unicode_puts_them():
    dots = np.zeros((1, 3, 4, 2), bool)
    dots[0, 0, 0, 0] = dots[0, 1, 3, 1] = dots[0, 2, :, 0] = True
    assert braille(dots, np.full((1, 3), CLEAR), Style())[0].text == "⠁⢀⡇"


def test_a_cloud_lies_over_its_mesh():
    vertices, faces = torus(60, 30)
    vertices = vertices @ rotation(20, 50) * [1, 2, 1]
    mesh = Mesh(vertices, faces)
    drawn = (one.draw(Camera(), 60, 30, Colours.NONE, Style()) for one in (mesh, Cloud(vertices, mesh.pose)))
    surface, dots = (np.array([list(line.text) for line in lines]) != " " for lines in drawn)
    assert (dots & surface).sum() > 0.97 * dots.sum() > 200


def test_with_256_colours_the_shades_are_palette_entries():
    lines = Mesh(*torus()).draw(Camera(), 40, 20, Colours.INDEXED, Style())
    numbers = {part.style.color.number for line in lines for part in line if part.style.color}
    assert len(numbers) > 10
    assert numbers <= set(range(232, 256))


def test_unsound_faces_are_left_out():
    vertices, faces = torus()
    whole = Mesh(vertices, faces).shade(Camera(), 40, 40)[0]
    vertices, bad = (
        np.r_[vertices, [[np.nan] * 3]].astype("f4"),
        np.array([[0, 1, 288], [0, 1, 999], [-1, 0, 1]]),
    )
    assert np.array_equal(Mesh(vertices, np.r_[faces, bad]).shade(Camera(), 40, 40)[0], whole)
    with pytest.raises(NothingToDraw):
        Mesh(vertices, bad)
