from itertools import combinations

import numpy as np
import pytest
import trimesh

import shardwright
from shardwright.geometry.quality import measure_quality
from shardwright.geometry.signature import Shape, moments_of
from tests.support.shapes import ball, box, disguised, inverted, joined, lump


def shape(vertices, faces):
    return Shape(np.ascontiguousarray(vertices, "f4"), np.ascontiguousarray(faces, "i4"))


def test_moments_are_those_of_the_surface():
    products = moments_of(shape(*box(2, 2, 2, at=(5, 6, 7)))).products
    # On two of a cube's six sides x² is 1. On the others x is uniform, with means of 1/3 and 1/5.
    assert [products[1, 1], products[4, 4], products[4, 7]] == pytest.approx([5 / 9, 7 / 15, 7 / 27])


def test_a_sound_mesh_has_no_defects_welded_or_not():
    vertices, faces = disguised(lump(0))
    assert [len(rows) for rows in shardwright.mesh_defects(vertices, faces)] == [0, 0, 0, 0, 0, len(faces)]
    apart = shardwright.mesh_defects(vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3))
    assert (len(apart.boundary_edges), len(apart.self_intersecting_faces)) == (faces.size, 0)


def test_each_defect_is_found_where_it_was_made():
    vertices, faces = ball()
    hole, (a, b, _), fin = faces[0].tolist(), faces[100].tolist(), len(vertices)
    faces = np.vstack([faces[1:], [a, b, fin]])
    faces[[50, 200]] = faces[[50, 200], ::-1]
    found = shardwright.mesh_defects(np.vstack([vertices, vertices[a] * 2, [9, 9, 9]]), faces)
    assert set(map(tuple, found.boundary_edges.tolist())) == {
        *combinations(sorted(hole), 2),
        (a, fin),
        (b, fin),
    }
    assert found.non_manifold_edges.tolist() == [sorted([a, b])]
    assert (found.flipped_faces.tolist(), found.stray_vertices.tolist()) == ([50, 200], [fin + 1])


@pytest.mark.parametrize(
    ("mesh", "flipped", "inside_out"),
    [
        (inverted(box()), range(12), True),
        (joined(box(3, 3, 3), inverted(box())), [], False),
        (joined(inverted(box(3, 3, 3)), box()), range(24), True),
        (joined(box(3, 3, 3), inverted(box(at=(5, 0, 0)))), range(12, 24), False),
        (joined(ball(1), inverted(box(0.1, 0.1, 0.1, at=(0.8, 0.8, 0.8)))), range(80, 92), False),
        ((box()[0], box()[1][:2]), [], None),
    ],
    ids=["inverted", "hollow", "hollow-inverted", "beside", "in-the-box-but-outside", "open"],
)
def test_cavities_are_not_taken_for_inverted_parts(mesh, flipped, inside_out):
    assert shardwright.mesh_defects(*mesh).flipped_faces.tolist() == list(flipped)
    assert measure_quality(shape(*mesh))["inside_out"] is inside_out


def test_a_spike_is_stray_and_a_floor_is_not():
    vertices, faces = ball()
    assert not len(shardwright.mesh_defects(*joined(ball(), box(40, 40, 0.1))).stray_vertices)
    vertices[7] *= 20
    assert shardwright.mesh_defects(vertices, faces).stray_vertices.tolist() == [7]
    assert measure_quality(shape(vertices, faces[:0]))["stray_vertices"] == 1


def test_self_intersections_agree_with_solving_every_pair():
    rng = np.random.default_rng(0)
    corners = (rng.uniform(0, 5, (150, 1, 3)) + rng.normal(0, 0.4, (150, 3, 3))).astype("f4").astype(float)
    starts, ends = corners.reshape(-1, 3), np.roll(corners, 1, axis=1).reshape(-1, 3)
    expected = set()
    for face, (a, b, c) in enumerate(corners):
        others = np.flatnonzero(np.arange(len(starts)) // 3 != face)
        matrices = np.stack(np.broadcast_arrays(b - a, c - a, (starts - ends)[others]), axis=2)
        u, v, t = np.linalg.solve(matrices, (starts[others] - a)[..., None])[..., 0].T
        if hits := (others[(u > 0) & (v > 0) & (u + v < 1) & (t > 0) & (t < 1)] // 3).tolist():
            expected |= {face, *hits}
    found = shardwright.mesh_defects(starts, np.arange(450).reshape(-1, 3)).self_intersecting_faces
    assert 10 < len(expected) < 140
    assert set(found.tolist()) == expected


def test_measures():
    sliver = np.array([[9, 0, 0], [10, 0, 0], [9.5, 0.002, 0]]), np.array([[0, 1, 2]])
    mesh = joined(box(at=(4, 0, 0)), box(2, 2, 2), sliver)
    values = measure_quality(shape(*mesh))
    assert values["largest_component_share"] == pytest.approx(24 / trimesh.Trimesh(*mesh).area)
    assert (values["sliver_faces"], values["self_intersecting_faces"]) == (1, 0)
    assert shardwright.mesh_defects(*mesh).components.tolist() == [1] * 12 + [0] * 12 + [2]
    assert measure_quality(shape(*sliver))["flatness"] == pytest.approx(1)
    assert measure_quality(shape(*ball(3)))["flatness"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("faces", [[], [[0, 0, 0]], [[0, 1, 1], [0, 1, 2], [0, 1, 2]]])
def test_meshes_without_area(faces):
    assert len(shardwright.mesh_defects(np.zeros((3, 3)), faces).components) == len(faces)
    assert "flatness" not in measure_quality(shape(np.zeros((3, 3)), np.reshape(faces, (-1, 3))))
