import numpy as np
import pytest
import trimesh

from shardwright.geometry.grid import Grid, filled_cells, touched_cells
from shardwright.geometry.interior import Interior
from shardwright.geometry.shell import shell_of
from shardwright.geometry.tree import TriangleTree
from tests.support.shapes import ball, box, joined

GRID = Grid(np.array([-1.0, -1.0, -1.0]), 0.25, (8, 7, 9))


def touches(polygon, low, high):
    """Whether anything is left of a polygon that is clipped to a box."""
    for axis in range(3):
        for sign, limit in (1, low[axis]), (-1, high[axis]):
            kept = []
            for a, b in zip(polygon, polygon[1:] + polygon[:1], strict=True):
                above_a, above_b = sign * (a[axis] - limit), sign * (b[axis] - limit)
                kept += [a] * (above_a >= 0)
                if above_a * above_b < 0:
                    kept.append(
                        [p + (q - p) * above_a / (above_a - above_b) for p, q in zip(a, b, strict=True)]
                    )
            polygon = kept
    return bool(polygon)


@pytest.mark.parametrize("face", [(0, 1, 2), (0, 1, 1), (0, 0, 0)], ids=["triangle", "segment", "point"])
def test_touched_cells_are_those_that_clipping_finds(face):
    rng = np.random.default_rng(0)
    for size in [0.05, 0.3, 1, 3] * 3:
        vertices = np.float32(rng.uniform(-0.8, 0.8, 3) + size * rng.normal(size=(3, 3)))
        polygon, lows = vertices[list(face)].tolist(), np.argwhere(np.ones(GRID.shape)) / 4 - 1
        wanted = [
            touches(polygon, low, high)
            for low, high in zip(lows.tolist(), (lows + 0.25).tolist(), strict=True)
        ]
        assert touched_cells(vertices, np.int32([face]), GRID).ravel().tolist() == wanted


def test_a_face_between_two_cells_touches_both_and_one_on_the_bounds_counts():
    vertices, faces = box(2, 2, 1)
    cells = touched_cells(np.float32(vertices), np.int32(faces), Grid(GRID.low, 0.25, (8, 8, 8)))
    assert cells[3, 3].tolist() == [0, 1, 1, 0, 0, 1, 1, 0]
    assert cells[0, 3].tolist() == cells[7, 3].tolist() == [0, 1, 1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("lost", [0, 3])
def test_filled_cells_are_those_of_the_solid(lost):
    vertices, faces = box(1.3, 0.9, 2.6)
    mesh = trimesh.Trimesh(vertices, faces).subdivide().subdivide().subdivide()
    cells = filled_cells(Interior(TriangleTree(mesh.vertices, mesh.faces[lost:])), GRID)
    wanted = np.zeros(GRID.shape, bool)
    wanted[1:7, 2:6] = True
    assert (cells == wanted).all()


def closed(mesh, cell):
    tree = TriangleTree(*mesh)
    shell = trimesh.Trimesh(*shell_of(tree, cell), process=False)
    assert shell.is_watertight
    assert shell.is_winding_consistent
    assert shell.area_faces.min() > 0
    assert tree.nearest(np.vstack([shell.vertices, shell.triangles_center])).distances.max() < 1.8 * cell
    return shell


def test_a_shell_keeps_small_parts_and_sheets_and_drops_inner_surfaces():
    sheet = np.array([(2, 0, 0), (3, 0, 0.3), (2, 1, 0.1)]), np.array([[0, 1, 2]])
    speck = box(1e-4, 1e-4, 1e-4, at=(-2, 0, 0))
    shell = closed(joined(ball(3), box(), sheet, speck), 0.05)
    volumes = sorted(part.volume for part in shell.split())
    assert len(volumes) == 3
    assert volumes[0] > 0
    assert volumes[2] == pytest.approx(4 / 3 * np.pi * 1.045**3, rel=0.02)


def test_a_shell_around_specks_that_make_every_kind_of_cube_is_a_manifold():
    specks = np.random.default_rng(0).uniform(0, 30, (4500, 3))
    assert closed((specks, np.arange(len(specks)).repeat(3).reshape(-1, 3)), 1).volume > 0
