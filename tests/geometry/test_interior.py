import numpy as np
import pytest
import trimesh

from shardwright.geometry.interior import Interior
from shardwright.geometry.tree import TriangleTree
from tests.support.shapes import ball, floor, inverted, joined, unwelded

POINTS = np.random.default_rng(0).uniform(-1.3, 1.3, (6000, 3)).astype(np.float32)


def box(half=(1, 0.6, 0.8), at=(0, 0, 0)):
    """A mesh of 192 faces, and the true signed distance of each of the points."""
    mesh = trimesh.creation.box(2 * np.array(half)).subdivide().subdivide()
    beyond = np.abs(POINTS - at) - half
    truth = np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(axis=1), 0)
    return (mesh.vertices + at, np.array(mesh.faces)), truth


def wound_at_random(mesh):
    turned = np.random.default_rng(1).random((len(mesh[1]), 1)) < 0.5
    return mesh[0], np.where(turned, mesh[1][:, ::-1], mesh[1])


def two_sided(mesh):
    return mesh[0], np.vstack([mesh[1], mesh[1][:, ::-1]])


def cracked(mesh):
    vertices, faces = unwelded(mesh)
    return vertices + np.random.default_rng(2).normal(0, 1e-3, vertices.shape), faces


def holed(mesh):
    return mesh[0], np.delete(mesh[1], np.s_[::23], axis=0)


def with_sheet(mesh, corners):
    return joined(mesh, (np.array(corners, float), np.array([[0, 1, 2], [0, 2, 3]])))


EXACT = {
    "clean": lambda mesh: mesh,
    "inside out": inverted,
    "unwelded": unwelded,
    "wound at random": lambda mesh: unwelded(wound_at_random(mesh)),
    "two-sided": two_sided,
    "a reversed copy": lambda mesh: joined(mesh, inverted(mesh)),
    "two-sided soup": lambda mesh: unwelded(two_sided(wound_at_random(mesh))),
}
VOTED = {
    "holes": holed,
    "a quarter missing": lambda mesh: (
        mesh[0],
        mesh[1][np.random.default_rng(3).random(len(mesh[1])) > 0.25],
    ),
    "no floor": lambda mesh: (mesh[0], mesh[1][mesh[0][mesh[1], 2].max(axis=1) > -0.79]),
    "holes, inside out": lambda mesh: inverted(holed(mesh)),
    "holes, two-sided": lambda mesh: two_sided(holed(mesh)),
    "cracks, wound at random": lambda mesh: cracked(wound_at_random(mesh)),
    "cracks, two-sided": lambda mesh: cracked(two_sided(mesh)),
    "a fin": lambda mesh: with_sheet(mesh, [(0, -1.2, -1.2), (0, 1.2, -1.2), (0, 1.2, 1.2), (0, -1.2, 1.2)]),
    "an inner wall": lambda mesh: with_sheet(
        holed(mesh), [(0.3, -0.6, -0.8), (0.3, 0.6, -0.8), (0.3, 0.6, 0.8), (0.3, -0.6, 0.8)]
    ),
}


def interior_of(mesh):
    return Interior(TriangleTree(*mesh))


def assert_signs(interior, truth, *, exact):
    right = (interior.signed_distances(POINTS) < 0) == (truth < 0)
    assert (interior.contains(POINTS) == (truth < 0)).tolist() == right.tolist()
    if exact:
        assert (interior.trust, right.all()) == (1, True)
    else:
        assert 0.2 < interior.trust < 1
        assert right[np.abs(truth) > 0.05].mean() > 0.997


@pytest.mark.parametrize("flaw", EXACT | VOTED)
@pytest.mark.parametrize("shape", ["box", "overlap"])
def test_the_sign_is_right_on_untidy_meshes(shape, flaw):
    mesh, truth = box()
    if shape == "overlap":
        other, other_truth = box((0.4, 1, 0.4), (0.8, 0.2, 0.03))
        mesh, truth = joined(mesh, other), np.minimum(truth, other_truth)
    assert_signs(interior_of((EXACT | VOTED)[flaw](mesh)), truth, exact=flaw in EXACT)


@pytest.mark.parametrize("flaw", ["clean", "inside out", "unwelded", "two-sided", "a reversed copy", "holes"])
def test_a_cavity_is_outside_and_an_island_in_it_inside(flaw):
    (outer, a), (cavity, b), (island, c) = box(), box((0.7, 0.4, 0.5)), box((0.3, 0.2, 0.2))
    mesh = (EXACT | VOTED)[flaw](joined(outer, inverted(cavity), island))
    assert_signs(interior_of(mesh), np.minimum(np.maximum(a, -b), c), exact=flaw in EXACT)


def test_a_mirrored_part_and_an_inner_part_are_solid():
    (body, a), (mirrored, b), (inner, _) = box(), box((0.4, 0.4, 0.4), (0.8, 0, 0)), box((0.2, 0.2, 0.2))
    assert_signs(interior_of(joined(body, inverted(mirrored), inner)), np.minimum(a, b), exact=True)


@pytest.mark.parametrize("flaws", ["h--", "c--", "-h-", "--h", "h-h", "hh-"])
@pytest.mark.parametrize("whole", ["clean", "inside out"])
def test_a_cavity_stays_one_whichever_surface_is_open(flaws, whole):
    (outer, a), (cavity, b), (island, c) = box(), box((0.7, 0.4, 0.5)), box((0.4, 0.25, 0.3))
    flawed = {"h": holed, "c": cracked, "-": EXACT["clean"]}
    parts = [flawed[flaw](part) for flaw, part in zip(flaws, (outer, inverted(cavity), island), strict=True)]
    assert_signs(interior_of(EXACT[whole](joined(*parts))), np.minimum(np.maximum(a, -b), c), exact=False)


def test_a_repeated_wall_leaves_a_cavity_and_a_plug_fills_it():
    (outer, a), (plug, b) = box(), box((0.7, 0.4, 0.5))
    for extra, truth in (outer, np.maximum(a, -b)), (inverted(plug), np.maximum(a, -b)), (plug, a):
        vertices, faces = joined(outer, inverted(plug), extra)
        assert_signs(interior_of((vertices, np.random.default_rng(0).permutation(faces))), truth, exact=True)


@pytest.mark.parametrize(("half", "lost"), [(0.59, 0), (0.68, 1)])
def test_an_inverted_part_whose_corners_stick_out_is_solid(half, lost):
    (vertices, faces), truth = box((half,) * 3)
    interior = interior_of(joined(ball(), inverted((vertices, faces[lost:]))))
    assert interior.contains(POINTS[truth < -0.05]).all()


@pytest.mark.parametrize("flaw", [EXACT["clean"], holed, cracked])
@pytest.mark.parametrize("reach", [100, 3000])
def test_a_small_solid_above_a_wide_floor_has_an_inside(flaw, reach):
    mesh, truth = box()
    interior = interior_of(joined(flaw(mesh), floor(-1.5, reach)))
    assert 0 < interior.trust < 1
    assert (interior.contains(POINTS) == (truth < 0))[np.abs(truth) > 0.05].mean() > 0.99


@pytest.mark.parametrize("flaw", ["holes", "cracks, wound at random"])
def test_the_hollow_of_a_deep_cup_is_outside(flaw):
    profile = [(0, -1), (0.6, -1), (0.6, 1), (0.4, 1), (0.4, -0.8), (0, -0.8)]
    cup = trimesh.creation.revolve(profile, sections=48).subdivide()
    radius, z = np.linalg.norm(POINTS[:, :2], axis=1), POINTS[:, 2]
    truth = np.maximum(np.maximum(radius - 0.6, np.abs(z) - 1), np.minimum(0.4 - radius, z + 0.8))
    assert_signs(interior_of(VOTED[flaw]((cup.vertices, cup.faces))), truth, exact=False)


def test_trust_falls_as_holes_grow():
    (vertices, faces), _ = box()
    order = np.random.default_rng(0).permutation(len(faces))
    trusts = [interior_of((vertices, faces[order[lost:]])).trust for lost in (0, 2, 20, 60)]
    assert trusts == sorted(set(trusts), reverse=True)


SQUARE = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], float)


@pytest.mark.parametrize(
    "faces",
    [
        [[0, 1, 2]],
        [[0, 1, 2], [0, 2, 3], [2, 1, 0], [3, 2, 0]],
        [[0, 1, 2], [0, 2, 3], [3, 1, 0], [3, 2, 1]],
        [[0, 1, 1]],
        [[0, 0, 0]],
    ],
)
def test_flat_shapes_have_no_inside(faces):
    interior = interior_of((SQUARE, np.array(faces)))
    assert interior.trust == 0
    assert (interior.signed_distances(POINTS) > 0).all()


def test_points_on_the_surface_and_far_away_have_finite_distances():
    mesh, _ = box()
    points = np.vstack([mesh[0], [[3e38, -3e38, 3e38], [1e12, 0, 0]]])
    for interior in interior_of(mesh), interior_of(holed(mesh)):
        distances = interior.signed_distances(points)
        assert np.abs(distances[:-2]).max() < 1e-6
        assert np.isfinite(distances).all()
        assert distances[-1] == pytest.approx(1e12)
